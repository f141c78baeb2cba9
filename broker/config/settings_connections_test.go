package config

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAddressLimits(t *testing.T) {
	limits, ok := ParseAddressLimits("localhost:1, [2001:db8::1]:2,2001:db8::2:0,::ffff:192.0.2.1: 4")
	require.True(t, ok)
	at := netip.MustParseAddr
	require.Equal(t, map[netip.Addr]int{at("127.0.0.1"): 1, at("::1"): 1, at("2001:db8::1"): 2, at("2001:db8::2"): 0, at("192.0.2.1"): 4}, limits)
	for _, text := range []string{"5", "192.0.2.1", "192.0.2.1:-1", "example.org:1", "192.0.2.1:1,"} {
		_, ok := ParseAddressLimits(text)
		require.False(t, ok, text)
	}
}
