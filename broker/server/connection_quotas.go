package server

import (
	"container/list"
	"fmt"
	"net"
	"net/netip"
	"sync"
)

// ConnectionLimits are those that apply to one new connection. Over a count it is closed at once.
type ConnectionLimits struct {
	// The most open connections of the broker, of the connection's listener, and from its address.
	Total, OfListener, OfAddress int
	// SilentGiveWay lets a new connection beyond Total take the place of the oldest
	// that has yet to send a request.
	SilentGiveWay bool
	// The most new connections in a second, for the same three. Zero means no limit.
	Rate, ListenerRate, AddressRate float64
}

// FixedLimit is the Options.Connections of a server that only limits their number.
func FixedLimit(total int) func(string, netip.Addr) ConnectionLimits {
	return func(string, netip.Addr) ConnectionLimits {
		return ConnectionLimits{Total: total, OfListener: total, OfAddress: total}
	}
}

// connectionQuotas counts the open connections, and holds them to their limits.
type connectionQuotas struct {
	mu         sync.Mutex // guards the rest, and every slot
	total      int
	byListener map[string]int
	byAddress  map[netip.Addr]int
	silent     list.List // of *slot, the oldest first
}

// slot is one connection's place in the count.
type slot struct {
	conn     net.Conn
	listener string
	address  netip.Addr
	inSilent *list.Element // nil once it has sent a request
	isFreed  bool
}

// addressOf returns the zero address for a client that is not on an IP network.
func addressOf(conn net.Conn) netip.Addr {
	address, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	return address.Addr().Unmap().WithZone("")
}

// enter counts a connection. The caller closes the one that it displaced, if any.
func (c *connectionQuotas) enter(s *slot, limits ConnectionLimits) (displaced net.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.byAddress[s.address] >= limits.OfAddress:
		return nil, fmt.Errorf("the address has %d connections, which is all that max.connections.per.ip allows",
			c.byAddress[s.address])
	case c.byListener[s.listener] >= limits.OfListener:
		return nil, fmt.Errorf("the listener has %d connections, which is all that its max.connections allows",
			c.byListener[s.listener])
	case c.total < limits.Total:
	case limits.SilentGiveWay && c.silent.Len() > 0:
		oldest := c.silent.Front().Value.(*slot)
		c.freeLocked(oldest)
		displaced = oldest.conn
	default:
		return nil, fmt.Errorf("the broker has %d connections, "+
			"which is all that max.connections, its memory and ulimit -n allow", c.total)
	}
	s.inSilent = c.silent.PushBack(s)
	c.total++
	c.byListener[s.listener]++
	c.byAddress[s.address]++
	return displaced, nil
}

// heard makes a slot safe from newcomers.
func (c *connectionQuotas) heard(s *slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heardLocked(s)
}

func (c *connectionQuotas) heardLocked(s *slot) {
	if s.inSilent != nil {
		c.silent.Remove(s.inSilent)
		s.inSilent = nil
	}
}

func (c *connectionQuotas) leave(s *slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.freeLocked(s)
}

func (c *connectionQuotas) freeLocked(s *slot) {
	if s.isFreed {
		return
	}
	s.isFreed = true
	c.heardLocked(s)
	c.total--
	c.byListener[s.listener]--
	if c.byAddress[s.address]--; c.byAddress[s.address] == 0 {
		delete(c.byAddress, s.address)
	}
}

// Connections returns the number of open connections.
func (s *Server) Connections() int {
	s.quotas.mu.Lock()
	defer s.quotas.mu.Unlock()
	return s.quotas.total
}

// RefusedConnections returns how many connections were closed for being over a limit.
func (s *Server) RefusedConnections() uint64 { return s.refused.Load() }
