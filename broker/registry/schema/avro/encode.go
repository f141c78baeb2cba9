package avro

import (
	wire "encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// Encode takes what Decode writes. A union's branch may always be named, and otherwise it is the first that
// fits. A field that is left out gets its default, or else null if it may be that.
func (s *Schema) Encode(json []byte, _ string) ([]byte, error) {
	v, err := jsontree.Parse(string(json))
	if err != nil {
		return nil, err
	}
	e := newEncoder(len(json))
	if err := e.value(s.root, v, 0); err != nil {
		return nil, err
	}
	return e.out, nil
}

type encoder struct {
	out        []byte
	inputBytes int
	// steps are those left. Defaults can multiply a value, and unions the attempts at it.
	steps int
	// inDefault is true within a field's default, where unions are never named and decimals are bytes.
	inDefault bool
}

func newEncoder(inputBytes int) *encoder {
	return &encoder{out: []byte{}, inputBytes: inputBytes,
		steps: min(document.Allowance(inputBytes), 1<<20+16*inputBytes)}
}

// mismatchError is a value of quite another type. Its text is made late, since unions discard most.
type mismatchError struct {
	expected *node
	given    *jsontree.Value
}

func (e mismatchError) Error() string {
	labels := []string{e.expected.label()}
	if len(e.expected.branches) > 0 {
		labels = nil
	}
	for _, branch := range e.expected.branches {
		labels = append(labels, branch.label())
	}
	return fmt.Sprintf("expected %.300s, not %s", strings.Join(labels, " or "), e.given.Brief())
}

func (e *encoder) long(number int) { e.out = wire.AppendVarint(e.out, int64(number)) }

func (e *encoder) string(text string) {
	e.long(len(text))
	e.out = append(e.out, text...)
}

func (e *encoder) value(n *node, v *jsontree.Value, depth int) error {
	if e.steps -= 1 + len(v.Text)/16 + len(v.Members); e.steps < 0 {
		return errors.New("the value takes too many steps to encode")
	}
	if depth > document.MaxDepth {
		return document.ErrTooDeep
	}
	switch given := v.Kind(); {
	case n.kind == null && given == jsontree.Null:
	case n.kind == boolean && v.IsTrue():
		e.out = append(e.out, 1)
	case n.kind == boolean && given == jsontree.Bool:
		e.out = append(e.out, 0)
	case n.kind == text && given == jsontree.String:
		e.string(v.Text)
	case n.kind == integer, n.kind == long:
		return e.whole(n, v)
	case n.kind == float, n.kind == double:
		return e.fraction(n, v)
	case n.kind == binary, n.kind == fixed:
		return e.binary(n, v)
	case n.kind == enum && given == jsontree.String:
		return e.symbol(n, v)
	case n.kind == array && given == jsontree.Array, n.kind == mapping && given == jsontree.Object:
		return e.block(n, v, depth+1)
	case n.kind == record && given == jsontree.Object:
		return e.record(n, v, depth+1)
	case n.kind == union:
		return e.union(n, v, depth)
	default:
		return mismatchError{n, v}
	}
	return nil
}

func (e *encoder) whole(n *node, v *jsontree.Value) error {
	if n.logical.unit != 0 && v.Kind() == jsontree.String && !e.inDefault {
		count, err := n.logical.parseTime(v.Text)
		e.out = wire.AppendVarint(e.out, count)
		return err
	}
	number, err := strconv.ParseInt(literal(v), 10, n.bits())
	if err != nil {
		if exact := v.Rat(); exact != nil { // Such as 1.0 or 1e3.
			number, err = strconv.ParseInt(exact.RatString(), 10, n.bits())
		}
	}
	if err != nil {
		return mismatchError{n, v}
	}
	e.out = wire.AppendVarint(e.out, number)
	return nil
}

func (e *encoder) fraction(n *node, v *jsontree.Value) error {
	written := literal(v)
	// Java takes any number in quotes as a default.
	if s := v.Str(); s == "NaN" || s == "Infinity" || s == "-Infinity" || s != "" && e.inDefault {
		written = s
	}
	number, err := strconv.ParseFloat(written, n.bits())
	switch {
	case err != nil:
		return mismatchError{n, v}
	case n.kind == float:
		e.out = wire.LittleEndian.AppendUint32(e.out, math.Float32bits(float32(number)))
	default:
		e.out = wire.LittleEndian.AppendUint64(e.out, math.Float64bits(number))
	}
	return nil
}

func (e *encoder) binary(n *node, v *jsontree.Value) (err error) {
	var data []byte
	switch {
	case n.logical.precision > 0 && !e.inDefault && (v.Kind() == jsontree.Number || v.Str() != ""):
		data, err = n.logical.parseDecimal(v, n.sizeBytes)
	case v.Kind() == jsontree.String:
		data, err = bytesOf(v.Text)
	default:
		return mismatchError{n, v}
	}
	if n.kind == binary {
		e.long(len(data))
	} else if err == nil && len(data) != n.sizeBytes && !e.inDefault { // Java pads or cuts a default.
		return fmt.Errorf("%s has %d bytes, not %d", n.name, n.sizeBytes, len(data))
	} else if err == nil {
		if e.steps -= n.sizeBytes / 16; e.steps < 0 {
			return document.TooLarge(e.inputBytes)
		}
		data = append(data, make([]byte, max(0, n.sizeBytes-len(data)))...)[:n.sizeBytes]
	}
	e.out = append(e.out, data...)
	return err
}

func bytesOf(characters string) (data []byte, err error) {
	for _, r := range characters {
		if r > math.MaxUint8 {
			return nil, fmt.Errorf(`bytes are the characters \u0000 to \u00ff, and %q is none of them`, r)
		}
		data = append(data, byte(r))
	}
	return data, nil
}

func (e *encoder) symbol(n *node, v *jsontree.Value) error {
	i, known := n.positions[v.Text]
	if !known {
		const shown = 20
		return fmt.Errorf("%s is no symbol of %s, which has %s", v.Brief(), n.name,
			strings.Join(n.symbols[:min(shown, len(n.symbols))], ", "))
	}
	e.long(i)
	return nil
}

func (e *encoder) block(n *node, v *jsontree.Value, depth int) error {
	if count := len(v.Items) + len(v.Members); count > 0 {
		e.long(count)
	}
	for i, item := range v.Items {
		if err := e.value(n.element, item, depth); err != nil {
			return document.At(i, err)
		}
	}
	for _, member := range v.Members {
		e.string(member.Name)
		e.steps -= len(member.Name) / 16
		if err := e.value(n.element, member.Value, depth); err != nil {
			return document.At(member.Name, err)
		}
	}
	e.long(0)
	return nil
}

func (e *encoder) record(n *node, v *jsontree.Value, depth int) error {
	for _, member := range v.Members {
		if _, known := n.positions[member.Name]; !known && !e.inDefault {
			return fmt.Errorf("%s has no field %.100q", n.name, member.Name)
		}
	}
	e.steps -= len(n.fields)
	for _, f := range n.fields {
		var err error
		nullBranch, nullable := f.node.positions[string(null)]
		switch given := v.Get(f.name); {
		case given != nil:
			err = e.value(f.node, given, depth)
		case f.hasDefault, f.declaredDefault != nil && e.inDefault:
			err = e.encodeDefault(f, depth)
		case nullable && f.node.kind == union && !e.inDefault:
			e.long(nullBranch)
		default:
			err = errors.New("the field is missing, and has no default")
		}
		if err != nil {
			return document.At(f.name, err)
		}
	}
	return nil
}

func (e *encoder) encodeDefault(f *field, depth int) error {
	defer func(before bool) { e.inDefault = before }(e.inDefault)
	e.inDefault = true
	return e.value(f.node, f.declaredDefault, depth)
}

// union tries first the form that Decode writes, since a map with one entry looks like a named branch.
func (e *encoder) union(n *node, v *jsontree.Value, depth int) error {
	type attempt struct {
		branch int
		value  *jsontree.Value
	}
	var named, attempts []attempt
	if len(v.Members) == 1 && !e.inDefault {
		if i, ok := n.positions[v.Members[0].Name]; ok {
			named = []attempt{{i, v.Members[0].Value}}
		}
	}
	for i := range n.branches {
		attempts = append(attempts, attempt{i, v})
	}
	if e.steps -= len(attempts); n.ambiguous() {
		attempts = append(named, attempts...)
	} else {
		attempts = append(attempts, named...)
	}
	var closest error
	for _, a := range attempts {
		start := len(e.out)
		e.long(a.branch)
		err := e.value(n.branches[a.branch], a.value, depth)
		if err == nil || e.steps < 0 {
			return err
		}
		e.out = e.out[:start]
		//nolint:errorlint // A mismatch further in is wrapped, and is the very thing to report.
		if _, far := err.(mismatchError); a.value != v || !far && closest == nil {
			closest = err
		}
	}
	if closest == nil {
		return mismatchError{n, v}
	}
	return closest
}
