package node

import (
	"context"
	"errors"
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
	defer close(n.planeStarted)
	options := control.Options{
		NodeID:              n.id,
		IsBroker:            n.isBroker,
		IsController:        n.Settings.HasRole("controller"),
		Voters:              n.Settings.Voters(),
		ClusterID:           n.store.ClusterID(),
		HoldsData:           len(n.store.Stored()) > 0,
		FS:                  n.FS,
		Dir:                 filepath.Join(n.metadataDir(), quorum.DirName),
		Witness:             n.witness,
		Listener:            n.guardControllerListener(n.controllerListener()),
		Dial:                n.dialController,
		Probe:               n.Network.Dial,
		InterBrokerListener: n.Settings.InterBrokerListener(),
		Controller:          n.controllerOptions(),
		HeartbeatInterval:   config.BrokerHeartbeatInterval.Get(n.Settings),
		ElectionTimeout:     config.QuorumElectionTimeout.Get(n.Settings),
		Logger:              n.Logger,
		OnClusterID:         n.store.BindCluster,
		OnChange:            n.applyChange,
	}
	if l, ok := n.Settings.ControllerListener(); ok {
		options.ListenerName = l.Name
	}
	if n.isBroker {
		options.LogEnds, options.Offline = n.replicas.LogEnds, n.replicas.Offline
		options.TakeStock = n.takeStock
		options.Unwritable = n.replicas.Unwritable
		options.Registration = controller.Registration{
			Rack:               config.BrokerRack.Get(n.Settings),
			Endpoints:          n.endpoints(),
			MinISR:             int32(api.MinISRSetting(n.Settings.Topic(nil))),
			CleanShutdownEpoch: n.store.CleanShutdownEpoch(),
		}
	}
	if n.plane, err = control.Start(options); err != nil {
		return err
	}
	n.cleanups = append(n.cleanups, n.plane.Close)
	return nil
}

func (n *Node) controllerOptions() controller.Options {
	options := controller.Options{
		Policy:               policy{&n.settings},
		Logger:               n.Logger,
		SessionTimeout:       config.BrokerSessionTimeout.Get(n.Settings),
		DisableTopicDeletion: !config.DeleteTopicEnable.Get(n.Settings),
		Tokens:               n.security.tokens,
		Seed:                 rand.Uint64(),
	}
	if config.AutoLeaderRebalanceEnable.Get(n.Settings) {
		options.LeaderRebalanceInterval = config.LeaderImbalanceCheckInterval.Get(n.Settings)
	}
	return options
}

// applyChange publishes an image only after the node has taken on its roles, so
// that no reply names this broker a leader before it can act as one.
func (n *Node) applyChange(change metadata.Change) {
	if n.isBroker {
		n.replicas.Apply(change)
		n.updateCoordinators(change)
		n.backend.Shares.ImageChanged(change)
		n.countChange(change)
	}
	settings := n.settings.at(change.New)
	n.tuneStore(settings)
	n.view.Store(&api.View{Image: change.New, Settings: settings})
	if n.isBroker {
		n.widener.imageChanged()
	}
}

// controlPlane is for goroutines that the plane itself sets off, perhaps before
// its Start has returned. It is nil if that failed.
func (n *Node) controlPlane() *control.Plane {
	<-n.planeStarted
	return n.plane
}

func (n *Node) callController(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	plane := n.controlPlane()
	if plane == nil {
		return nil, errors.New("the node did not start")
	}
	return plane.Call(ctx, request)
}

func (n *Node) brokerEpoch() int64 {
	if plane := n.controlPlane(); plane != nil {
		return plane.BrokerEpoch()
	}
	return -1
}

// reportOffline asks for a heartbeat at once. Before the plane has started
// there is no need: its first heartbeat is still to come.
func (n *Node) reportOffline() {
	select {
	case <-n.planeStarted:
		if n.plane != nil {
			n.plane.Heartbeat()
		}
	default:
	}
}

// WindDown is for a cluster that closes as a whole. Once every node has been
// told, none replaces those that close before it.
func (n *Node) WindDown() { n.plane.WindDown() }
