// Package network is the seam between a node and its sockets: the operating
// system's network, or one in memory for clusters in a single process.
//
// It is not offered to other programs.
package network

import (
	"context"
	"errors"
	"net"
	"syscall"
)

// DialFunc opens a stream to a "host:port" address. When nothing listens
// there, IsRefused recognizes its error.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// windowsRefused is WSAECONNREFUSED, which syscall.ECONNREFUSED does not match.
const windowsRefused = syscall.Errno(10061)

// IsRefused reports whether a dial reached a machine on which nothing listens
// at that port.
func IsRefused(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, windowsRefused)
}

// Network opens listeners and streams. Port 0 asks for a free port.
type Network interface {
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// TCP is the operating system's network.
type TCP struct{}

// Listen implements Network.
func (TCP) Listen(address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}

// Dial implements Network.
func (TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
