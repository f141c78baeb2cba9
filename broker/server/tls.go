package server

import (
	"crypto/tls"
	"net"
	"sync/atomic"
)

const tlsRecordBytes = 16 << 10

// NewTLSListener is tls.NewListener, but sends a long reply in few system calls.
func NewTLSListener(listener net.Listener, config *tls.Config) net.Listener {
	return tls.NewListener(gatheringListener{listener}, config)
}

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatheringConn{Conn: conn}, nil
}

// gatheringConn lies beneath a tls.Conn, which writes each record of 16 KiB by itself.
//
// It is told how much plain text comes next, and holds records back until it has that many bytes.
// Records are longer than their text, so the last one always releases them. All writing therefore
// happens in Write, under the tls.Conn's lock, and nothing that TLS sends of its own accord can overtake.
type gatheringConn struct {
	net.Conn
	expectedBytes atomic.Int64
	held          *buffer
}

func (c *gatheringConn) Write(record []byte) (int, error) {
	expected := int(c.expectedBytes.Load())
	if expected == 0 {
		return c.Conn.Write(record)
	}
	if c.held == nil {
		c.held = newBuffer(expected + 2*tlsRecordBytes)
		c.held.bytes = c.held.bytes[:0]
	}
	if c.held.bytes = append(c.held.bytes, record...); len(c.held.bytes) < expected {
		return len(record), nil
	}
	c.expectedBytes.Store(0)
	_, err := c.Conn.Write(c.held.bytes)
	c.held.free()
	c.held = nil
	if err != nil {
		return 0, err
	}
	return len(record), nil
}

// writeThrough writes data to the tls.Conn above c.
func (c *gatheringConn) writeThrough(encrypted net.Conn, data []byte) (err error) {
	for len(data) > 0 && err == nil {
		part := data[:min(len(data), gatherBytes)]
		if data = data[len(part):]; len(part) > tlsRecordBytes {
			c.expectedBytes.Store(int64(len(part)))
		}
		_, err = encrypted.Write(part)
	}
	return err
}
