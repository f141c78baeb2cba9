package record

import (
	"encoding/binary"
	"iter"
)

// Record is one record of a batch. It and its bytes are valid only during the
// call that it is passed to. A nil Key or Value is null, which differs from empty.
type Record struct {
	Offset    int64
	Timestamp int64
	Key       []byte
	Value     []byte

	headers []byte // encoded, without their count
}

// Headers yields the key and value of each header.
func (r *Record) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for c := (cursor{unread: r.headers}); len(c.unread) > 0; {
			key, _ := c.field()
			value, _ := c.field()
			if !yield(key, value) {
				return
			}
		}
	}
}

// Each calls fn for every record in order, and stops at the first error, fn's
// included. It holds one record of a compressed batch in memory at a time. It
// does not check the CRC.
func (b Batch) Each(fn func(*Record) error) error {
	var c cursor
	c.open(b, fromLog)
	defer c.close()
	var r Record
	for range b.Count() {
		p := c.prefix()
		c.gather(p.end - c.position())
		c.body(p, &r)
		if c.err != nil {
			return c.err
		}
		r.Offset, r.Timestamp = b.BaseOffset()+int64(p.offsetDelta), b.timestampOf(p)
		if err := fn(&r); err != nil {
			return err
		}
	}
	return c.finish()
}

// prefix is the part of a record that a broker may have to rewrite. The body is only
// ever checked or copied.
//
//	prefix: length │ attributes:1 (unused) │ timestamp delta │ offset delta
//	body:   key │ value │ header count │ a key and a value for each header
//
// Lengths and numbers are zigzag varints. Keys and values are a length, negative for
// null, and that many bytes.
type prefix struct {
	length         int // of all but the length itself
	timestampDelta int64
	offsetDelta    int32
	end            int // the cursor's position after the record
}

func (b Batch) timestampOf(p prefix) int64 {
	if b.IsLogAppendTime() {
		return b.MaxTimestamp()
	}
	return b.BaseTimestamp() + p.timestampDelta
}

func (c *cursor) prefix() (p prefix) {
	length := int(c.varint32())
	start := c.position()
	c.skip(1)
	p.timestampDelta = c.varint64()
	p.offsetDelta = c.varint32()
	if length < c.position()-start {
		c.fail(invalid("a record gives its length as %d, less than its first fields take", length))
		return prefix{}
	}
	p.length, p.end = length, start+length
	return p
}

// body checks the rest of a record and moves past it. It fills in r properly only
// if the record was gathered first.
func (c *cursor) body(p prefix, r *Record) (hasKey bool) {
	r.Key, hasKey = c.field()
	r.Value, _ = c.field()
	headerCount := c.varint32()
	if headerCount < 0 {
		c.fail(invalid("a record has %d headers", headerCount))
	}
	r.headers = c.unread[:max(0, min(len(c.unread), p.end-c.position()))]
	for ; headerCount > 0 && c.err == nil; headerCount-- {
		if _, present := c.field(); !present {
			c.fail(invalid("a record header has a null key"))
		}
		c.field()
	}
	if c.err == nil && c.position() != p.end {
		c.fail(invalid("a record's fields end %+d bytes from where its length says", c.position()-p.end))
	}
	return hasKey
}

// appendPrefix starts a record whose body has bodyBytes bytes.
func appendPrefix(dst []byte, timestampDelta int64, offsetDelta int32, bodyBytes int) []byte {
	length := 1 + varintBytes(timestampDelta) + varintBytes(int64(offsetDelta)) + bodyBytes
	dst = append(binary.AppendVarint(dst, int64(length)), 0)
	return binary.AppendVarint(binary.AppendVarint(dst, timestampDelta), int64(offsetDelta))
}

func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// fieldBytes holds for null too, since -1 and 0 both take one byte.
func fieldBytes(field []byte) int { return varintBytes(int64(len(field))) + len(field) }

func varintBytes(v int64) int {
	var scratch [binary.MaxVarintLen64]byte
	return binary.PutVarint(scratch[:], v)
}
