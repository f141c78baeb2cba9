// Package advertise decides at which address a client is told to find a broker.
//
// Kafka tells every client the same one, from advertised.listeners, and so does Klamm where
// that setting names a host. A listener that is bound to every interface and advertises no
// host is another case. Kafka then gives the machine's name, which many clients cannot
// resolve. Klamm gives each client the address by which it came, or, if it came through a
// container's published port, the published one. Start at Addresses.For.
//
// It is not offered to other programs.
package advertise

import (
	"net"
	"os"
	"strconv"
	"sync"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Options describe one node.
type Options struct {
	Settings *config.Values
	// Bound holds the client listeners, with the ports that they were really given.
	Bound []config.Listener
	// InProcess says that the whole cluster runs in this process, on consecutive ports.
	InProcess bool
	Logger    *zap.Logger
}

// Addresses is safe for concurrent use.
type Addresses struct {
	options       Options
	isUnnamed     map[string]bool // by listener: neither setting names its host
	publishedHost string          // empty outside a container
	publishedPort int             // zero if it is not known
	container     func() containerNetwork
	explainOnce   sync.Once
}

// New does not look at the machine's networks until a client makes that necessary.
func New(options Options) *Addresses {
	a := &Addresses{options: options, isUnnamed: map[string]bool{}, container: sync.OnceValue(readContainerNetwork)}
	a.publishedHost, a.publishedPort = options.Settings.Published()
	for _, l := range options.Bound {
		a.isUnnamed[l.Name] = network.IsWildcard(a.advertised(l).Host)
	}
	return a
}

// advertised applies advertised.listeners. The host is a wildcard if neither setting names one.
func (a *Addresses) advertised(bound config.Listener) config.Listener {
	for _, advertised := range a.options.Settings.AdvertisedListeners() {
		if advertised.Name == bound.Name {
			if advertised.Port == 0 {
				advertised.Port = bound.Port
			}
			return advertised
		}
	}
	return bound
}

// Endpoints returns what the node registers, and so what other brokers say of it.
func (a *Addresses) Endpoints() (endpoints []metadata.Endpoint) {
	for _, l := range a.options.Bound {
		address := a.advertised(l)
		if network.IsWildcard(address.Host) {
			address.Host = a.ownHost()
		}
		endpoints = append(endpoints, metadata.Endpoint{
			Listener: l.Name, Host: address.Host, Port: int32(address.Port),
		})
	}
	return endpoints
}

// ownHost is the best guess at a name by which other nodes reach this one.
func (a *Addresses) ownHost() string {
	if a.options.InProcess {
		return "localhost"
	}
	asVoter := a.options.Settings.Voters()[a.options.Settings.NodeID()]
	if host, _, err := net.SplitHostPort(asVoter); err == nil && !network.IsWildcard(host) {
		return host
	}
	if host, err := os.Hostname(); err == nil {
		return host
	}
	return "localhost"
}

// Local returns where a program on this machine reaches each client listener.
func (a *Addresses) Local() (addresses []string) {
	for _, l := range a.options.Bound {
		if network.IsWildcard(l.Host) {
			l.Host = "localhost"
		}
		addresses = append(addresses, l.Address())
	}
	return addresses
}

// SharesInterfaces reports whether a broker's listener is bound to every address of this
// machine with none advertised. For then takes the place of its registered endpoint.
func (a *Addresses) SharesInterfaces(brokerID int32, listener string) bool {
	return (brokerID == a.options.Settings.NodeID() || a.options.InProcess) && a.isUnnamed[listener]
}

// For returns where one client reaches a broker of this machine that listens on port.
func (a *Addresses) For(client server.Peer, brokerID, port int32) (string, int32) {
	if !a.cameThroughPublishedPort(client) {
		reached, _, _ := net.SplitHostPort(client.Local.String())
		return reached, port
	}
	if a.publishedPort == 0 {
		// A Kafka request does not say which port its client dialled.
		a.explainOnce.Do(func() {
			a.options.Logger.Info("clients of the published port are sent to this address; "+
				"if that is not where it is published, set KAFKA_PUBLISHED_ADDRESS",
				zap.String("address", net.JoinHostPort(a.publishedHost, strconv.Itoa(int(port)))))
		})
	} else if client.Listener == a.options.Bound[0].Name {
		if port = int32(a.publishedPort); a.options.InProcess {
			port += brokerID - 1 // as their own ports, the published ones are consecutive
		}
	}
	return a.publishedHost, port
}

func (a *Addresses) cameThroughPublishedPort(client server.Peer) bool {
	return a.publishedHost != "" &&
		a.container().isOutside(ipOf(client.Local), ipOf(client.Remote), !network.IsLoopback(a.publishedHost))
}
