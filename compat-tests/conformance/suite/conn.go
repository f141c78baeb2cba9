package suite

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ClientID is the client id of every connection that Dial makes.
const ClientID = "compat-tests"

const maxReplyBytes = 128 << 20

// Conn is a connection that sends exactly what it is given: no handshake, no retry.
type Conn struct {
	// ClientID, if set, takes the place of the suite's.
	ClientID string

	t             *T
	socket        net.Conn
	replies       *bufio.Reader // of socket
	correlationID int32
}

// Dial opens another connection to the home broker.
func (t *T) Dial() *Conn { return t.DialBroker(t.Home) }

// DialBroker opens a connection that is closed after the case.
func (t *T) DialBroker(b Broker) *Conn {
	socket, err := new(net.Dialer).DialContext(t.ctx, "tcp", b.Addr)
	require.NoError(t, err)
	c := &Conn{t: t, socket: socket, replies: bufio.NewReader(socket)}
	t.conns = append(t.conns, c)
	return c
}

// Close closes the connection early.
func (c *Conn) Close() { c.socket.Close() }

// Sent is a request whose reply has not been read. Read replies in the order of sending.
type Sent struct {
	conn          *Conn
	request       kmsg.Request
	correlationID int32
	source        string
}

// Write sends req at the version set in it. If edit is not nil, it may change
// the encoded header and body first.
func (c *Conn) Write(req kmsg.Request, edit func(frame []byte) []byte) Sent {
	c.correlationID++
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(cmp.Or(c.ClientID, ClientID))).AppendRequest(nil, req, c.correlationID)[4:]
	if edit != nil {
		frame = edit(frame)
	}
	c.setDeadline()
	_, err := c.socket.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	require.NoError(c.t, err, "sending %T", req)

	sent := kmsg.RequestForKey(req.Key())
	sent.SetVersion(req.GetVersion())
	require.NoError(c.t, sent.ReadFrom(req.AppendTo(nil)))
	return Sent{conn: c, request: sent, correlationID: c.correlationID, source: callerOutsideSuite()}
}

// Read returns the reply, or nil if the broker closed the connection instead.
func (s Sent) Read() kmsg.Response { return s.ReadAs(s.request.GetVersion()) }

// ReadAs is Read for a reply that is laid out as another version than its request.
func (s Sent) ReadAs(version int16) kmsg.Response {
	t := s.conn.t
	frame, err := s.conn.readFrame()
	var netErr net.Error
	var resp kmsg.Response
	if closed := errors.Is(err, io.EOF) || errors.As(err, &netErr) && !errors.Is(err, os.ErrDeadlineExceeded); !closed {
		require.NoError(t, err, "reading the reply to %s", Describe(s.request))
		resp = s.request.ResponseKind()
		resp.SetVersion(version)
		require.NoError(t, decodeReply(frame, s.correlationID, resp), "decoding the reply to %s", Describe(s.request))
	}
	t.record(Exchange{Request: s.request, Response: resp, Source: s.source})
	return resp
}

// HasReply reports whether a read would find something, be it only that the connection is closed.
func (c *Conn) HasReply() bool {
	_ = c.socket.SetReadDeadline(time.Now().Add(time.Millisecond)) // On a closed socket, Peek reports it.
	_, err := c.replies.Peek(1)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *Conn) readFrame() ([]byte, error) {
	c.setDeadline()
	var prefix [4]byte
	if _, err := io.ReadFull(c.replies, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxReplyBytes {
		return nil, fmt.Errorf("the reply claims %d bytes", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c.replies, frame)
	return frame, err
}

func (c *Conn) setDeadline() {
	deadline, _ := c.t.ctx.Deadline()
	_ = c.socket.SetDeadline(deadline) // On a closed socket, the next call reports it.
}

func decodeReply(frame []byte, correlationID int32, resp kmsg.Response) error {
	reader := kbin.Reader{Src: frame}
	if got := reader.Int32(); got != correlationID {
		return fmt.Errorf("got correlation id %d, want %d", got, correlationID)
	}
	// ApiVersions keeps the old header, so that a client of any age can read it.
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&reader)
	}
	return resp.ReadFrom(reader.Src)
}
