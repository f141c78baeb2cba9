package avro

import (
	wire "encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// Decode writes a payload as the specification's JSON, made easier to read in two ways that lose nothing:
// a union names its branch only if it has several besides null, and dates, times and decimals look like such.
func (s *Schema) Decode(payload []byte) ([]byte, error) {
	d := decoder{rest: payload, payloadBytes: len(payload)}
	if err := d.value(s.root, 0); err != nil {
		return nil, err
	}
	if len(d.rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow the value", len(d.rest))
	}
	return d.out, nil
}

// decoder is bounded by its output, since every step writes at least a byte.
type decoder struct {
	rest, out    []byte
	payloadBytes int
}

var errCutShort = errors.New("the payload ends in the middle of a value")

func (d *decoder) long() (int64, error) {
	number, size := wire.Varint(d.rest)
	if size <= 0 {
		return 0, errCutShort
	}
	d.rest = d.rest[size:]
	return number, nil
}

func (d *decoder) take(count int64) (taken []byte, err error) {
	if count < 0 || count > int64(len(d.rest)) {
		return nil, errCutShort
	}
	taken, d.rest = d.rest[:count], d.rest[count:]
	return taken, nil
}

func (d *decoder) bytes() ([]byte, error) {
	count, err := d.long()
	if err != nil {
		return nil, err
	}
	return d.take(count)
}

func (d *decoder) string() error {
	data, err := d.bytes()
	if err == nil && !utf8.Valid(data) {
		return errors.New("a string is not UTF-8")
	}
	d.out = jsontree.AppendString(d.out, string(data))
	return err
}

func (d *decoder) position(n *node) (int64, error) {
	i, err := d.long()
	if err == nil && (i < 0 || i >= int64(len(n.positions))) {
		return 0, fmt.Errorf("the %s has no choice number %d", n.kind, i)
	}
	return i, err
}

func (d *decoder) value(n *node, depth int) error {
	switch {
	case depth > document.MaxDepth:
		return document.ErrTooDeep
	case len(d.out) > document.Allowance(d.payloadBytes):
		return document.TooLarge(d.payloadBytes)
	}
	switch n.kind {
	case null:
		d.out = append(d.out, "null"...)
		return nil
	case boolean:
		return d.boolean()
	case integer, long:
		return d.whole(n)
	case float, double:
		return d.fraction(n)
	case text:
		return d.string()
	case binary, fixed:
		return d.binary(n)
	case enum:
		i, err := d.position(n)
		if err == nil {
			d.out = jsontree.AppendString(d.out, n.symbols[i])
		}
		return err
	case record:
		return d.record(n, depth+1)
	case union:
		return d.union(n, depth)
	}
	return d.blocks(n, depth+1)
}

func (d *decoder) boolean() error {
	data, err := d.take(1)
	if err != nil {
		return err
	}
	if data[0] > 1 {
		return fmt.Errorf("a boolean is %d", data[0])
	}
	d.out = strconv.AppendBool(d.out, data[0] == 1)
	return nil
}

func (d *decoder) whole(n *node) error {
	number, err := d.long()
	if n.kind == integer && number != int64(int32(number)) {
		return fmt.Errorf("%d is too large for an int", number)
	}
	if written, ok := n.logical.formatTime(number); ok {
		d.out = jsontree.AppendString(d.out, written)
	} else {
		d.out = strconv.AppendInt(d.out, number, 10)
	}
	return err
}

func (n *node) bits() int {
	if n.kind == integer || n.kind == float {
		return 32
	}
	return 64
}

func (d *decoder) fraction(n *node) error {
	data, err := d.take(int64(n.bits() / 8))
	if err != nil {
		return err
	}
	number := float64(math.Float32frombits(wire.LittleEndian.Uint32(data)))
	if n.kind == double {
		number = math.Float64frombits(wire.LittleEndian.Uint64(data))
	}
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		d.out = append(d.out, `"NaN"`...)
	case math.IsInf(number, 1):
		d.out = append(d.out, `"Infinity"`...)
	case math.IsInf(number, -1):
		d.out = append(d.out, `"-Infinity"`...)
	case size >= 1 && size < 1e21:
		d.out = strconv.AppendFloat(d.out, number, 'f', -1, n.bits())
	default:
		d.out = strconv.AppendFloat(d.out, number, 'g', -1, n.bits())
	}
	return nil
}

// binary writes each byte as the character of that number.
func (d *decoder) binary(n *node) (err error) {
	var data []byte
	if n.kind == fixed {
		data, err = d.take(int64(n.sizeBytes))
	} else {
		data, err = d.bytes()
	}
	if number, ok := n.logical.formatDecimal(data); ok {
		d.out = append(d.out, number...)
		return nil
	}
	var characters []byte
	for _, b := range data {
		characters = utf8.AppendRune(characters, rune(b))
	}
	d.out = jsontree.AppendString(d.out, string(characters))
	return err
}

func (d *decoder) record(n *node, depth int) error {
	d.out = append(d.out, '{')
	for _, f := range n.fields {
		d.out = jsontree.AppendName(d.out, f.name)
		if err := d.value(f.node, depth); err != nil {
			return document.At(f.name, err)
		}
	}
	d.out = append(d.out, '}')
	return nil
}

// ambiguous is true of a union with several branches besides null.
func (n *node) ambiguous() bool {
	_, nullable := n.positions[string(null)]
	return len(n.branches) > 2 || len(n.branches) == 2 && !nullable
}

func (d *decoder) union(n *node, depth int) error {
	i, err := d.position(n)
	if err != nil {
		return err
	}
	branch := n.branches[i]
	if branch.kind == null || !n.ambiguous() {
		return d.value(branch, depth)
	}
	d.out = jsontree.AppendName(append(d.out, '{'), branch.label())
	err = d.value(branch, depth+1)
	d.out = append(d.out, '}')
	return err
}

// blocks reads an array or map. A block starts with its count, and if that is negative, its size follows.
func (d *decoder) blocks(n *node, depth int) error {
	brackets := "[]"
	if n.kind == mapping {
		brackets = "{}"
	}
	d.out = append(d.out, brackets[0])
	for index := 0; ; {
		count, err := d.long()
		if count < 0 {
			count = -max(count, -math.MaxInt64)
			_, err = d.long()
		}
		if err != nil || count == 0 {
			d.out = append(d.out, brackets[1])
			return err
		}
		for ; count > 0; count, index = count-1, index+1 {
			if err := d.item(n, depth); err != nil {
				return document.At(index, err)
			}
		}
	}
}

func (d *decoder) item(n *node, depth int) error {
	if d.out = jsontree.Comma(d.out); n.kind == mapping {
		if err := d.string(); err != nil {
			return err
		}
		d.out = append(d.out, ':')
	}
	return d.value(n.element, depth)
}
