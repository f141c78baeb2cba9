package metadata

import (
	"encoding/binary"
	"errors"

	"github.com/klamm-io/klamm/protocol"
)

var errMalformed = errors.New("the data is cut short or damaged")

// codec either appends fields to data or consumes them from it, so a record
// lists its fields once for both directions. Writing never changes a field.
type codec struct {
	reading bool
	version int16 // of the record whose fields are passing
	data    []byte
	err     error // the first failure; data is empty from then on
}

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.data = nil
}

// take consumes size bytes, or fails and returns nil.
func (c *codec) take(size int) []byte {
	if size > len(c.data) {
		c.fail(errMalformed)
		return nil
	}
	taken := c.data[:size]
	c.data = c.data[size:]
	return taken
}

// length writes size, or reads a length that the remaining bytes could hold.
func (c *codec) length(size int) int {
	integer(c, &size)
	if c.reading && (size < 0 || size > len(c.data)) {
		c.fail(errMalformed)
		return 0
	}
	return size
}

func integer[T ~int | ~int8 | ~int16 | ~int32 | ~int64](c *codec, value *T) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*value))
		return
	}
	wide, size := binary.Varint(c.data)
	if size <= 0 || int64(T(wide)) != wide {
		c.fail(errMalformed)
		return
	}
	*value, c.data = T(wide), c.data[size:]
}

func boolean(c *codec, value *bool) {
	var number int8
	if *value {
		number = 1
	}
	if integer(c, &number); c.reading {
		*value = number != 0
	}
}

func text(c *codec, value *string) {
	if size := c.length(len(*value)); c.reading {
		*value = string(c.take(size))
	} else {
		c.data = append(c.data, *value...)
	}
}

func uuid(c *codec, id *protocol.UUID) {
	if c.reading {
		copy(id[:], c.take(len(id)))
	} else {
		c.data = append(c.data, id[:]...)
	}
}

func partitionID(c *codec, id *protocol.PartitionID) {
	uuid(c, &id.Topic)
	integer(c, &id.Partition)
}

func optional[T any](c *codec, value **T, field func(*codec, *T)) {
	present := *value != nil
	if boolean(c, &present); !present {
		return
	}
	if c.reading {
		*value = new(T)
	}
	field(c, *value)
}

// list grows a slice only as elements are read, so a false count allocates nothing.
func list[T any](c *codec, values *[]T, element func(*codec, *T)) {
	count := c.length(len(*values))
	for at := 0; at < count && c.err == nil; at++ {
		if c.reading {
			*values = append(*values, *new(T))
		}
		element(c, &(*values)[at])
	}
}
