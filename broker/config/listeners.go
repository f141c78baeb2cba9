package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const plaintext = "PLAINTEXT"

var securityProtocols = []string{plaintext, "SSL", "SASL_PLAINTEXT", "SASL_SSL"}

// Listener is a named address.
type Listener struct {
	Name     string // in upper case
	Host     string // without brackets; empty for every interface
	Port     int
	Protocol string
}

// Address returns HOST:PORT.
func (l Listener) Address() string { return net.JoinHostPort(l.Host, strconv.Itoa(l.Port)) }

// Listeners returns the addresses to listen on, controller listeners included.
func (v *Values) Listeners() []Listener { return slices.Clone(v.listeners) }

// AdvertisedListeners returns only those that the user set.
func (v *Values) AdvertisedListeners() []Listener { return slices.Clone(v.advertised) }

// InterBrokerListener names the listener on which brokers reach each other. It
// is empty on a node that is no broker.
func (v *Values) InterBrokerListener() string { return v.interBroker }

// IsControllerListener reports whether a listener carries controller traffic.
func (v *Values) IsControllerListener(name string) bool {
	return slices.ContainsFunc(controllerListenerNames.Get(v),
		func(n string) bool { return strings.EqualFold(n, name) })
}

// ControllerListener returns the listener on which other nodes reach this controller.
func (v *Values) ControllerListener() (Listener, bool) {
	for _, name := range controllerListenerNames.Get(v) {
		if l, ok := findListener(v.listeners, name); ok {
			return l, true
		}
	}
	return Listener{}, false
}

// Published returns the host for clients that come through a container's published
// port, or "" if there is none. The port is zero if it is the listener's own.
func (v *Values) Published() (host string, port int) {
	host, port, _ = parsePublished(publishedAddress.Get(v))
	return host, port
}

func parsePublished(address string) (host string, port int, ok bool) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address += ":0"
	}
	host, port, err := parseAddress(address)
	// A number alone is surely meant as a port, and no client could dial it.
	isHost := strings.Trim(host, "0123456789") != "" && !net.ParseIP(host).IsUnspecified()
	return host, port, err == nil && (isHost || address == ":0")
}

func findListener(listeners []Listener, name string) (Listener, bool) {
	i := slices.IndexFunc(listeners, func(l Listener) bool { return strings.EqualFold(l.Name, name) })
	if i < 0 {
		return Listener{}, false
	}
	return listeners[i], true
}

func (v *Values) resolveListeners() error {
	protocols, err := parseProtocolMap(listenerProtocols.Get(v))
	if err != nil {
		return v.fault(listenerProtocols, "%w", err)
	}
	if v.listeners, err = parseListeners(Listeners.Get(v)); err != nil {
		return v.fault(Listeners, "%w", err)
	}
	for i := range v.listeners {
		l := &v.listeners[i]
		if l.Protocol, err = v.protocolOf(l.Name, protocols); err != nil {
			return err
		}
		if slices.ContainsFunc(v.listeners[:i], l.collidesWith) {
			return v.fault(Listeners, "uses port %d twice", l.Port)
		}
	}
	// A broker dials the controllers with the protocol of a listener that it need not have.
	v.toControllers = Listener{Name: "CONTROLLER", Protocol: plaintext}
	if names := controllerListenerNames.Get(v); len(names) > 0 {
		v.toControllers.Name = strings.ToUpper(names[0])
		if v.toControllers.Protocol, err = v.protocolOf(v.toControllers.Name, protocols); err != nil {
			return err
		}
	}
	return errors.Join(v.checkControllerIsMapped(protocols), v.resolveAdvertised(), v.resolveInterBroker())
}

func (l Listener) collidesWith(other Listener) bool {
	return l.Port != 0 && l.Port == other.Port && (l.Host == other.Host || l.Host == "" || other.Host == "")
}

func (v *Values) protocolOf(name string, protocols map[string]string) (string, error) {
	protocol, mapped := protocols[name]
	switch {
	case mapped:
		return protocol, nil
	case v.IsControllerListener(name):
		return plaintext, nil
	}
	return "", v.fault(Listeners, "has a listener %s with no security protocol; add %[1]s:PLAINTEXT to %s",
		name, listenerProtocols.Name())
}

