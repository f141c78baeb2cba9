// Package wire is the client side of one Kafka connection, for traffic between
// nodes: one request at a time, with no discovery, negotiation or retry.
//
// It is not offered to other programs.
package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

const (
	maxResponseBytes = 1 << 30
	// growthBytes bounds the memory taken on the word of a size prefix alone.
	growthBytes = 1 << 20
)

// Conn is a connection to a broker. Only Close may be called concurrently.
type Conn struct {
	conn          net.Conn
	reader        *bufio.Reader
	formatter     *kmsg.RequestFormatter
	correlationID int32
	request       []byte
	response      []byte
}

// NewConn takes conn over.
func NewConn(conn net.Conn, clientID string) *Conn {
	return &Conn{
		conn:      conn,
		reader:    bufio.NewReader(conn),
		formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)),
	}
}

// Do sends a request at its own version and reads the response, whose byte
// fields are valid until the next Do. If ctx ends meanwhile, the connection is
// closed. After an error the Conn is of no further use.
func (c *Conn) Do(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	stop := context.AfterFunc(ctx, func() { c.conn.Close() })
	response, err := c.exchange(request)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s to %s: %w", kmsg.NameForKey(request.Key()), c.conn.RemoteAddr(), err)
	}
	return response, nil
}

// Close ends the connection, and with it any Do in progress.
func (c *Conn) Close() error { return c.conn.Close() }

func (c *Conn) exchange(request kmsg.Request) (kmsg.Response, error) {
	c.correlationID++
	c.request = c.formatter.AppendRequest(c.request[:0], request, c.correlationID)
	if _, err := c.conn.Write(c.request); err != nil {
		return nil, err
	}
	if err := c.readFrame(); err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	correlationID, body, err := protocol.ParseResponseHeader(c.response, response)
	if err != nil {
		return nil, err
	}
	if correlationID != c.correlationID {
		return nil, fmt.Errorf("got the reply to request %d, want %d", correlationID, c.correlationID)
	}
	return response, response.ReadFrom(body)
}

func (c *Conn) readFrame() error {
	var prefix [protocol.SizePrefixBytes]byte
	if _, err := io.ReadFull(c.reader, prefix[:]); err != nil {
		return err
	}
	claimed := binary.BigEndian.Uint32(prefix[:])
	if claimed > maxResponseBytes {
		return fmt.Errorf("the reply claims %d bytes; the limit is %d", claimed, maxResponseBytes)
	}
	size := int(claimed)
	for c.response = c.response[:0]; len(c.response) < size; {
		have := len(c.response)
		c.response = slices.Grow(c.response, min(size-have, growthBytes))
		c.response = c.response[:min(size, cap(c.response))]
		if _, err := io.ReadFull(c.reader, c.response[have:]); err != nil {
			return err
		}
	}
	return nil
}
