package server

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
)

// ConnectionLimits bound the open connections. Further ones are closed at once.
type ConnectionLimits struct {
	Total int
	// PerAddress applies to each client address that has no override.
	PerAddress int
	Overrides  map[netip.Addr]int
}

// census counts the open connections.
type census struct {
	limits ConnectionLimits

	mu        sync.Mutex
	total     int
	byAddress map[netip.Addr]int
}

// addressOf returns the zero address for a client that is not on an IP network.
func addressOf(conn net.Conn) netip.Addr {
	address, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	return address.Addr().Unmap().WithZone("")
}

func (c *census) enter(address netip.Addr) error {
	limit, isOverridden := c.limits.Overrides[address]
	if !isOverridden {
		limit = c.limits.PerAddress
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.total >= c.limits.Total:
		return fmt.Errorf("the broker has %d connections, which is all that max.connections and its memory allow", c.total)
	case c.byAddress[address] >= limit:
		return fmt.Errorf("the address has %d connections, which is all that max.connections.per.ip allows", limit)
	}
	c.total++
	c.byAddress[address]++
	return nil
}

func (c *census) leave(address netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total--
	if c.byAddress[address]--; c.byAddress[address] == 0 {
		delete(c.byAddress, address)
	}
}

// Connections returns the number of open connections.
func (s *Server) Connections() int {
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	return s.census.total
}
