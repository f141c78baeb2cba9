package node

import (
	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/health/probe"
	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/control"
	"github.com/klamm-io/klamm/replica/metadata"
)

// ID returns node.id.
func (n *Node) ID() int32 { return n.id }

// IsBroker is false for a node that is only a controller.
func (n *Node) IsBroker() bool { return n.isBroker }

// View returns the metadata that the node has acted on, with the settings that follow from it.
func (n *Node) View() *api.View { return n.metadata.view.Load() }

// Image returns View's metadata.
func (n *Node) Image() *metadata.Image { return n.View().Image }

// Admin changes the cluster through this node.
func (n *Node) Admin() admin.Client { return admin.Client{Call: n.plane.call} }

// ControlPlane is for the requests to the controller that Kafka's protocol has no words for.
func (n *Node) ControlPlane() *control.Plane { return n.plane.get() }

// Health examines the node on request.
func (n *Node) Health() probe.Probe {
	return probe.Probe{NodeID: n.id, View: n.View, Plane: n.ControlPlane, Admin: n.Admin(), Replicas: n.replicas}
}

// Addresses returns where a program on this machine reaches each client listener.
func (n *Node) Addresses() []string { return n.addresses.Local() }

// Backend returns what a broker's handlers work with. The caller must not change it.
func (n *Node) Backend() *api.Backend { return &n.backend }

// RequestBudgetBytes returns how much memory a server may give to requests.
func (n *Node) RequestBudgetBytes() int { return n.limits.requestBudgetBytes(n.Settings) }

// Gauges are what a node shows of itself to the metrics, for reading only.
type Gauges struct {
	NodeID int32
	View   *api.View

	// The rest is zero unless the node is a broker.
	Meter              *meter.Broker
	Replicas           *replica.Manager
	Groups             *group.Service
	Shares             *delivery.Service
	Connections        int
	RefusedConnections uint64
}

// Gauges stay safe to read after the node has closed.
func (n *Node) Gauges() Gauges {
	g := Gauges{NodeID: n.id, View: n.View()}
	if n.isBroker {
		g.Meter, g.Groups, g.Connections = &n.meter, n.backend.Groups, n.server.Connections()
		g.Replicas, g.Shares, g.RefusedConnections = n.replicas, n.backend.Shares, n.server.RefusedConnections()
	}
	return g
}
