// Package codec reads and writes the records that coordinators store, in
// Kafka's encoding, where kmsg has no type for them. A record lists its fields
// once, in a function that serves both directions.
//
// A key is its kind and then fields in the fixed-size encoding. A value is its
// version and then fields in the flexible encoding, in which every structure
// ends with Tags.
//
// It is not offered to other programs.
package codec

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/protocol"
)

var errDamaged = errors.New("the record is cut short or damaged")

// Codec either appends fields or fills them in. Writing never changes a field,
// and nothing that is read points into the input.
type Codec struct {
	in       *kbin.Reader // nil when writing
	out      []byte
	flexible bool
	damaged  bool
}

// Key returns a key of the given kind. Its strings must be under 32 KiB.
func Key(kind int16, fields func(*Codec)) []byte { return write(kind, false, fields) }

// Value returns a value of the given version.
func Value(version int16, fields func(*Codec)) []byte { return write(version, true, fields) }

func write(prefix int16, flexible bool, fields func(*Codec)) []byte {
	c := &Codec{out: kbin.AppendInt16(nil, prefix), flexible: flexible}
	fields(c)
	return c.out
}

// ReadKey fills in the fields that follow a key's kind.
func ReadKey(key []byte, fields func(*Codec)) error {
	c := &Codec{in: &kbin.Reader{Src: key}}
	c.in.Int16()
	fields(c)
	return c.err()
}

// ReadValue fills in a value's fields, and refuses a version above newest.
func ReadValue(value []byte, newest int16, fields func(*Codec)) error {
	c := &Codec{in: &kbin.Reader{Src: value}, flexible: true}
	if version := c.in.Int16(); version > newest {
		return fmt.Errorf("the value has version %d and this release of Klamm reads up to %d; run the release that wrote it", version, newest)
	}
	fields(c)
	return c.err()
}

func (c *Codec) err() error {
	if c.damaged || !c.in.Ok() {
		return errDamaged
	}
	return nil
}

func scalar[T any](c *Codec, value *T, read func(*kbin.Reader) T, write func([]byte, T) []byte) {
	if c.in != nil {
		*value = read(c.in)
	} else {
		c.out = write(c.out, *value)
	}
}

// Int8 is a field.
func Int8(c *Codec, value *int8) { scalar(c, value, (*kbin.Reader).Int8, kbin.AppendInt8) }

// Int16 is a field.
func Int16(c *Codec, value *int16) { scalar(c, value, (*kbin.Reader).Int16, kbin.AppendInt16) }

// Int32 is a field.
func Int32(c *Codec, value *int32) { scalar(c, value, (*kbin.Reader).Int32, kbin.AppendInt32) }

// Int64 is a field.
func Int64(c *Codec, value *int64) { scalar(c, value, (*kbin.Reader).Int64, kbin.AppendInt64) }

// UUID is a field.
func UUID(c *Codec, id *protocol.UUID) {
	scalar(c, (*[16]byte)(id), (*kbin.Reader).Uuid, kbin.AppendUuid)
}

// String is a field.
func String(c *Codec, value *string) {
	if c.flexible {
		scalar(c, value, (*kbin.Reader).CompactString, kbin.AppendCompactString)
	} else {
		scalar(c, value, (*kbin.Reader).String, kbin.AppendString)
	}
}

// NullableString is a field of a value.
func NullableString(c *Codec, value **string) {
	scalar(c, value, (*kbin.Reader).CompactNullableString, kbin.AppendCompactNullableString)
}

// Bytes is a field of a value.
func Bytes(c *Codec, value *[]byte) {
	scalar(c, value, func(r *kbin.Reader) []byte { return bytes.Clone(r.CompactBytes()) }, kbin.AppendCompactBytes)
}

// List is a field of a value. An empty list is read as nil.
func List[T any](c *Codec, values *[]T, element func(*Codec, *T)) {
	if c.in == nil {
		c.out = kbin.AppendCompactArrayLen(c.out, len(*values))
		for at := range *values {
			element(c, &(*values)[at])
		}
		return
	}
	*values = nil
	for count := c.in.CompactArrayLen(); count > 0 && c.err() == nil; count-- {
		*values = append(*values, *new(T))
		element(c, &(*values)[len(*values)-1])
	}
}

// Tag is a field that may be left out.
type Tag struct {
	Number  uint32
	Present bool // when writing: the field differs from its default
	Fields  func(*Codec)
}

// Tags ends a structure of a value. Give the tags in ascending order. Reading
// skips unknown ones, and leaves the fields of absent ones as they are.
func Tags(c *Codec, tags ...Tag) {
	if c.in == nil {
		c.writeTags(tags)
		return
	}
	for count := c.in.Uvarint(); count > 0 && c.err() == nil; count-- {
		number := c.in.Uvarint()
		inner := &Codec{in: &kbin.Reader{Src: c.in.Span(int(c.in.Uvarint()))}, flexible: true}
		for _, tag := range tags {
			if tag.Number == number {
				tag.Fields(inner)
			}
		}
		c.damaged = c.damaged || inner.err() != nil
	}
}

func (c *Codec) writeTags(tags []Tag) {
	var count uint32
	var body []byte
	for _, tag := range tags {
		if tag.Present {
			inner := &Codec{flexible: true}
			tag.Fields(inner)
			body = kbin.AppendUvarint(kbin.AppendUvarint(body, tag.Number), uint32(len(inner.out)))
			body = append(body, inner.out...)
			count++
		}
	}
	c.out = append(kbin.AppendUvarint(c.out, count), body...)
}
