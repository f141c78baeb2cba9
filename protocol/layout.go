package protocol

import (
	"bytes"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Layout is the order and form of the fields in one version of a request.
//
// kmsg knows every layout, but only as code, and its decoder allocates each list
// whole on the word of a count. A Layout lets us count first. It is learned from
// kmsg's encoder, so that no second copy of the protocol can fall out of step: a
// field is in this version if changing it changes the encoding, and is tagged if
// the encoding then grows by more than the value did. Tagged fields describe
// their own size, so a Layout leaves them out.
type Layout struct {
	flexible bool
	body     field
}

type fieldForm uint8

const (
	fixedForm fieldForm = iota
	stringForm
	bytesForm
	listForm     // of parts[0]
	structForm   // of parts
	nullableForm // a byte, and then parts[0] unless that byte is -1
)

type field struct {
	form  fieldForm
	bytes int // of fixedForm
	parts []field
}

// LayoutOf takes some hundred microseconds, so keep its result.
func LayoutOf(key, version int16) *Layout {
	p := probe{key, version, func(request reflect.Value) reflect.Value { return request }}
	return &Layout{flexible: p.newRequest().IsFlexible(), body: p.layOut(reflect.TypeOf(p.newRequest()).Elem())}
}

// IsFlexible reports whether the version has compact lengths and tagged fields.
func (l *Layout) IsFlexible() bool { return l.flexible }

// probe tries values in one place of an otherwise empty request.
type probe struct {
	key, version int16
	// reach makes the place, and whatever lists lead to it.
	reach func(request reflect.Value) reflect.Value
}

func (p probe) newRequest() kmsg.Request {
	request := kmsg.RequestForKey(p.key)
	request.SetVersion(p.version)
	return request
}

func (p probe) then(step func(reflect.Value) reflect.Value) probe {
	reach := func(request reflect.Value) reflect.Value { return step(p.reach(request)) }
	return probe{p.key, p.version, reach}
}

// encode returns the request after so many changes to the place.
func (p probe) encode(changes int) []byte {
	request := p.newRequest()
	place := p.reach(reflect.ValueOf(request).Elem())
	for range changes {
		change(place)
	}
	return request.AppendTo(nil)
}

// layOut describes a place that is known to be on the wire.
func (p probe) layOut(t reflect.Type) field {
	switch {
	case isText(t):
		return field{form: stringForm}
	case t == reflect.TypeFor[[]byte]():
		return field{form: bytesForm}
	case t.Kind() == reflect.Slice:
		first := p.then(func(list reflect.Value) reflect.Value { return change(list).Index(0) })
		return field{form: listForm, parts: []field{first.layOut(t.Elem())}}
	case t.Kind() == reflect.Pointer:
		target := p.then(func(pointer reflect.Value) reflect.Value { return change(pointer).Elem() })
		return field{form: nullableForm, parts: []field{target.layOut(t.Elem())}}
	case t.Kind() != reflect.Struct:
		return field{form: fixedForm, bytes: int(t.Size())}
	}
	whole, isRequest := field{form: structForm}, reflect.PointerTo(t).Implements(reflect.TypeFor[kmsg.Request]())
	for i := range t.NumField() {
		member := t.Field(i)
		if member.Type == reflect.TypeFor[kmsg.Tags]() || isRequest && member.Name == "Version" {
			continue
		}
		place := p.then(func(parent reflect.Value) reflect.Value { return parent.Field(i) })
		if member.Type.Kind() == reflect.Struct {
			if part := place.layOut(member.Type); len(part.parts) > 0 {
				whole.parts = append(whole.parts, part)
			}
		} else if place.isUntagged(member.Type) {
			whole.parts = append(whole.parts, place.layOut(member.Type))
		}
	}
	return whole
}

// isUntagged relies on a tag being written only with the first change.
func (p probe) isUntagged(t reflect.Type) bool {
	none, once, twice := p.encode(0), p.encode(1), p.encode(2)
	switch {
	case bytes.Equal(none, once):
		return false
	case isText(t) || t.Kind() == reflect.Slice:
		return len(once)-len(none) == len(twice)-len(once)
	}
	return t.Kind() == reflect.Pointer || len(once) == len(none)
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || t == reflect.TypeFor[*string]()
}

// change gives v another value, one longer if it has a length, and returns v.
func change(v reflect.Value) reflect.Value {
	switch {
	case v.CanInt():
		v.SetInt(v.Int() + 1)
	case v.CanUint():
		v.SetUint(v.Uint() + 1)
	case v.CanFloat():
		v.SetFloat(v.Float() + 1)
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.String:
		v.SetString(v.String() + "x")
	case v.Kind() == reflect.Array:
		change(v.Index(0))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, newDefault(v.Type().Elem()).Elem()))
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(newDefault(v.Type().Elem()))
		}
		change(v.Elem())
	}
	return v
}

func newDefault(t reflect.Type) reflect.Value {
	pointer := reflect.New(t)
	if value, ok := pointer.Interface().(interface{ Default() }); ok {
		value.Default()
	}
	return pointer
}
