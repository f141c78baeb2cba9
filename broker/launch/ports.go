package launch

import (
	"io"
	"net"
	"net/netip"
	"strconv"

	"github.com/klamm-io/klamm/protocol/network"
)

// ports gives each run of a member the ports of its first. Only the goroutine that
// starts or closes the member uses it.
type ports struct {
	network network.Network
	// chosen has the port that each listener without a fixed one was last given.
	chosen map[string]string
	// isFixed says that the first start has succeeded. Until then, a node may
	// give a port back and ask for another.
	isFixed bool
	holds   []io.Closer
}

func (p *ports) listen(listener, address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if port != "0" {
		return p.network.Listen(address)
	}
	if p.isFixed {
		return p.network.Listen(net.JoinHostPort(host, p.chosen[listener]))
	}
	socket, err := p.network.Listen(net.JoinHostPort(host, p.hold(host)))
	if err == nil {
		_, p.chosen[listener], _ = net.SplitHostPort(socket.Addr().String())
	}
	return socket, err
}

// hold returns a free port that nobody else is given while the member is stopped,
// or "0" if that cannot be arranged.
func (p *ports) hold(host string) (port string) {
	_, isTCP := p.network.(network.TCP)
	if ip, err := netip.ParseAddr(host); isTCP && err == nil && ip.IsLoopback() {
		if hold, number, err := holdPort(ip); err == nil {
			p.holds = append(p.holds, hold)
			return strconv.Itoa(number)
		}
	}
	return "0"
}

func (p *ports) release() {
	for _, hold := range p.holds {
		hold.Close()
	}
}
