package codec

import (
	"bytes"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/protocol"
)

func scalar[T any](c *Codec, value *T, read func(*kbin.Reader) T, write func([]byte, T) []byte) {
	if c.in != nil {
		*value = read(c.in)
	} else {
		c.out = write(c.out, *value)
	}
}

type number interface {
	~int | ~int8 | ~uint8 | ~int16 | ~int32 | ~int64 | ~uint64
}

// integer passes a T as the signed type S of the same size.
func integer[T, S number](c *Codec, value *T, read func(*kbin.Reader) S, write func([]byte, S) []byte) {
	switch {
	case c.encoding == Varint:
		varint(c, value)
	case c.in != nil:
		*value = T(read(c.in))
	default:
		c.out = write(c.out, S(*value))
	}
}

func varint[T number](c *Codec, value *T) {
	if c.in == nil {
		c.out = binary.AppendVarint(c.out, int64(*value))
		return
	}
	wide, size := binary.Varint(c.in.Src)
	if size <= 0 || int64(T(wide)) != wide {
		c.Fail(ErrDamaged)
		return
	}
	*value, c.in.Src = T(wide), c.in.Src[size:]
}

// Int8 is a field.
func Int8[T ~int8 | ~uint8](c *Codec, value *T) {
	integer(c, value, (*kbin.Reader).Int8, kbin.AppendInt8)
}

// Int16 is a field.
func Int16[T ~int16](c *Codec, value *T) { integer(c, value, (*kbin.Reader).Int16, kbin.AppendInt16) }

// Int32 is a field.
func Int32[T ~int32](c *Codec, value *T) { integer(c, value, (*kbin.Reader).Int32, kbin.AppendInt32) }

// Int64 is a field.
func Int64[T ~int64 | ~uint64](c *Codec, value *T) {
	integer(c, value, (*kbin.Reader).Int64, kbin.AppendInt64)
}

// Bool is a field.
func Bool(c *Codec, value *bool) {
	var bit int8
	if *value {
		bit = 1
	}
	if Int8(c, &bit); c.in != nil {
		*value = bit != 0
	}
}

// UUID is a field of 16 bytes.
func UUID(c *Codec, id *protocol.UUID) {
	scalar(c, (*[16]byte)(id), (*kbin.Reader).Uuid, kbin.AppendUuid)
}

// PartitionID is a topic's id and then an index.
func PartitionID(c *Codec, id *protocol.PartitionID) {
	UUID(c, &id.Topic)
	Int32(c, &id.Partition)
}

// length passes the size of a list or of bytes. One that it reads is no more than
// the bytes that are left. It is negative for Kafka's null.
func (c *Codec) length(size int) int {
	if c.encoding == Varint {
		if varint(c, &size); c.in != nil && (size < 0 || size > len(c.in.Src)) {
			c.Fail(ErrDamaged)
			return 0
		}
		return size
	}
	read, write := (*kbin.Reader).ArrayLen, kbin.AppendArrayLen
	if c.encoding == flexible {
		read, write = (*kbin.Reader).CompactArrayLen, kbin.AppendCompactArrayLen
	}
	if c.in != nil {
		return int(read(c.in))
	}
	c.out = write(c.out, size)
	return size
}

// String is a field.
func String(c *Codec, value *string) {
	switch c.encoding {
	case fixed:
		scalar(c, value, (*kbin.Reader).String, kbin.AppendString)
	case flexible, Control:
		scalar(c, value, (*kbin.Reader).CompactString, kbin.AppendCompactString)
	case Varint:
		if size := c.length(len(*value)); c.in != nil {
			*value = string(c.in.Span(size))
		} else {
			c.out = append(c.out, *value...)
		}
	}
}

// NullableString is a field of a value.
func NullableString(c *Codec, value **string) {
	scalar(c, value, (*kbin.Reader).CompactNullableString, kbin.AppendCompactNullableString)
}

// Bytes is a field.
func Bytes(c *Codec, value *[]byte) {
	if SharedBytes(c, value); c.in != nil {
		*value = bytes.Clone(*value)
	}
}

// SharedBytes is Bytes without the copy: what is read points into the input.
func SharedBytes(c *Codec, value *[]byte) {
	size := c.length(len(*value))
	switch {
	case c.in == nil:
		c.out = append(c.out, *value...)
	case size == -1: // some writers give null for empty
		*value = []byte{}
	default:
		*value = c.in.Span(size)
	}
}

// Rest is the last field, and has no length. What is read points into the input.
func Rest(c *Codec, value *[]byte) {
	if c.in == nil {
		c.out = append(c.out, *value...)
	} else {
		*value, c.in.Src = c.in.Src, nil
	}
}

// Optional is a boolean, and then the field unless it is nil.
func Optional[T any](c *Codec, value **T, field func(*Codec, *T)) {
	isPresent := *value != nil
	if Bool(c, &isPresent); c.in != nil {
		if *value = nil; isPresent {
			*value = new(T)
		}
	}
	if isPresent {
		field(c, *value)
	}
}

// List is a count and then the elements. An empty list is read as nil. The slice
// grows only as elements are read, so a false count allocates nothing.
func List[T any](c *Codec, values *[]T, element func(*Codec, *T)) {
	count := c.length(len(*values))
	if c.in == nil {
		for at := range count {
			element(c, &(*values)[at])
		}
		return
	}
	*values = nil
	for at := 0; at < count && c.err() == nil; at++ {
		*values = append(*values, *new(T))
		element(c, &(*values)[at])
	}
}
