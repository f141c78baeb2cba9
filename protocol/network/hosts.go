package network

import (
	"net"
	"net/netip"
)

// IsLoopback reports whether only this machine can reach a host. It asks no resolver.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// IsWildcard reports whether a listener's host stands for every address of this machine.
func IsWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
