// Package ports finds addresses for servers that must be told their port before
// they start. It is not offered to other programs.
package ports

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// The range lies below those from which systems pick a port for bind(0) and for
// outgoing connections, so nothing takes a port by chance before its server does.
const (
	firstPort = 12_000
	portCount = 16_000
)

var (
	// origin keeps test processes that run side by side apart.
	origin = rand.Int64N(portCount)
	taken  atomic.Int64
)

// FreeAddr returns a loopback HOST:PORT that is free, and that this process has not been given yet.
func FreeAddr() (string, error) {
	var err error
	for range portCount {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+(origin+taken.Add(1))%portCount)
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", fmt.Errorf("no port is free: %w", err)
}
