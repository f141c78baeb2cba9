// Package codec reads and writes the structures for which kmsg has no type: the
// coordinators' records, the metadata records and the control plane's messages.
// A structure lists its fields once, in a function that serves both directions,
// so that its reader and its writer cannot drift apart:
//
//	func (m *member) fields(c *codec.Codec) {
//		codec.String(c, &m.id)
//		codec.List(c, &m.partitions, codec.Int32)
//	}
//
// The Encoding decides how each field looks. Coordinators use Kafka's two, through
// Key and Value.
//
// It is not offered to other programs.
package codec

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// ErrDamaged says that the input does not hold the fields.
var ErrDamaged = errors.New("the record is cut short or damaged")

// Encoding is a way to lay fields out. Each is part of a stored format, and never changes.
//
//	          integer, boolean  length of a string  of bytes and lists
//	fixed     big-endian        int16               int32
//	flexible  big-endian        compact             compact
//	Control   big-endian        compact             int32
//	Varint    zigzag varint     zigzag varint       zigzag varint
//
// A compact length is Kafka's: the length plus one, as an unsigned varint.
type Encoding uint8

// The encodings.
const (
	fixed    Encoding = iota // Kafka's first, for keys
	flexible                 // Kafka's since KIP-482, for values
	Control                  // what controllers say and store around metadata records
	Varint                   // metadata records
)

// Codec either appends fields or fills them in. Writing never changes a field,
// and nothing that is read points into the input, unless its function says so.
type Codec struct {
	encoding Encoding
	in       *kbin.Reader // nil when writing
	out      []byte
	failure  error
}

// Append adds fields to dst.
func (e Encoding) Append(dst []byte, fields func(*Codec)) []byte {
	c := &Codec{encoding: e, out: dst}
	fields(c)
	return c.out
}

// Read fills in fields from the start of data, and ignores what follows them.
func (e Encoding) Read(data []byte, fields func(*Codec)) error {
	c := &Codec{encoding: e, in: &kbin.Reader{Src: data}}
	fields(c)
	return c.err()
}

// IsReading tells the direction, for the rare step that only one of them needs.
func (c *Codec) IsReading() bool { return c.in != nil }

// HasMore guards the fields that a later release added at the end of a structure.
// It is false only when reading, with no input left.
func (c *Codec) HasMore() bool { return c.in == nil || len(c.in.Src) > 0 }

// Fail ends the reading. The first failure is the one that is returned.
func (c *Codec) Fail(err error) {
	if c.err() == nil {
		c.failure = err
	}
	c.in.Src = nil
}

func (c *Codec) err() error {
	if c.failure == nil && !c.in.Ok() {
		return ErrDamaged
	}
	return c.failure
}

// Key returns a coordinator's key: its kind, and then its fields. Its strings must be under 32 KiB.
func Key(kind int16, fields func(*Codec)) []byte {
	return fixed.Append(kbin.AppendInt16(nil, kind), fields)
}

// Value returns a coordinator's value: its version, and then its fields. Every
// structure in it ends with Tags.
func Value(version int16, fields func(*Codec)) []byte {
	return flexible.Append(kbin.AppendInt16(nil, version), fields)
}

// ReadKey fills in the fields that follow a key's kind.
func ReadKey(key []byte, fields func(*Codec)) error {
	return fixed.Read(key, func(c *Codec) {
		c.in.Int16()
		fields(c)
	})
}

// ReadValue fills in a value's fields, and refuses a version above newest.
func ReadValue(value []byte, newest int16, fields func(*Codec)) error {
	return flexible.Read(value, func(c *Codec) {
		if version := c.in.Int16(); version > newest {
			c.Fail(fmt.Errorf("the value has version %d and this release of Klamm reads up to %d; "+
				"run the release that wrote it", version, newest))
			return
		}
		fields(c)
	})
}
