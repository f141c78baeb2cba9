package advertise

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
)

func ipOf(address net.Addr) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address.String()) // the zero address is in no subnet
	return parsed.Addr().Unmap().WithZone("")
}

// containerNetwork is what a container can see of the networks that it is on.
type containerNetwork struct {
	gateways []netip.Addr
	subnets  []netip.Prefix
}

// isOutside reports whether a connection came through a published port. Clients
// beyond the container's networks count only if the published host is one for them
// too. Otherwise they are better off with the address that they reached, as in Kubernetes.
func (c containerNetwork) isOutside(local, remote netip.Addr, servesOtherMachines bool) bool {
	switch {
	case remote.IsLoopback():
		return false
	case slices.Contains(c.gateways, remote), remote == local: // rootless engines forward from within
		return true
	case slices.ContainsFunc(c.subnets, func(subnet netip.Prefix) bool { return subnet.Contains(remote) }):
		return false
	}
	// How the host appears from the virtual machines of Docker Desktop and Podman.
	return servesOtherMachines || slices.Contains([]string{"192.168.65.1", "192.168.127.1"}, remote.String())
}

// readContainerNetwork finds no gateway on systems other than Linux, which have no such containers.
func readContainerNetwork() (c containerNetwork) {
	routes4, _ := os.ReadFile("/proc/net/route")
	routes6, _ := os.ReadFile("/proc/net/ipv6_route")
	c.gateways = append(parseGateways(string(routes4), 2), parseGateways(string(routes6), 4)...)
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if subnet, err := netip.ParsePrefix(address.String()); err == nil {
			c.subnets = append(c.subnets, subnet)
		}
	}
	return c
}

// parseGateways reads one column of hexadecimal addresses from a table of routes.
func parseGateways(table string, column int) (gateways []netip.Addr) {
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) <= column {
			continue
		}
		raw, err := hex.DecodeString(fields[column])
		if len(raw) == net.IPv4len { // printed as a number of this machine
			binary.NativeEndian.PutUint32(raw, binary.BigEndian.Uint32(raw))
		}
		if gateway, ok := netip.AddrFromSlice(raw); err == nil && ok && !gateway.IsUnspecified() {
			gateways = append(gateways, gateway)
		}
	}
	return gateways
}
