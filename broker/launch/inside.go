package launch

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol/network"
)

// InsideAddress is where a client that uses DialInside begins.
const InsideAddress = "inside.invalid:9092"

// maxInsideConnections bounds those of one broker.
const maxInsideConnections = 512

var errNoBroker = errors.New("no broker is running in this process")

// DialInside connects a Kafka client in this process, such as the console's, to any
// broker of the cluster. The client needs neither TLS nor a login.
//
// A broker of this process is reached through memory, where no ACL, quota or fault
// rule applies. Any other is reached as a node would, on its inter-broker listener.
func (c *Cluster) DialInside(ctx context.Context, address string) (net.Conn, error) {
	var first *incarnation
	for _, m := range c.members {
		run := m.running.Load()
		if run == nil || !run.IsBroker() {
			continue
		}
		if address == InsideAddress || address == interBrokerAddress(run.Node, run.ID()) {
			return run.inside.dial(ctx, run.Node)
		}
		if first == nil {
			first = run
		}
	}
	if first == nil {
		return nil, errNoBroker
	}
	return first.Backend().Security[first.Settings.InterBrokerListener()].Dial(ctx, first.Network.Dial, address)
}

func interBrokerAddress(n *node.Node, id int32) string {
	if broker := n.Image().Broker(id); broker != nil {
		if endpoint, ok := broker.Endpoint(n.Settings.InterBrokerListener()); ok {
			return net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port)))
		}
	}
	return ""
}

// insideServer is a broker's second server, on a network in memory that only
// DialInside can reach. It starts with its first connection.
type insideServer struct {
	mu       sync.Mutex // guards all below; network and server are set once
	network  network.Network
	server   *server.Server
	isClosed bool
}

func (in *insideServer) dial(ctx context.Context, n *node.Node) (net.Conn, error) {
	if err := in.start(n); err != nil {
		return nil, err
	}
	return in.network.Dial(ctx, InsideAddress)
}

func (in *insideServer) start(n *node.Node) error {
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
	name, backend := n.Settings.InterBrokerListener(), *n.Backend()
	backend.BypassesACLs = backend.Authorizer != nil
	backend.IsInside, backend.Authorizer = true, nil
	backend.Security = map[string]*auth.Listener{name: {}}
	backend.SharesInterfaces = func(int32, string) bool { return false }
	in.server = server.New(server.Options{
		NewHandler: backend.NewHandler, Logger: n.Logger, BudgetBytes: n.RequestBudgetBytes(),
		Connections: server.FixedLimit(maxInsideConnections),
	})
	in.server.Serve(name, socket)
	return nil
}

func (in *insideServer) close() {
	in.mu.Lock()
	in.isClosed = true
	started := in.server
	in.mu.Unlock()
	if started != nil {
		started.Close()
	}
}
