// Package network is the seam between a node and its sockets: the operating
// system's network, or one in memory for clusters in a single process.
//
// It is not offered to other programs.
package network

import (
	"context"
	"net"
)

// DialFunc opens a stream to a "host:port" address. When nothing listens
// there, its error matches syscall.ECONNREFUSED.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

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
