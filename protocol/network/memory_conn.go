package network

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// pipeBytes is how far a writer can run ahead of its reader.
const pipeBytes = 256 << 10

// pipe is one direction of a stream.
type pipe struct {
	route   route
	buffer  bytes.Buffer
	changed *sync.Cond
	// The last travellingBytes of buffer have not arrived yet.
	travelling      []flight
	travellingBytes int
	arrival         *time.Timer // for the first flight
}

// flight is a write on its way.
type flight struct {
	bytes     int
	arrivesAt time.Time
}

func (p *pipe) send(m *Memory, data []byte) {
	p.buffer.Write(data)
	var delay time.Duration
	if m.delay != nil && len(data) > 0 {
		delay = m.delay(p.route.from, p.route.to)
	}
	if delay <= 0 && len(p.travelling) == 0 {
		return
	}
	p.travelling = append(p.travelling, flight{len(data), time.Now().Add(delay)})
	p.travellingBytes += len(data)
	switch {
	case p.arrival == nil:
		p.arrival = time.AfterFunc(delay, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			p.arrive()
		})
	case len(p.travelling) == 1:
		p.arrival.Reset(delay)
	}
}

func (p *pipe) arrive() {
	for now := time.Now(); len(p.travelling) > 0; p.travelling = slices.Delete(p.travelling, 0, 1) {
		if wait := p.travelling[0].arrivesAt.Sub(now); wait > 0 {
			p.arrival.Reset(wait)
			break
		}
		p.travellingBytes -= p.travelling[0].bytes
	}
	p.changed.Broadcast()
}

// memoryConn is one end of a stream. The network's mutex guards it.
type memoryConn struct {
	network       *Memory
	peer          *memoryConn
	local         address
	in, out       *pipe
	readDeadline  deadline
	writeDeadline deadline
	isWriting     bool // keeps the bytes of concurrent writes apart
	isClosed      bool
}

// deadline has a timer only once something has waited for it, and lets that go
// off early rather than move it: most deadlines are put off again and again.
type deadline struct {
	at      time.Time
	timer   *time.Timer
	firesAt time.Time // zero unless the timer runs
}

func (d *deadline) hasPassed() bool { return !d.at.IsZero() && !time.Now().Before(d.at) }

// wait returns when the pipe changes, and no later than the deadline.
func (d *deadline) wait(p *pipe) {
	if !d.at.IsZero() && (d.firesAt.IsZero() || d.at.Before(d.firesAt)) {
		d.stop()
		d.firesAt = d.at
		d.timer = time.AfterFunc(time.Until(d.at), func() {
			p.changed.L.Lock()
			defer p.changed.L.Unlock()
			d.firesAt = time.Time{}
			p.changed.Broadcast()
		})
	}
	p.changed.Wait()
}

func (d *deadline) stop() {
	if d.timer != nil {
		d.timer.Stop()
	}
}

func (m *Memory) connect(r route, from, to address) (near, far *memoryConn) {
	there := &pipe{route: r, changed: sync.NewCond(&m.mu)}
	back := &pipe{route: route{r.to, r.from}, changed: sync.NewCond(&m.mu)}
	near = &memoryConn{network: m, local: from, in: back, out: there}
	far = &memoryConn{network: m, local: to, in: there, out: back, peer: near}
	near.peer = far
	m.conns[near], m.conns[far] = struct{}{}, struct{}{}
	return near, far
}

func (c *memoryConn) Read(p []byte) (int, error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for {
		switch {
		case c.isClosed:
			return 0, opError("read", c.peer.local, net.ErrClosed)
		case c.readDeadline.hasPassed():
			return 0, opError("read", c.peer.local, os.ErrDeadlineExceeded)
		case len(p) == 0:
			return 0, nil
		case c.network.cuts[c.in.route]:
		case c.in.buffer.Len() > c.in.travellingBytes:
			c.in.changed.Broadcast()
			return c.in.buffer.Read(p[:min(len(p), c.in.buffer.Len()-c.in.travellingBytes)])
		case c.peer.isClosed && c.in.travellingBytes == 0:
			return 0, io.EOF
		}
		c.readDeadline.wait(c.in)
	}
}

func (c *memoryConn) Write(p []byte) (written int, err error) {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for c.isWriting {
		c.out.changed.Wait()
	}
	c.isWriting = true
	defer func() {
		c.isWriting = false
		c.out.changed.Broadcast()
	}()
	for {
		switch {
		case c.isClosed:
			return written, opError("write", c.peer.local, net.ErrClosed)
		case c.writeDeadline.hasPassed():
			return written, opError("write", c.peer.local, os.ErrDeadlineExceeded)
		case c.peer.isClosed && !c.network.cuts[c.in.route]:
			return written, opError("write", c.peer.local, syscall.EPIPE)
		}
		n := min(len(p)-written, pipeBytes-c.out.buffer.Len())
		c.out.send(c.network, p[written:written+n])
		if written += n; written == len(p) {
			return written, nil
		}
		if n > 0 {
			c.out.changed.Broadcast()
		}
		c.writeDeadline.wait(c.out)
	}
}

func (c *memoryConn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if c.isClosed {
		return opError("close", c.peer.local, net.ErrClosed)
	}
	c.close()
	return nil
}

func (c *memoryConn) close() {
	c.isClosed = true
	c.readDeadline.stop()
	c.writeDeadline.stop()
	delete(c.network.conns, c)
	c.wake()
}

func (c *memoryConn) wake() {
	c.in.changed.Broadcast()
	c.out.changed.Broadcast()
}

func (c *memoryConn) LocalAddr() net.Addr  { return c.local }
func (c *memoryConn) RemoteAddr() net.Addr { return c.peer.local }

func (c *memoryConn) SetDeadline(at time.Time) error {
	if err := c.SetReadDeadline(at); err != nil {
		return err
	}
	return c.SetWriteDeadline(at)
}

func (c *memoryConn) SetReadDeadline(at time.Time) error {
	return c.setDeadline(&c.readDeadline, c.in, at)
}

func (c *memoryConn) SetWriteDeadline(at time.Time) error {
	return c.setDeadline(&c.writeDeadline, c.out, at)
}

func (c *memoryConn) setDeadline(d *deadline, p *pipe, at time.Time) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if c.isClosed {
		return opError("set", c.peer.local, net.ErrClosed)
	}
	d.at = at
	p.changed.Broadcast()
	return nil
}
