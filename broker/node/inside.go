package node

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol/network"
)

// InsideAddress is where a client that uses DialInside begins.
const InsideAddress = "inside.invalid:9092"

// maxInsideConnections bounds those of one broker.
const maxInsideConnections = 512

var errNoBroker = errors.New("no broker is running in this process")

// DialInside connects a Kafka client in this process, whose nodes are given, to any
// broker of the cluster. The client needs neither TLS nor a login.
//
// A broker of this process is reached through memory, where no ACL, quota or fault
// rule applies. Any other is reached as a node would, on its inter-broker listener.
func DialInside(ctx context.Context, nodes []*Node, address string) (net.Conn, error) {
	brokers := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !n.isBroker })
	if len(brokers) == 0 {
		return nil, errNoBroker
	}
	for _, n := range brokers {
		if address == InsideAddress || address == n.interBrokerAddress() {
			return n.inside.dial(ctx, n)
		}
	}
	n := brokers[0]
	return n.security.listeners[n.Settings.InterBrokerListener()].Dial(ctx, n.Network.Dial, address)
}

func (n *Node) interBrokerAddress() string {
	if broker := n.image().Broker(n.id); broker != nil {
		if endpoint, ok := broker.Endpoint(n.Settings.InterBrokerListener()); ok {
			return net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port)))
		}
	}
	return ""
}

// inside is a broker's second server, on a network in memory that only
// DialInside can reach. It starts with its first connection.
type inside struct {
	mu       sync.Mutex
	network  network.Network
	server   *server.Server
	isClosed bool
}

func (in *inside) dial(ctx context.Context, n *Node) (net.Conn, error) {
	if err := in.start(n); err != nil {
		return nil, err
	}
	return in.network.Dial(ctx, InsideAddress)
}

func (in *inside) start(n *Node) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.isClosed {
		return errNoBroker
	}
	if in.server != nil {
		return nil
	}
	in.network = network.NewMemory().Host("inside")
	socket, err := in.network.Listen(InsideAddress)
	if err != nil {
		return err
	}
	// It goes by the name of the inter-broker listener, so that clients are told
	// the addresses which this node can reach and log in to.
	name, backend := n.Settings.InterBrokerListener(), n.backend
	backend.IsInside, backend.Authorizer = true, nil
	backend.Security = map[string]*auth.Listener{name: {}}
	backend.SharesInterfaces = func(int32, string) bool { return false }
	in.server = server.New(server.Options{
		NewHandler: backend.NewHandler, Logger: n.Logger, BudgetBytes: n.budgetBytes(),
		Connections: server.ConnectionLimits{Total: maxInsideConnections, PerAddress: maxInsideConnections},
	})
	in.server.Serve(name, socket)
	return nil
}

func (in *inside) close() {
	in.mu.Lock()
	in.isClosed = true
	started := in.server
	in.mu.Unlock()
	if started != nil {
		started.Close()
	}
}
