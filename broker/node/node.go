// Package node wires one node together on a given file system and network: its
// storage, replicas, coordinators, control plane and listeners. A node that runs
// alone is a cluster of one, and takes the same path as any other.
//
// It is not offered to other programs.
package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/control"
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

// Node is a running broker, controller, or both.
type Node struct {
	Options
	Clock     *clock.Wall
	id        int32
	isBroker  bool
	listeners []*listener
	security  security
	settings  dynamicSettings
	view      atomic.Pointer[api.View]

	store        *storage.Store
	witness      *quorum.Witness
	replicas     *replica.Manager
	coordinators map[string]*internalTopic // by topic name
	widener      *widener
	backend      api.Backend
	server       *server.Server
	inside       inside
	meter        meter.Broker

	plane        *control.Plane
	planeStarted chan struct{}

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
		Options:      options,
		id:           options.Settings.NodeID(),
		isBroker:     options.Settings.HasRole("broker"),
		settings:     dynamicSettings{static: options.Settings},
		coordinators: map[string]*internalTopic{},
		planeStarted: make(chan struct{}),
	}
	n.view.Store(&api.View{Image: metadata.Empty(), Settings: options.Settings})
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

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
	if n.isBroker {
		n.startReplicas()
		n.buildBackend()
		n.startGroups()
		n.startTransactions()
		n.startWidener()
	}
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

func (n *Node) awaitReady(ctx context.Context) error {
	timeout := config.InitialRegistrationTimeout.Get(n.Settings)
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := n.plane.Ready(waiting)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		if n.plane.BrokerEpoch() >= 0 {
			// It has joined. Recovering its logs takes as long as it takes.
			n.Logger.Info("still opening logs and catching up with the cluster")
			return n.plane.Ready(ctx)
		}
		return fmt.Errorf("node %d could not join its cluster within %s: start the nodes in %s, or raise %s",
			n.id, timeout, config.QuorumVoters.Name(), config.InitialRegistrationTimeout.Name())
	}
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
func (n *Node) Failed() <-chan struct{} { return n.plane.Failed() }

// Err returns the reason for Failed.
func (n *Node) Err() error { return n.plane.Err() }

// HandOver moves the node's leaderships to other nodes, so that a Close after it
// fails no client's request. It gives up when they cannot take over in time.
func (n *Node) HandOver(ctx context.Context) {
	if !config.ControlledShutdownEnable.Get(n.Settings) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	if err := n.plane.HandOver(ctx); err != nil {
		n.Logger.Warn("stopping without handing leadership over", zap.Error(err))
	}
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
