package network

import (
	"context"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	firstFreePort = 32768
	acceptBacklog = 1024
)

// Memory is a network inside one process. Its streams are buffered, honour
// deadlines and block in ways that testing/synctest understands.
//
// Addresses are compared as text and shared by all hosts. A host that listens
// on an empty or wildcard address is reached by its name.
type Memory struct {
	// mu guards everything in the network, hosts, listeners and streams included. Their
	// exported methods take it, and the others are called with it held.
	mu        sync.Mutex
	changed   *sync.Cond // wakes Dial and Accept
	hosts     map[string]*host
	listeners map[address]*memoryListener
	owners    map[address]string // outlives the listener: a refusal must cross the network too
	conns     map[*memoryConn]struct{}
	cuts      map[route]bool
	delay     func(from, to string) time.Duration
	lastPort  int
}

type route struct{ from, to string }

// NewMemory returns a network with no hosts.
func NewMemory() *Memory {
	m := &Memory{
		hosts:     map[string]*host{},
		listeners: map[address]*memoryListener{},
		owners:    map[address]string{},
		conns:     map[*memoryConn]struct{}{},
		cuts:      map[route]bool{},
		lastPort:  firstFreePort - 1,
	}
	m.changed = sync.NewCond(&m.mu)
	return m
}

// Host returns the network as the named machine sees it.
func (m *Memory) Host(name string) Network {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hosts[name] == nil {
		m.hosts[name] = &host{network: m, name: name}
	}
	return m.hosts[name]
}

// Cut silently stops traffic between two hosts. As with TCP, dials hang, and
// what a stream carries arrives after Heal if the stream is still open.
func (m *Memory) Cut(a, b string) {
	m.CutOneWay(a, b)
	m.CutOneWay(b, a)
}

// CutOneWay is Cut for the bytes that travel in one direction.
func (m *Memory) CutOneWay(from, to string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cuts[route{from, to}] = true
}

// Heal undoes every cut between two hosts.
func (m *Memory) Heal(a, b string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.cuts, route{a, b})
	delete(m.cuts, route{b, a})
	m.wakeAll()
}

// HealOneWay undoes the cut of one direction.
func (m *Memory) HealOneWay(from, to string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.cuts, route{from, to})
	m.wakeAll()
}

// HealAll undoes every cut.
func (m *Memory) HealAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.cuts)
	m.wakeAll()
}

// SetDelay makes each write travel for as long as delay says. A stream stays in
// order, so a slow write holds up those behind it, and the stream's end. What a
// host has sent arrives even after its death. Calls of delay are serial, and
// must not use the network.
func (m *Memory) SetDelay(delay func(from, to string) time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.delay = delay
}

// Kill closes a host's listeners and streams, as the death of a process does.
// The Network that Host returned for it fails from now on, so that the dead
// cannot speak; call Host again for its successor.
func (m *Memory) Kill(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.hosts, name)
	for _, l := range m.listeners {
		if l.host == name {
			l.close()
		}
	}
	m.closeConns(name)
}

// DropConns closes a host's streams and leaves it listening.
func (m *Memory) DropConns(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closeConns(name)
}

func (m *Memory) closeConns(name string) {
	for c := range m.conns {
		if c.out.route.from == name {
			c.close()
		}
	}
}

func (m *Memory) wakeAll() {
	m.changed.Broadcast()
	for c := range m.conns {
		c.wake()
	}
}

func (m *Memory) freeAddress(name string) address {
	for {
		if m.lastPort++; m.lastPort > 65535 {
			m.lastPort = firstFreePort
		}
		if a := (address{name, strconv.Itoa(m.lastPort)}); m.listeners[a] == nil {
			return a
		}
	}
}

type address struct{ host, port string }

func (address) Network() string  { return "memory" }
func (a address) String() string { return net.JoinHostPort(a.host, a.port) }

// host is one life of a machine: Kill ends it, and the next Host makes another.
type host struct {
	network *Memory
	name    string
}

func (h *host) isDead() bool { return h.network.hosts[h.name] != h }

func (h *host) resolve(text string) (address, error) {
	name, port, err := net.SplitHostPort(text)
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name = h.name
	}
	return address{name, port}, err
}

func (h *host) Listen(text string) (net.Listener, error) {
	a, err := h.resolve(text)
	if err != nil {
		return nil, err
	}
	m := h.network
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case h.isDead():
		return nil, opError("listen", a, net.ErrClosed)
	case a.port == "0":
		a = m.freeAddress(a.host)
	case m.listeners[a] != nil:
		return nil, opError("listen", a, syscall.EADDRINUSE)
	}
	l := &memoryListener{network: m, host: h.name, address: a}
	m.listeners[a], m.owners[a] = l, h.name
	return l, nil
}

func (h *host) Dial(ctx context.Context, text string) (net.Conn, error) {
	a, err := h.resolve(text)
	if err != nil {
		return nil, err
	}
	m := h.network
	defer context.AfterFunc(ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.changed.Broadcast()
	})()
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		owner, isKnown := m.owners[a]
		if !isKnown {
			owner = a.host
		}
		l := m.listeners[a]
		switch {
		case ctx.Err() != nil:
			return nil, opError("dial", a, ctx.Err())
		case h.isDead():
			return nil, opError("dial", a, net.ErrClosed)
		case m.cuts[route{h.name, owner}] || m.cuts[route{owner, h.name}]: // hangs until Heal
		case l == nil:
			return nil, opError("dial", a, syscall.ECONNREFUSED)
		case len(l.backlog) < acceptBacklog:
			near, far := m.connect(route{h.name, owner}, m.freeAddress(h.name), a)
			l.backlog = append(l.backlog, far)
			m.changed.Broadcast()
			return near, nil
		}
		m.changed.Wait()
	}
}

type memoryListener struct {
	network  *Memory
	host     string
	address  address
	backlog  []*memoryConn
	isClosed bool
}

func (l *memoryListener) Addr() net.Addr { return l.address }

func (l *memoryListener) Accept() (net.Conn, error) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	for len(l.backlog) == 0 {
		if l.isClosed {
			return nil, opError("accept", l.address, net.ErrClosed)
		}
		l.network.changed.Wait()
	}
	if len(l.backlog) == acceptBacklog {
		l.network.changed.Broadcast()
	}
	c := l.backlog[0]
	l.backlog = l.backlog[1:]
	return c, nil
}

func (l *memoryListener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.isClosed {
		return opError("close", l.address, net.ErrClosed)
	}
	l.close()
	return nil
}

func (l *memoryListener) close() {
	l.isClosed = true
	delete(l.network.listeners, l.address)
	for _, c := range l.backlog {
		c.close()
	}
	l.backlog = nil
	l.network.changed.Broadcast()
}

func opError(op string, a address, err error) error {
	return &net.OpError{Op: op, Net: a.Network(), Addr: a, Err: err}
}
