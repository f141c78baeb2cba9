package server

import (
	"container/list"
	"fmt"
	"net"
	"net/netip"
	"sync"
)

// ConnectionLimits bound the open connections. Further ones are closed at once.
type ConnectionLimits struct {
	Total int
	// SilentGiveWay lets a new connection beyond Total take the place of the oldest
	// that has yet to send a request.
	SilentGiveWay bool
	// PerAddress applies to each client address that has no override.
	PerAddress int
	Overrides  map[netip.Addr]int
}

// connectionQuotas counts the open connections, and holds them to their limits.
type connectionQuotas struct {
	limits ConnectionLimits

	mu        sync.Mutex // guards the rest, and every slot
	total     int
	byAddress map[netip.Addr]int
	silent    list.List // of *slot, the oldest first
	refused   uint64
}

// slot is one connection's place in the count.
type slot struct {
	conn     net.Conn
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
func (c *connectionQuotas) enter(conn net.Conn, address netip.Addr) (_ *slot, displaced net.Conn, err error) {
	limit, isOverridden := c.limits.Overrides[address]
	if !isOverridden {
		limit = c.limits.PerAddress
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.byAddress[address] >= limit:
		err = fmt.Errorf("the address has %d connections, which is all that max.connections.per.ip allows", limit)
	case c.total < c.limits.Total:
	case c.limits.SilentGiveWay && c.silent.Len() > 0:
		oldest := c.silent.Front().Value.(*slot)
		c.freeLocked(oldest)
		displaced = oldest.conn
	default:
		err = fmt.Errorf("the broker has %d connections, "+
			"which is all that max.connections, its memory and ulimit -n allow", c.total)
	}
	if err != nil {
		c.refused++
		return nil, nil, err
	}
	s := &slot{conn: conn, address: address}
	s.inSilent = c.silent.PushBack(s)
	c.total++
	c.byAddress[address]++
	return s, displaced, nil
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
func (s *Server) RefusedConnections() uint64 {
	s.quotas.mu.Lock()
	defer s.quotas.mu.Unlock()
	return s.quotas.refused
}
