package advertise

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhoComesThroughAPublishedPort(t *testing.T) {
	gateway := binary.NativeEndian.Uint32([]byte{172, 18, 0, 1})
	routes4 := fmt.Sprintf("Iface\tDestination\tGateway \tFlags\neth0\t00000000\t%08X\t0003\neth0\t000012AC\t00000000\t0001\n", gateway)
	const any6 = "00000000000000000000000000000000"
	routes6 := any6 + " 00 " + any6 + " 00 fd000000000000000000000000000001 00000400 00000001 00000000 00000003 eth0\n"
	container := containerNetwork{
		gateways: append(parseGateways(routes4, 2), parseGateways(routes6, 4)...),
		subnets:  []netip.Prefix{netip.MustParsePrefix("172.18.0.2/16")},
	}
	// The answers with a published host that is only this machine's, and with one for others too.
	for remote, want := range map[string][2]bool{
		"127.0.0.1":    {false, false},
		"172.18.0.3":   {false, false},
		"172.18.0.1":   {true, true},
		"fd00::1":      {true, true},
		"172.18.0.2":   {true, true},
		"192.168.65.1": {true, true},
		"10.244.3.7":   {false, true},
	} {
		local, from := netip.MustParseAddr("172.18.0.2"), netip.MustParseAddr(remote)
		require.Equal(t, want, [2]bool{container.isOutside(local, from, false), container.isOutside(local, from, true)}, remote)
	}
}
