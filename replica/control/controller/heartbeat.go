package controller

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Heartbeat is a broker's regular report.
type Heartbeat struct {
	NodeID       int32
	Epoch        int64
	AppliedIndex uint64
	WantShutdown bool
	LogEnds      []LogEnd               // answers to the last reply's WantLogEnds
	Offline      []protocol.PartitionID // every replica that is damaged or lost now
	MinISR       int32                  // see metadata.Broker; zero from the first release
	Unwritable   []protocol.PartitionID // every replica whose disk is full or hung now
	IsCordoned   bool                   // see metadata.Broker
}

// HeartbeatReply holds once the records that come with it are committed.
type HeartbeatReply struct {
	Fenced      bool
	MayShutDown bool
	WantLogEnds []protocol.PartitionID // these partitions have no leader until they are reported
}

// Heartbeat renews a broker's session and moves it through its life: unfenced
// once it has seen its own registration, and shut down when it wants to stop.
// The error is BROKER_ID_NOT_REGISTERED, or STALE_BROKER_EPOCH for a replaced process.
func (c *Controller) Heartbeat(
	image *metadata.Image, now time.Time, h Heartbeat,
) ([]metadata.Record, HeartbeatReply, error) {
	d := c.begin(image, now)
	if image.Broker(h.NodeID) == nil {
		return nil, HeartbeatReply{Fenced: true}, notRegistered(h.NodeID)
	}
	if err := d.checkEpoch(h.NodeID, h.Epoch); err != nil {
		return nil, HeartbeatReply{Fenced: true}, err
	}
	d.adoptDefaultMinISR(h)
	d.noteCordon(h)
	s := d.renewSession(image.Broker(h.NodeID))
	broker := d.setOffline(image.Broker(h.NodeID), h.Offline)

	if h.WantShutdown || broker.ShuttingDown {
		done := d.controlledShutdown(broker, s, h.AppliedIndex)
		return d.finish(), HeartbeatReply{Fenced: done, MayShutDown: done}, nil
	}
	if broker.Fenced && int64(h.AppliedIndex) >= broker.Epoch {
		broker = d.changeBroker(broker.ID, func(b *metadata.Broker) { b.Fenced = false })
		d.changeHostedBy(broker.ID, onlySave)
	}
	reply := HeartbeatReply{Fenced: broker.Fenced}
	if !broker.Fenced {
		d.handleUnwritable(broker.ID, s, h.Unwritable)
		d.handleLogEnds(s, h.LogEnds)
		reply.WantLogEnds = d.askForLogEnds(broker, s)
	}
	return d.finish(), reply, nil
}

func (d *decision) setOffline(broker *metadata.Broker, reported []protocol.PartitionID) *metadata.Broker {
	var offline []protocol.PartitionID
	for _, id := range reported {
		if p := d.image.Partition(id); p != nil && slices.Contains(p.Replicas, broker.ID) {
			offline = append(offline, id)
		}
	}
	slices.SortFunc(offline, metadata.ComparePartitionIDs)
	if offline = slices.Compact(offline); slices.Equal(offline, broker.Offline) {
		return broker
	}
	broker = d.changeBroker(broker.ID, func(b *metadata.Broker) { b.Offline = offline })
	d.changeHostedBy(broker.ID, func(pc *partitionChange) {
		if broker.IsOffline(pc.id) {
			pc.removeFromISRAndELR(broker.ID)
		}
	})
	return broker
}

// controlledShutdown moves a stopping broker's partitions away, and fences it once it has
// seen that. Until then it can still point its clients to the new leaders.
func (d *decision) controlledShutdown(broker *metadata.Broker, s *session, appliedIndex uint64) (done bool) {
	if broker.IsActive() {
		broker = d.changeBroker(broker.ID, func(b *metadata.Broker) { b.ShuttingDown = true })
		d.changeHostedBy(broker.ID, func(pc *partitionChange) {
			if pc.Leader == broker.ID && len(pc.ISR) > 1 {
				s.controlledShutdownIndex = d.image.Index() + 1
			}
		})
	}
	if !broker.Fenced && appliedIndex < s.controlledShutdownIndex {
		return false
	}
	d.fence(broker)
	return true
}
