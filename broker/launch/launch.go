// Package launch turns what a user asks for, on the command line or in Go, into
// running nodes: one, or a whole cluster in this process.
//
// It is not offered to other programs.
package launch

import (
	"context"
	"errors"
	"sync"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol/network"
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
	Logger  *zap.Logger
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
	nodes    []*node.Node
	topics   []node.Topic
	faults   *fault.Set // nil when they are off
	dataDirs []string
	client   ClientSecurity
	scratch  *scratchDir // nil unless ephemeral

	failed   chan error
	closing  chan struct{}
	watchers sync.WaitGroup
	close    func() error
}

// Start returns once every node serves clients and shows the declared topics.
// ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{failed: make(chan error, 1), closing: make(chan struct{})}
	c.close = sync.OnceValue(c.stop)
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	for _, n := range c.nodes {
		c.watchers.Go(func() { c.watch(n) })
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	if options.FS == nil {
		options.FS = vfs.OS()
	}
	if options.Network == nil {
		options.Network = network.TCP{}
	}
	p, err := newPlan(options)
	if err != nil {
		return err
	}
	if options.Ephemeral {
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
	c.client = p.client
	nodeOptions, err := p.nodes()
	if err != nil {
		return err
	}
	c.topics = options.Topics
	if on := options.Faults; on != nil && *on || on == nil && node.IsLoopbackOnly(nodeOptions[0].Settings, len(nodeOptions) > 1) {
		c.faults = new(fault.Set)
	}
	if err := c.startNodes(ctx, nodeOptions); err != nil {
		return err
	}
	if err := c.declare(ctx, options.Topics); err != nil || options.Prepare == nil {
		return err
	}
	return options.Prepare(ctx, c)
}

// startNodes starts all at once, since none is ready without the others.
func (c *Cluster) startNodes(ctx context.Context, options []node.Options) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	started := make([]*node.Node, len(options))
	var starting sync.WaitGroup
	for i := range options {
		starting.Go(func() {
			var err error
			if started[i], err = node.Start(ctx, options[i]); err != nil {
				cancel(err)
			}
		})
	}
	starting.Wait()
	for _, n := range started {
		if n != nil {
			c.nodes = append(c.nodes, n)
		}
	}
	return context.Cause(ctx)
}

func (c *Cluster) declare(ctx context.Context, topics []node.Topic) error {
	for _, topic := range topics {
		if err := c.nodes[0].DeclareTopic(ctx, topic); err != nil {
			return err
		}
	}
	if len(c.nodes) == 1 {
		return nil
	}
	for _, n := range c.nodes {
		if err := n.CatchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) watch(n *node.Node) {
	select {
	case <-n.Failed():
		select {
		case c.failed <- n.Err():
		default:
		}
	case <-c.closing:
	}
}

// Addresses returns each broker's first client listener, in order of node id.
func (c *Cluster) Addresses() (addresses []string) {
	for _, n := range c.nodes {
		if own := n.Addresses(); len(own) > 0 {
			addresses = append(addresses, own[0])
		}
	}
	return addresses
}

// Nodes returns the nodes that run now. Any may be stopped and replaced, so do
// not keep them.
func (c *Cluster) Nodes() []*node.Node { return c.nodes }

// Faults returns the cluster's faults, or nil if they are off.
func (c *Cluster) Faults() *fault.Set { return c.faults }

// DataDirs returns where the data is kept; nil if it is not.
func (c *Cluster) DataDirs() []string { return c.dataDirs }

// ClientSecurity returns what clients need to connect to Addresses.
func (c *Cluster) ClientSecurity() ClientSecurity { return c.client }

// Failed delivers the reason when a node can no longer run.
func (c *Cluster) Failed() <-chan error { return c.failed }

// HandOver moves leadership to nodes in other processes, if there are any.
func (c *Cluster) HandOver(ctx context.Context) {
	if len(c.nodes) == 1 {
		c.nodes[0].HandOver(ctx)
	}
}

// Close stops every node. It may be called more than once.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) stop() error {
	close(c.closing)
	c.watchers.Wait()
	for _, n := range c.nodes {
		n.WindDown()
	}
	errs := make([]error, len(c.nodes))
	var stopping sync.WaitGroup
	for i, n := range c.nodes {
		stopping.Go(func() { errs[i] = n.Close() })
	}
	stopping.Wait()
	if c.scratch != nil {
		errs = append(errs, c.scratch.remove())
	}
	return errors.Join(errs...)
}
