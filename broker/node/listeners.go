package node

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"

	"github.com/klamm-io/klamm/broker/advertise"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
)

// listener is a configured listener and the sockets behind it.
type listener struct {
	config.Listener // with the port that was really bound
	isController    bool
	listen          func(address string) (net.Listener, error)
	sockets         []net.Listener
}

type listeners []*listener

// bindListeners opens the sockets, and so learns the addresses to advertise. It accepts nobody yet.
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
	n.addresses = advertise.New(advertise.Options{
		Settings: n.Settings, Bound: n.listeners.forClients(), InProcess: n.isInProcess(), Logger: n.Logger,
	})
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
		return fmt.Errorf("cannot listen on %s: the port is taken; stop the program that has it, or %s",
			l.Address(), remedy)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot listen on %s: this user may not use that port; %s", l.Address(), remedy)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot listen on %s: %w; check that the address is this machine's, or %s",
		l.Address(), err, remedy)
}

// forClients returns all but the controller's, with the ports that were bound.
func (all listeners) forClients() (bound []config.Listener) {
	for _, l := range all {
		if !l.isController {
			bound = append(bound, l.Listener)
		}
	}
	return bound
}

// controllerSocket returns where other nodes reach this controller, or nil if it is none.
func (all listeners) controllerSocket(settings *config.Values) net.Listener {
	configured, ok := settings.ControllerListener()
	for _, l := range all {
		if ok && l.Name == configured.Name {
			return l.sockets[0]
		}
	}
	return nil
}
