// Package node wires one node together on a given file system and network: its
// storage, replicas, coordinators, control plane and listeners. It is what Kafka's
// BrokerServer and ControllerServer are together. A node that runs alone is a cluster
// of one, and takes the same path as any other.
//
// Node.start is the whole start-up, and Node.subscribers is the way that each change of
// metadata takes through the node. The other files turn settings into each part's options.
//
// It is not offered to other programs.
package node

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/advertise"
	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

// handOverTimeout bounds how long a stopping node waits for others to take over.
const handOverTimeout = 10 * time.Second

// Options say what a node runs on.
type Options struct {
	Settings *config.Values
	FS       vfs.FS
	Network  network.Network
	// ControllerNetwork carries controller traffic. Nil means Network.
	ControllerNetwork network.Network
	Logger            *zap.Logger
	// ClockSkew says how far the node's time of day is ahead of the system's. Nil means not at all.
	ClockSkew func() time.Duration
	// NodesInProcess is the size of a cluster that runs wholly in this process,
	// and so shares its addresses and file descriptors. Zero means just this node.
	NodesInProcess int
	// Users may log in on every SASL listener, with any mechanism.
	Users []auth.User
	// OutsideKeys, if not nil, knows further SCRAM users.
	OutsideKeys auth.KeySource
	// NodeUser is a super user that the nodes of one process share.
	NodeUser auth.User
	// Prepared, if not nil, holds clients back from topics until it is closed.
	Prepared <-chan struct{}

	// Faults are the failures that clients meet on demand. Nil means none, ever.
	Faults *fault.Set
	// Listen opens a socket of the named listener, and DialPeer a connection to
	// another broker. Nil means straight on Network.
	Listen   func(listener, address string) (net.Listener, error)
	DialPeer func(ctx context.Context, brokerID int32, address string) (net.Conn, error)
}

func (o *Options) isInProcess() bool { return o.NodesInProcess > 0 }

// Topic is a topic that a user declares.
type Topic = admin.Topic

// Node is a running broker, controller, or both. Its parts are set during the start, and
// never replaced.
type Node struct {
	Options
	Clock    *clock.Wall
	id       int32
	isBroker bool
	limits   limits

	security  *auth.Security
	listeners listeners
	addresses *advertise.Addresses
	store     *storage.Store
	witness   *quorum.Witness
	metadata  metadataCache
	plane     planeHandle

	// The rest is zero unless the node is a broker.
	replicas       *replica.Manager
	internalTopics *internaltopics.Manager
	backend        api.Backend
	server         *server.Server
	meter          meter.Broker

	// cleanups undo the start, and run in reverse order.
	cleanups   []func() error
	closeOnce  sync.Once
	closeErr   error
	hasCrashed atomic.Bool
}

// Start returns once the node has joined its cluster and serves clients. ctx
// bounds only the start.
func Start(ctx context.Context, options Options) (*Node, error) {
	n, err := startOnce(ctx, options)
	if errors.Is(err, quorum.ErrStartAgain) {
		return startOnce(ctx, options)
	}
	return n, err
}

func startOnce(ctx context.Context, options Options) (*Node, error) {
	if options.ControllerNetwork == nil {
		options.ControllerNetwork = options.Network
	}
	n := &Node{
		Options:  options,
		id:       options.Settings.NodeID(),
		isBroker: options.Settings.HasRole("broker"),
		limits:   limits{nodesInProcess: max(options.NodesInProcess, 1)},
		plane:    planeHandle{started: make(chan struct{})},
	}
	n.metadata.init(options.Settings)
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// start goes from what can fail without a trace to what clients can see. Close takes the
// same steps backwards, also after a start that failed half way.
func (n *Node) start(ctx context.Context) error {
	keeper := newTimekeeper(n.Options)
	n.Clock = keeper.wall
	if err := n.loadSecurity(); err != nil {
		return err
	}
	// Ports come before the disk: a taken one is the commonest failure, and leaves no files.
	if err := n.bindListeners(); err != nil {
		return err
	}
	if err := n.discoverVoters(ctx); err != nil {
		return err
	}
	if err := n.openStore(); err != nil {
		return err
	}
	// A broker's parts start empty. The metadata will give them their partitions.
	if n.isBroker {
		n.startReplicas()
		n.buildBackend()
		n.startCoordinators()
	}
	// Metadata flows from here on. The node registers, opens its logs and is unfenced.
	if err := n.startControlPlane(); err != nil {
		return err
	}
	if err := n.awaitReady(ctx); err != nil {
		return err
	}
	n.onClose(keeper.start())
	if n.isBroker {
		n.serve()
	}
	return nil
}

// subscribers lists who is told of each change of metadata, as Kafka's metadata publishers
// are. They are called in this order, on one goroutine, and the order matters:
//
//  1. The replicas become leaders and followers, since all else reads and writes through them.
//  2. The coordinators and share partitions follow that leadership.
//  3. Only then do the handlers see the image, so that no reply names this broker a leader
//     before it can act as one.
//  4. Last come those who act on what the handlers see.
func (n *Node) subscribers() []func(metadata.Change) {
	retuneStore := func(change metadata.Change) { n.tuneStore(n.metadata.settingsAt(change.New)) }
	if !n.isBroker {
		return []func(metadata.Change){retuneStore, n.metadata.publish}
	}
	return []func(metadata.Change){
		retuneStore, // so that no new replica goes to a cordoned directory
		n.replicas.Apply,
		n.internalTopics.Apply,
		n.backend.Shares.ImageChanged,
		func(change metadata.Change) { n.meter.CountChange(n.id, change) },
		n.metadata.publish,
		n.internalTopics.Published,
		n.reportCordon,
	}
}

func (n *Node) loadSecurity() (err error) {
	n.security, err = auth.Load(auth.Options{
		Settings: n.Settings, Users: n.Users, NodeUser: n.NodeUser, InProcess: n.isInProcess(),
		OutsideKeys: n.OutsideKeys, Clock: n.Clock, Logger: n.Logger,
	})
	return err
}

// onClose registers the undoing of a step of the start.
func (n *Node) onClose(cleanup func()) {
	n.cleanups = append(n.cleanups, func() error {
		cleanup()
		return nil
	})
}

// Failed is closed when the node can no longer take part in its cluster. Err
// then says why, and the node should be closed.
func (n *Node) Failed() <-chan struct{} { return n.ControlPlane().Failed() }

// Err returns the reason for Failed.
func (n *Node) Err() error { return n.ControlPlane().Err() }

// HandOver moves the node's leaderships to other nodes, so that a Close after it
// fails no client's request. It gives up when they cannot take over in time.
func (n *Node) HandOver(ctx context.Context) {
	if !config.ControlledShutdownEnable.Get(n.Settings) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	if err := n.ControlPlane().HandOver(ctx); err != nil {
		n.Logger.Warn("stopping without handing leadership over", zap.Error(err))
	}
}

// WindDown is for a cluster that closes as a whole. Once every node has been
// told, none replaces those that close before it.
func (n *Node) WindDown() { n.ControlPlane().WindDown() }

// Crash stops the node as kill -9 would: nobody is told, and its logs are neither
// flushed nor marked as cleanly closed.
func (n *Node) Crash() error {
	n.hasCrashed.Store(true)
	return n.Close()
}

// Close stops the node and syncs its data. It may be called more than once.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		for i := len(n.cleanups) - 1; i >= 0; i-- {
			n.closeErr = errors.Join(n.closeErr, n.cleanups[i]())
		}
	})
	return n.closeErr
}
