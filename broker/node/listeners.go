package node

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica/metadata"
)

// listener is a configured listener and the sockets behind it.
type listener struct {
	config.Listener // with the port that was really bound
	isController    bool
	listen          func(address string) (net.Listener, error)
	sockets         []net.Listener
}

func (n *Node) bindListeners() error {
	n.onClose(func() {
		for _, l := range n.listeners {
			closeAll(l.sockets)
		}
	})
	for _, configured := range n.Settings.Listeners() {
		l := &listener{Listener: configured, isController: n.Settings.IsControllerListener(configured.Name)}
		on := n.Network
		if l.isController {
			on = n.ControllerNetwork
		}
		l.listen = on.Listen
		if n.Listen != nil && on == n.Network {
			l.listen = func(address string) (net.Listener, error) { return n.Listen(l.Name, address) }
		}
		if err := l.bind(on); err != nil {
			return explainListenError(configured, err)
		}
		n.listeners = append(n.listeners, l)
	}
	return nil
}

// freePortAttempts bounds the search for a port that is free on both loopbacks.
const freePortAttempts = 8

// bind gives "localhost" both loopback addresses, because clients disagree on
// which of them the name means. Other nodes try both, so a controller needs one.
func (l *listener) bind(on network.Network) (err error) {
	if _, isTCP := on.(network.TCP); !isTCP || l.Host != "localhost" || l.isController {
		return l.add(l.Host)
	}
	wanted := l.Port
	for range freePortAttempts {
		if err = l.add("127.0.0.1"); err != nil {
			return err
		}
		if err = l.add("::1"); !isAddressInUse(err) {
			return nil // a machine without IPv6 is no failure
		}
		closeAll(l.sockets)
		if l.sockets, l.Port = nil, wanted; wanted != 0 {
			break
		}
	}
	return err
}

func (l *listener) add(host string) error {
	socket, err := l.listen(net.JoinHostPort(host, strconv.Itoa(l.Port)))
	if err != nil {
		return err
	}
	l.sockets = append(l.sockets, socket)
	_, port, err := net.SplitHostPort(socket.Addr().String())
	if err == nil {
		l.Port, err = strconv.Atoi(port)
	}
	return err
}

func closeAll(sockets []net.Listener) {
	for _, socket := range sockets {
		socket.Close()
	}
}

func explainListenError(l config.Listener, err error) error {
	const remedy = "choose another with --listen or the listeners setting"
	if isAddressInUse(err) {
		return fmt.Errorf("cannot listen on %s: the port is taken; stop the program that has it, or %s", l.Address(), remedy)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot listen on %s: this user may not use that port; %s", l.Address(), remedy)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot listen on %s: %w; check that the address is this machine's, or %s", l.Address(), err, remedy)
}

func isWildcard(host string) bool {
	return host == "" || net.ParseIP(host).IsUnspecified()
}

// advertised returns the address that clients are told for a listener. Its host
// is a wildcard if neither setting names one.
func (n *Node) advertised(l *listener) config.Listener {
	for _, advertised := range n.Settings.AdvertisedListeners() {
		if advertised.Name == l.Name {
			if advertised.Port == 0 {
				advertised.Port = l.Port
			}
			return advertised
		}
	}
	return l.Listener
}

// endpoints returns what the node registers, and so what other brokers say of it.
func (n *Node) endpoints() (endpoints []metadata.Endpoint) {
	for _, l := range n.listeners {
		if l.isController {
			continue
		}
		address := n.advertised(l)
		if isWildcard(address.Host) {
			address.Host = n.ownHost()
		}
		endpoints = append(endpoints, metadata.Endpoint{Listener: l.Name, Host: address.Host, Port: int32(address.Port)})
	}
	return endpoints
}

// ownHost is the best guess at a name by which other nodes reach this one.
func (n *Node) ownHost() string {
	if n.NodesInProcess > 0 {
		return "localhost"
	}
	if host, _, err := net.SplitHostPort(n.Settings.Voters()[n.id]); err == nil && !isWildcard(host) {
		return host
	}
	if host, err := os.Hostname(); err == nil {
		return host
	}
	return "localhost"
}

// sharesInterfaces implements api.Backend.SharesInterfaces.
func (n *Node) sharesInterfaces() func(brokerID int32, listener string) bool {
	unnamed := map[string]bool{}
	for _, l := range n.listeners {
		unnamed[l.Name] = isWildcard(n.advertised(l).Host)
	}
	return func(brokerID int32, listener string) bool {
		return (brokerID == n.id || n.NodesInProcess > 0) && unnamed[listener]
	}
}

// Addresses returns where a program on this machine reaches each client listener.
func (n *Node) Addresses() (addresses []string) {
	for _, l := range n.listeners {
		if local := l.Listener; !l.isController {
			if isWildcard(local.Host) {
				local.Host = "localhost"
			}
			addresses = append(addresses, local.Address())
		}
	}
	return addresses
}

// controllerListener returns the socket on which other nodes reach this
// controller, or nil if it has none.
func (n *Node) controllerListener() net.Listener {
	configured, ok := n.Settings.ControllerListener()
	for _, l := range n.listeners {
		if ok && l.Name == configured.Name {
			return l.sockets[0]
		}
	}
	return nil
}