func (v *Values) resolveAdvertised() (err error) {
	if v.advertised, err = parseListeners(AdvertisedListeners.Get(v)); err != nil {
		return v.fault(AdvertisedListeners, "%w", err)
	}
	for i, l := range v.advertised {
		bound, ok := findListener(v.listeners, l.Name)
		if !ok && !v.IsControllerListener(l.Name) {
			return v.fault(AdvertisedListeners, "names %s, which is not in %s", l.Name, v.cite(Listeners.Name()))
		}
		if ip, err := netip.ParseAddr(l.Host); err == nil && ip.IsUnspecified() {
			return v.fault(AdvertisedListeners,
				"has the host %s, which no client can connect to; give a name or address of this machine", l.Host)
		}
		v.advertised[i].Protocol = bound.Protocol
	}
	return nil
}

func (v *Values) resolveInterBroker() error {
	forClients := slices.DeleteFunc(v.Listeners(), func(l Listener) bool { return v.IsControllerListener(l.Name) })
	if !v.HasRole("broker") {
		if len(forClients) > 0 {
			return v.fault(Listeners, "has the listener %s, but a node that is only a controller serves no clients",
				forClients[0].Name)
		}
		return nil
	}
	if len(forClients) == 0 {
		return v.fault(Listeners,
			"has only controller listeners; add one for clients, such as PLAINTEXT://localhost:9092")
	}
	name := interBrokerListenerName.Get(v)
	chosen, ok := findListener(forClients, name)
	if name != "" && !ok {
		return v.fault(interBrokerListenerName, "must name a listener in %s that is not a controller's",
			v.cite(Listeners.Name()))
	}
	if name == "" {
		if chosen, ok = findListener(forClients, interBrokerProtocol.Get(v)); !ok {
			chosen = forClients[0]
		}
		if v.IsSet(interBrokerProtocol.Name()) && interBrokerProtocol.Get(v) != plaintext &&
			chosen.Protocol != interBrokerProtocol.Get(v) {
			return v.fault(interBrokerProtocol, "matches no listener in %s", v.cite(Listeners.Name()))
		}
	}
	v.interBroker = chosen.Name
	return nil
}

func parseProtocolMap(text string) (map[string]string, error) {
	protocols := map[string]string{}
	for _, item := range splitList(strings.ToUpper(text)) {
		if item == "" {
			continue
		}
		name, protocol, _ := strings.Cut(item, ":")
		name, protocol = strings.TrimSpace(name), strings.TrimSpace(protocol)
		if !isListenerName(name) || !slices.Contains(securityProtocols, protocol) {
			return nil, fmt.Errorf("has %q, which is not NAME:PROTOCOL with one of %s",
				item, strings.Join(securityProtocols, ", "))
		}
		if earlier, ok := protocols[name]; ok && earlier != protocol {
			return nil, fmt.Errorf("gives %s two protocols", name)
		}
		protocols[name] = protocol
	}
	// A listener named for a protocol is never quietly opened without it.
	for _, protocol := range securityProtocols {
		if protocols[protocol] == "" {
			protocols[protocol] = protocol
		}
	}
	return protocols, nil
}

func parseListeners(items []string) ([]Listener, error) {
	listeners := make([]Listener, 0, len(items))
	for _, item := range items {
		name, address, _ := strings.Cut(item, "://")
		host, port, err := parseAddress(address)
		if err != nil || !isListenerName(name) {
			return nil, fmt.Errorf("has %q, which is not NAME://HOST:PORT with a port up to 65535%s",
				item, slipHint(item))
		}
		if _, taken := findListener(listeners, name); taken {
			return nil, fmt.Errorf("uses the name %s twice", name)
		}
		listeners = append(listeners, Listener{Name: strings.ToUpper(name), Host: host, Port: port})
	}
	return listeners, nil
}

func parseAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	if !madeOf(host, "-_.:%") {
		return "", 0, errors.New("invalid host")
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	return host, int(number), err
}

func isListenerName(name string) bool { return name != "" && madeOf(name, "-_.") }

// madeOf reports whether text has only ASCII letters, digits and the given punctuation.
func madeOf(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		isAlphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !isAlphanumeric && !strings.ContainsRune(punctuation, r)
	})
}
