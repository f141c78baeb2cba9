package record

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

const (
	// MaxInflatedBytes bounds what the records of a client's compressed batch may
	// inflate to. It bounds the time to check a batch, and the memory to hold one
	// of its records.
	MaxInflatedBytes = 256 << 20
	// maxStoredInflatedBytes is the bound once a batch is accepted. Renumbering
	// and a delete horizon can together lengthen a record of 7 bytes to 21.
	maxStoredInflatedBytes = 3 * MaxInflatedBytes

	windowBytes = 64 << 10
)

// origin says whose limits a batch is read under. What this process can afford
// may refuse a client's batch. It never applies to a stored one, which a process
// with more memory, or another broker, may have accepted.
type origin uint8

const (
	fromClient origin = iota
	fromLog
)

func (o origin) inflatedBytes() int {
	if o == fromLog {
		return maxStoredInflatedBytes
	}
	return MaxInflatedBytes
}

func (o origin) zstdMemoryBytes() int {
	if o == fromLog {
		return maxZstdWindowBytes
	}
	limit := debug.SetMemoryLimit(-1) // which only reads it
	return int(min(maxZstdWindowBytes, max(limit/8, commonZstdWindowBytes)))
}

var errInflatesTooFar = protocol.Errorf(kerr.MessageTooLarge,
	"the batch inflates to more than the limit of %d bytes", MaxInflatedBytes)

// cursor reads through a batch's records, inflating them as it goes. The first
// error sticks, and makes every later read return zero.
type cursor struct {
	unread   []byte
	received int       // bytes that have been in unread so far
	limit    int       // on received, for a compressed batch
	source   io.Reader // the bytes after unread; nil if there are none
	inflater *inflater // nil for an uncompressed batch
	codec    Codec
	err      error
}

func (c *cursor) open(b Batch, from origin) {
	c.codec, c.limit = b.Codec(), from.inflatedBytes()
	switch {
	case b.Count() < 0:
		c.fail(invalid("the batch has %d records", b.Count()))
	case c.codec == None || b.Count() == 0 && len(b) == HeaderSize:
		c.unread = b[HeaderSize:]
	default:
		var err error
		c.inflater = getInflater()
		if c.unread, c.source, err = c.inflater.open(c.codec, b[HeaderSize:], from); err != nil {
			c.failToInflate(err)
		}
	}
	c.received = len(c.unread)
}

func (c *cursor) close() {
	if c.inflater != nil {
		c.inflater.release()
	}
}

// finish returns the first error, or one for bytes after the last record.
func (c *cursor) finish() error {
	if len(c.unread) > 0 || c.refill() {
		c.fail(invalid("the batch has more bytes than its record count accounts for"))
	}
	return c.err
}

func (c *cursor) position() int { return c.received - len(c.unread) }

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.unread, c.source = nil, nil
}

// failToInflate uses the code that Kafka gives to any failure of a codec.
func (c *cursor) failToInflate(err error) {
	if !errors.Is(err, errInflatesTooFar) {
		err = protocol.Errorf(kerr.UnknownServerError, "the batch's records cannot be read as %v: %v", c.codec, err)
	}
	c.fail(err)
}

func (c *cursor) failShort() {
	if c.err == nil {
		c.fail(invalid("the batch ends before its last record does"))
	}
}

// refill adds to unread, moving it in memory, and reports whether it did.
func (c *cursor) refill() bool {
	if c.source == nil {
		return false
	}
	window := c.inflater.window
	if len(c.unread) >= len(window) {
		window = make([]byte, max(windowBytes, min(2*len(c.unread), MaxInflatedBytes+1)))
		c.inflater.window = window
	}
	filled := copy(window, c.unread)
	before := filled
	for filled < len(window) && c.source != nil {
		n, err := c.source.Read(window[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			c.source = nil
		} else if err != nil {
			c.failToInflate(err)
			return false
		}
	}
	c.unread = window[:filled]
	if c.received += filled - before; c.received > c.limit {
		c.fail(errInflatesTooFar)
		return false
	}
	return filled > before
}

// gather puts the next n bytes into unread. Memory grows with the bytes that
// really come, not with n.
func (c *cursor) gather(n int) {
	if c.source != nil && n > min(MaxInflatedBytes, c.limit-c.position()) {
		c.fail(errInflatesTooFar)
	}
	for len(c.unread) < n {
		if !c.refill() {
			c.failShort()
			return
		}
	}
}

// chunk consumes up to n bytes, and at least one unless it fails.
func (c *cursor) chunk(n int) []byte {
	if len(c.unread) == 0 && !c.refill() {
		c.failShort()
	}
	taken := c.unread[:min(n, len(c.unread))]
	c.unread = c.unread[len(taken):]
	return taken
}

func (c *cursor) skip(n int) {
	if n <= len(c.unread) {
		c.unread = c.unread[n:]
		return
	}
	for n > 0 && c.err == nil {
		n -= len(c.chunk(n))
	}
}

// field consumes a key or value. It returns the bytes only if they are all in
// the window.
func (c *cursor) field() (data []byte, present bool) {
	length := int(c.varint32())
	if length < 0 {
		return nil, false
	}
	if length <= len(c.unread) {
		data, c.unread = c.unread[:length:length], c.unread[length:]
		return data, true
	}
	c.skip(length)
	return nil, true
}

func (c *cursor) varint32() int32 {
	if u := c.unread; len(u) > 0 && u[0] < 0x80 {
		c.unread = u[1:]
		return int32(u[0]>>1) ^ -int32(u[0]&1)
	}
	start := c.position()
	v := c.varint64()
	if c.err == nil && (v < math.MinInt32 || v > math.MaxInt32 || c.position()-start > binary.MaxVarintLen32) {
		c.fail(invalid("a record has a number that does not fit in 32 bits"))
		return 0
	}
	return int32(v)
}

func (c *cursor) varint64() int64 {
	for {
		v, n := binary.Varint(c.unread)
		switch {
		case n > 0:
			c.unread = c.unread[n:]
			return v
		case n < 0:
			c.fail(invalid("a record has a number that does not fit in 64 bits"))
			return 0
		case !c.refill():
			c.failShort()
			return 0
		}
	}
}
