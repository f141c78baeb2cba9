// Package launch turns what a user asks for, on the command line or in Go, into
// running nodes: one, or a whole cluster in this process.
//
// Start makes a plan of each node's settings, starts a member for each, and creates the
// declared topics. The Cluster then stages failures on request (staging.go), and gives
// clients in this process a way in (DialInside).
//
// It is not offered to other programs.
package launch

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Options say what to run. Listen, DataDir and Ephemeral beat the Settings that
// they overlap.
type Options struct {
	Settings  []config.Entry
	Listen    string // HOST:PORT of the first client listener
	DataDir   string
	Ephemeral bool
	Brokers   int // nodes in this process; zero means one
	Topics    []node.Topic
	// Users turn SASL on for the client listeners, and AutoTLS turns TLS on, with
	// a certificate from an authority kept in the data directory.
	Users   []auth.User
	AutoTLS bool
	// AutoOAuth, if set, adds OAUTHBEARER to those listeners. It returns the settings under
	// which they take its tokens, and may keep files in dir.
	AutoOAuth func(dir string) (settings map[string]string, err error)
	// Logins are further users for the listeners that have SASL. They turn it on for none.
	Logins []auth.User
	// OutsideKeys, if not nil, knows further SCRAM users of a single node.
	OutsideKeys auth.KeySource
	Logger      *zap.Logger
	// LogTail, if Logger writes to one, is offered to tests.
	LogTail *logging.Tail
	// Prepare runs after the declared topics exist: at every start, and after Reset.
	Prepare func(context.Context, *Cluster) error
	// Faults turns failures on demand on or off. Nil means on if every listener
	// is on loopback.
	Faults *bool

	FS      vfs.FS          // nil means the operating system's
	Network network.Network // nil means TCP
}

// Cluster is the nodes that run in this process.
type Cluster struct {
	options      Options
	members      []*member // in order of id
	links        *links
	faults       *fault.Set // nil when they are off
	dataDirs     []string
	isDisposable bool
	client       ClientSecurity
	scratch      *scratchDir // nil unless ephemeral

	turn        wait.Turn // held by whoever starts or stops members
	isResetting atomic.Bool
	failed      chan error
	lifetime    context.Context
	close       func() error
}

// Start returns once every node serves clients and shows the declared topics.
// ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.FS == nil {
		options.FS = vfs.OS()
	}
	if options.Network == nil {
		options.Network = network.TCP{}
	}
	lifetime, end := context.WithCancel(context.Background())
	c := &Cluster{
		options: options, links: newLinks(), turn: wait.NewTurn(), failed: make(chan error, 1), lifetime: lifetime,
	}
	c.close = sync.OnceValue(func() error {
		end()
		return c.stop()
	})
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if err := c.planMembers(); err != nil {
		return err
	}
	prepared := make(chan struct{})
	if len(c.options.Topics) > 0 || c.options.Prepare != nil {
		for _, m := range c.members {
			m.options.Prepared = prepared
		}
	}
	if err := c.startMembers(ctx, c.members); err != nil {
		return err
	}
	for _, m := range c.members {
		m.ports.isFixed = true
		if own := m.running.Load().Addresses(); len(own) > 0 {
			m.address = own[0]
		}
	}
	for _, topic := range c.options.Topics {
		if err := c.DeclareTopic(ctx, topic); err != nil {
			return err
		}
	}
	if err := c.prepare(ctx); err != nil {
		return err
	}
	close(prepared)
	return nil
}

func (c *Cluster) planMembers() error {
	p, err := newPlan(c.options)
	if err != nil {
		return err
	}
	if c.options.Ephemeral {
		if c.scratch, err = newScratchDir(); err != nil {
			return err
		}
		p.useScratchDir(c.scratch.path)
	} else {
		c.dataDirs = p.dataDirs
	}
	if err := p.secure(); err != nil {
		return err
	}
	c.client, p.controllers = p.client, c.links.controllers
	nodes, err := p.nodes()
	if err != nil {
		return err
	}
	if on := c.options.Faults; on != nil && *on || on == nil && isLoopbackOnly(nodes[0]) {
		c.faults = api.NewFaultSet()
	}
	c.isDisposable = c.options.Faults != nil && *c.options.Faults || c.options.Ephemeral && !p.given.NamesControllers()
	for _, options := range nodes {
		c.addMember(options)
	}
	return nil
}

// isLoopbackOnly reports whether only this machine can reach the listeners that
// carry Kafka's protocol.
func isLoopbackOnly(n node.Options) bool {
	for _, l := range n.Settings.Listeners() {
		isInMemory := n.NodesInProcess > 0 && n.Settings.IsControllerListener(l.Name)
		if !isInMemory && !network.IsLoopback(l.Host) {
			return false
		}
	}
	return true
}

// prepare follows the creation of the declared topics.
func (c *Cluster) prepare(ctx context.Context) error {
	if err := c.catchUp(ctx); err != nil || c.options.Prepare == nil {
		return err
	}
	if err := c.options.Prepare(ctx, c); err != nil {
		return err
	}
	return c.catchUp(ctx)
}

// Addresses returns each broker's first client listener, in order of node id. A
// broker keeps its address while it is stopped.
func (c *Cluster) Addresses() (addresses []string) {
	for _, m := range c.members {
		if m.address != "" {
			addresses = append(addresses, m.address)
		}
	}
	return addresses
}

// Nodes returns the nodes that run now. Any may be stopped and replaced, so do
// not keep them.
func (c *Cluster) Nodes() (nodes []*node.Node) {
	for _, m := range c.members {
		if run := m.running.Load(); run != nil {
			nodes = append(nodes, run.Node)
		}
	}
	return nodes
}

// Faults returns the cluster's faults, or nil if they are off.
func (c *Cluster) Faults() *fault.Set { return c.faults }

// IsDisposable reports whether the user has said that the cluster's data does not matter:
// by asking for faults, or by keeping nothing in a cluster that is all in this process.
func (c *Cluster) IsDisposable() bool { return c.isDisposable }

// DataDirs returns where the data is kept; nil if it is not.
func (c *Cluster) DataDirs() []string { return c.dataDirs }

// ClientSecurity returns what clients need to connect to Addresses.
func (c *Cluster) ClientSecurity() ClientSecurity { return c.client }

// LogTail returns the end of the log, or nil if that is not kept.
func (c *Cluster) LogTail() *logging.Tail { return c.options.LogTail }

// Failed delivers the reason when a node can no longer run.
func (c *Cluster) Failed() <-chan error { return c.failed }

// HandOver moves leadership to nodes in other processes, if there are any.
func (c *Cluster) HandOver(ctx context.Context) {
	if nodes := c.Nodes(); len(c.members) == 1 && len(nodes) == 1 {
		nodes[0].HandOver(ctx)
	}
}

// Close stops every node. It may be called more than once.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) stop() error {
	c.turn.Take() // for good
	for _, n := range c.Nodes() {
		n.WindDown()
	}
	err := wait.InParallel(c.members, maxBrokers, func(m *member) error {
		defer m.ports.release()
		return m.stop((*incarnation).Close)
	})
	if c.scratch != nil {
		err = errors.Join(err, c.scratch.remove())
	}
	return err
}
