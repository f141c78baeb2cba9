package node

import (
	"slices"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// Gauges are what a node shows of itself to the metrics, for reading only.
type Gauges struct {
	NodeID int32
	View   *api.View
	Store  *storage.Store

	// The rest is zero unless the node is a broker.
	Meter              *meter.Broker
	Groups             *group.Service
	Connections        int
	RefusedConnections uint64
}

// Gauges stay safe to read after the node has closed.
func (n *Node) Gauges() Gauges {
	g := Gauges{NodeID: n.id, View: n.view.Load(), Store: n.store}
	if n.isBroker {
		g.Meter, g.Groups, g.Connections = &n.meter, n.backend.Groups, n.server.Connections()
		g.RefusedConnections = n.server.RefusedConnections()
	}
	return g
}

// countChange counts what a change did to the partitions that this broker leads.
func (n *Node) countChange(change metadata.Change) {
	anyDeleted := false
	for _, id := range change.Topics {
		before, after := change.Old.TopicByID(id), change.New.TopicByID(id)
		if after == nil {
			anyDeleted = true
			continue
		}
		for index, now := range after.Partitions {
			if was := before.Partition(int32(index)); was != nil && was != now && now.Leader == n.id {
				n.countPartitionChange(was, now)
			}
		}
	}
	if anyDeleted {
		n.meter.Traffic.Retain(func(id protocol.UUID) bool { return change.New.TopicByID(id) != nil })
	}
}

func (n *Node) countPartitionChange(was, now *metadata.Partition) {
	if was.Leader != n.id {
		n.meter.LeadershipsGained.Add(1)
	}
	if hasAnyOutside(was.ISR, now.ISR) {
		n.meter.ISRShrinks.Add(1)
	}
	if hasAnyOutside(now.ISR, was.ISR) {
		n.meter.ISRExpands.Add(1)
	}
}

func hasAnyOutside(brokers, set []int32) bool {
	return slices.ContainsFunc(brokers, func(id int32) bool { return !slices.Contains(set, id) })
}
