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

// census counts the open connections.
type census struct {
	limits ConnectionLimits

	mu        sync.Mutex // guards the rest, and every seat
	total     int
	byAddress map[netip.Addr]int
	silent    list.List // of *seat, the oldest first
	refused   uint64
}

// seat is one connection's place in the census.
type seat struct {
	conn     net.Conn
	address  netip.Addr
	inSilent *list.Element // nil once it has sent a request
	isVacant bool
}

// addressOf returns the zero address for a client that is not on an IP network.
func addressOf(conn net.Conn) netip.Addr {
	address, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	return address.Addr().Unmap().WithZone("")
}

// enter seats a connection. The caller closes the one that it displaced, if any.
func (c *census) enter(conn net.Conn, address netip.Addr) (_ *seat, displaced net.Conn, err error) {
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
		oldest := c.silent.Front().Value.(*seat)
		c.vacateLocked(oldest)
		displaced = oldest.conn
	default:
		err = fmt.Errorf("the broker has %d connections, which is all that max.connections, its memory and ulimit -n allow", c.total)
	}
	if err != nil {
		c.refused++
		return nil, nil, err
	}
	s := &seat{conn: conn, address: address}
	s.inSilent = c.silent.PushBack(s)
	c.total++
	c.byAddress[address]++
	return s, displaced, nil
}

// heard makes a seat safe from newcomers.
func (c *census) heard(s *seat) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heardLocked(s)
}

func (c *census) heardLocked(s *seat) {
	if s.inSilent != nil {
		c.silent.Remove(s.inSilent)
		s.inSilent = nil
	}
}

func (c *census) leave(s *seat) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.vacateLocked(s)
}

func (c *census) vacateLocked(s *seat) {
	if s.isVacant {
		return
	}
	s.isVacant = true
	c.heardLocked(s)
	c.total--
	if c.byAddress[s.address]--; c.byAddress[s.address] == 0 {
		delete(c.byAddress, s.address)
	}
}

// Connections returns the number of open connections.
func (s *Server) Connections() int {
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	return s.census.total
}

// RefusedConnections returns how many connections were closed for being over a limit.
func (s *Server) RefusedConnections() uint64 {
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	return s.census.refused
}
