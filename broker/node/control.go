package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/control"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (n *Node) startControlPlane() (err error) {
	defer close(n.plane.started)
	dirs, subscribers := n.directories(), n.subscribers()
	directory, bindCluster, err := dirs.identify(n.store)
	if err != nil {
		return err
	}
	options := control.Options{
		NodeID:              n.id,
		IsBroker:            n.isBroker,
		IsController:        n.Settings.HasRole("controller"),
		Voters:              n.Settings.Voters(),
		IsDynamic:           n.Settings.HasDynamicQuorum(),
		Bootstrap:           n.Settings.BootstrapControllers(),
		AutoJoin:            config.QuorumAutoJoin.Get(n.Settings),
		Address:             n.Settings.ControllerAddress(),
		Directory:           directory,
		ClusterID:           n.store.ClusterID(),
		HoldsData:           len(n.store.Stored()) > 0,
		FS:                  n.FS,
		Dir:                 filepath.Join(dirs.metadata(), quorum.DirName),
		Witness:             n.witness,
		Listener:            n.security.GuardControllerListener(n.listeners.controllerSocket(n.Settings), n.Image),
		Dial:                n.security.ControllerDialer(n.ControllerNetwork.Dial),
		Probe:               n.Network.Dial,
		InterBrokerListener: n.Settings.InterBrokerListener(),
		Controller:          n.controllerOptions(),
		HeartbeatInterval:   config.BrokerHeartbeatInterval.Get(n.Settings),
		ElectionTimeout:     config.QuorumElectionTimeout.Get(n.Settings),
		Logger:              n.Logger,
		OnClusterID:         bindCluster,
		OnChange: func(change metadata.Change) {
			for _, apply := range subscribers {
				apply(change)
			}
		},
	}
	if l, ok := n.Settings.ControllerListener(); ok {
		options.ListenerName = l.Name
	}
	if n.isBroker {
		options.LogEnds, options.Offline = n.replicas.LogEnds, n.replicas.Offline
		options.CompleteRegistration = func(image *metadata.Image, r *controller.Registration) error {
			n.tuneStore(n.metadata.settingsAt(image))
			r.IsCordoned = n.store.IsCordoned()
			return directoryCheck{dirs, n.store, n.witness, n.replicas}.run(image, r)
		}
		options.Unwritable, options.IsCordoned = n.replicas.Unwritable, n.store.IsCordoned
		options.Registration = controller.Registration{
			Rack:               config.BrokerRack.Get(n.Settings),
			Endpoints:          n.addresses.Endpoints(),
			MinISR:             int32(api.MinISRSetting(n.Settings.Topic(nil))),
			CleanShutdownEpoch: n.store.CleanShutdownEpoch(),
		}
	}
	if n.plane.plane, err = control.Start(options); err != nil {
		return err
	}
	n.cleanups = append(n.cleanups, n.plane.plane.Close)
	return nil
}

func (n *Node) controllerOptions() controller.Options {
	options := controller.Options{
		Policy:               policy{&n.metadata},
		Logger:               n.Logger,
		SessionTimeout:       config.BrokerSessionTimeout.Get(n.Settings),
		DisableTopicDeletion: !config.DeleteTopicEnable.Get(n.Settings),
		Tokens:               n.security.Tokens,
		MutationBurst:        config.MutationBurst(n.Settings),
		Seed:                 rand.Uint64(),
	}
	if config.AutoLeaderRebalanceEnable.Get(n.Settings) {
		options.LeaderRebalanceInterval = config.LeaderImbalanceCheckInterval.Get(n.Settings)
	}
	return options
}

func (n *Node) awaitReady(ctx context.Context) error {
	timeout := config.InitialRegistrationTimeout.Get(n.Settings)
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := n.ControlPlane().Ready(waiting)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		if n.ControlPlane().BrokerEpoch() >= 0 {
			// It has joined. Recovering its logs takes as long as it takes.
			n.Logger.Info("still opening logs and catching up with the cluster")
			return n.ControlPlane().Ready(ctx)
		}
		remedy := "start the nodes in " + config.QuorumVoters.Name()
		if len(n.Settings.Voters()) == 0 {
			remedy = "start the bootstrap servers, give one controller --standalone to found a cluster"
		}
		return fmt.Errorf("node %d could not join its cluster within %s: %s, or raise %s",
			n.id, timeout, remedy, config.InitialRegistrationTimeout.Name())
	}
	return err
}

// planeHandle breaks a circle in the start. The control plane is made last, because it calls
// the other parts as soon as it exists, and those call it in turn, perhaps before control.Start
// has returned. So they are given this handle, whose methods wait for that return.
type planeHandle struct {
	started chan struct{}
	plane   *control.Plane // written before started is closed; nil if the start failed
}

func (h *planeHandle) get() *control.Plane {
	<-h.started
	return h.plane
}

// peek does not wait. It returns nil unless the plane has started.
func (h *planeHandle) peek() *control.Plane {
	select {
	case <-h.started:
		return h.plane
	default:
		return nil
	}
}

func (h *planeHandle) call(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	plane := h.get()
	if plane == nil {
		return nil, errNotStarted
	}
	return plane.Call(ctx, request)
}

var errNotStarted = errors.New("the node did not start")

func (h *planeHandle) fitReplicas(ctx context.Context, fit metadata.ReplicaFitRecord) error {
	if plane := h.get(); plane != nil {
		return plane.FitReplicas(ctx, fit)
	}
	return errNotStarted
}

func (h *planeHandle) brokerEpoch() int64 {
	if plane := h.get(); plane != nil {
		return plane.BrokerEpoch()
	}
	return -1
}

// heartbeat asks for one at once. Before the plane has started there is no
// need: its first heartbeat is still to come.
func (h *planeHandle) heartbeat() {
	if plane := h.peek(); plane != nil {
		plane.Heartbeat()
	}
}
