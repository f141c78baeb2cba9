package server

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/klamm-io/klamm/protocol"
)

const (
	// firstReadBytes is the most memory taken on the word of a size prefix. A
	// frame's buffer then grows with the bytes that really arrive.
	firstReadBytes = 4 << 10
	growthFactor   = 4
	// stallTimeout ends a request that stops arriving part-way, since it holds
	// memory that other connections may be waiting for.
	stallTimeout = 30 * time.Second
	// minBytesPerSecond does the same for a request that only trickles.
	minBytesPerSecond = 16 << 10
)

// foreignProtocolError reports a client that does not speak Kafka's protocol.
type foreignProtocolError string

func (e foreignProtocolError) Error() string { return string(e) }

// readHead waits for the next request and leaves the reader at its first byte.
func (c *connection) readHead() (protocol.FrameHead, error) {
	if c.reader.Buffered() < protocol.FrameHeadBytes {
		if err := c.readDeadline.extend(c.server.options.IdleTimeout); err != nil {
			return protocol.FrameHead{}, streamError{err}
		}
	}
	data, err := c.reader.Peek(protocol.FrameHeadBytes)
	if err != nil {
		return protocol.FrameHead{}, streamError{err}
	}
	head := protocol.ParseFrameHead(data)
	if err := recognizeForeign(data); err != nil {
		return head, err
	}
	if head.Size < protocol.FrameHeadBytes-protocol.SizePrefixBytes {
		return head, fmt.Errorf("a frame cannot have %d bytes", head.Size)
	}
	_, err = c.reader.Discard(protocol.SizePrefixBytes)
	return head, err
}

// recognizeForeign spots the usual mistakes. Read as a size, each of these
// openings is above 350 MiB.
func recognizeForeign(data []byte) error {
	if data[0] < 0x16 {
		return nil
	}
	if data[0] == 0x16 && data[1] == 0x03 {
		return foreignProtocolError("the client began a TLS handshake, but this listener is not encrypted")
	}
	for _, method := range []string{"GET ", "HEAD", "POST", "PUT ", "PRI ", "OPTI", "DELE"} {
		if bytes.HasPrefix(data, []byte(method)) {
			return foreignProtocolError("the client sent HTTP, but this port speaks the Kafka protocol")
		}
	}
	return nil
}

// readFrame reads size bytes into a pooled buffer, which the caller frees.
func (c *connection) readFrame(size int) (*buffer, error) {
	var frame *buffer
	for have := 0; have < size; have = len(frame.bytes) {
		want := min(size, max(firstReadBytes, c.provenBytes, have*growthFactor))
		if err := c.lease.take(c.ctx, want-have); err != nil {
			frame.free()
			return nil, streamError{err}
		}
		frame = frame.resize(want)
		if err := c.fill(frame.bytes[have:]); err != nil {
			frame.free()
			return nil, err
		}
	}
	c.provenBytes = min(max(c.provenBytes, 2*size), maxPooledBytes)
	return frame, nil
}

func (c *connection) fill(space []byte) error {
	var deadline time.Time
	for len(space) > 0 {
		if c.reader.Buffered() == 0 {
			if latest := time.Now().Add(stallTimeout); deadline.IsZero() || deadline.After(latest) {
				deadline = latest
			}
			if err := c.readDeadline.moveTo(deadline); err != nil {
				return streamError{err}
			}
		}
		n, err := c.reader.Read(space)
		space = space[n:]
		if !deadline.IsZero() {
			deadline = deadline.Add(time.Duration(n) * time.Second / minBytesPerSecond)
		}
		switch {
		case len(space) == 0:
		case errors.Is(err, os.ErrDeadlineExceeded):
			return fmt.Errorf("the client sent part of a request, then nothing or next to nothing for %s", stallTimeout)
		case err != nil:
			return streamError{err}
		}
	}
	return nil
}
