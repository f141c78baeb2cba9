package controller

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// A broker's life, as in KIP-631:
//
//  1. Each process registers, and gets a broker epoch. The controller refuses requests
//     with an older one, which shuts out whatever its predecessor still has in flight.
//  2. It is fenced while it lacks metadata: clients do not see it, and it is in no ISR. Its
//     replicas leave the ELR too, unless it shows that its predecessor stopped cleanly.
//  3. Heartbeats keep its session alive. The first one to show that it has applied its
//     own registration unfences it (heartbeat.go).
//  4. When the session runs out, or the process is seen to be gone, it is fenced again,
//     and its partitions get other leaders (session.go). A heartbeat undoes the fencing.
//  5. In a controlled shutdown its partitions move first, and it is fenced once it knows.
//
// A fenced broker may not know it, and go on as a leader. Once another leads, it can
// commit nothing more: its followers have left, and the controller refuses to shrink its ISR.

// Registration introduces a broker process.
type Registration struct {
	NodeID      int32
	Incarnation protocol.UUID // random per process, so a retry is told from a restart
	Directories []protocol.UUID
	Rack        string
	Endpoints   []metadata.Endpoint
	MinISR      int32 // see metadata.Broker; zero leaves it to the Policy
	IsCordoned  bool  // see metadata.Broker

	// CleanShutdownEpoch is the broker epoch under which the data was last
	// flushed and closed, or -1.
	CleanShutdownEpoch int64

	// AppliedIndex is the last metadata entry that the node has. If it has them
	// all, it is unfenced and elected in the entry that registers it.
	AppliedIndex uint64

	// SeenIndex is the last metadata entry that the node had when it asked, or zero
	// from a release that does not say.
	SeenIndex uint64

	// Copies lists the replicas that have files, if Directories differs from the last
	// registration's, and otherwise those of them that were lost. Missing lists those
	// whose folder is gone from a directory that is there.
	Copies  []Copy
	Missing []protocol.PartitionID
}

// Predates reports whether b registered after all that r's sender had seen. Then r
// may be the late request of a process that has died, and b its successor.
func (r Registration) Predates(b *metadata.Broker) bool {
	return b != nil && r.SeenIndex != 0 && b.Epoch > int64(r.SeenIndex)
}

// Register gives a process its broker epoch: the lowest index that the returned
// records can be committed at.
func (c *Controller) Register(image *metadata.Image, now time.Time, r Registration) ([]metadata.Record, int64, error) {
	d := c.begin(image, now)
	if r.NodeID < 0 {
		return nil, -1, protocol.Errorf(kerr.InvalidRegistration, "node.id %d is negative", r.NodeID)
	}
	earlier := image.Broker(r.NodeID)
	if earlier != nil && earlier.Incarnation == r.Incarnation {
		d.renewSession(earlier)
		return nil, earlier.Epoch, nil
	}
	if r.Predates(earlier) {
		return nil, -1, protocol.Errorf(kerr.StaleBrokerEpoch,
			"another process has registered as node %d since this request was made", r.NodeID)
	}
	if earlier != nil && sharedDirectories(earlier, r) == 0 && c.sessions[r.NodeID].isLive(now) {
		return nil, -1, protocol.Errorf(kerr.DuplicateBrokerRegistration,
			"node.id %d is in use by a running broker with another data directory", r.NodeID)
	}

	broker := metadata.Broker{
		ID: r.NodeID, Epoch: int64(image.Index()) + 1, Incarnation: r.Incarnation,
		Directories: slices.Clone(r.Directories), Rack: r.Rack, Endpoints: slices.Clone(r.Endpoints),
		MinISR: r.MinISR, Fenced: r.AppliedIndex < image.Index(),
		IsCordoned: r.IsCordoned && image.Level() >= metadata.Level2,
	}
	d.apply(&metadata.BrokerRecord{Broker: broker})
	d.renewSession(&broker)

	remove := (*partitionChange).removeFromISRAndELR
	if earlier != nil && earlier.Epoch == r.CleanShutdownEpoch {
		remove = (*partitionChange).removeFromISR
	}
	files := newReplicaReport(r, earlier)
	d.changeHostedBy(r.NodeID, func(pc *partitionChange) {
		remove(pc, r.NodeID)
		files.applyTo(pc)
	})
	return d.finish(), broker.Epoch, nil
}

func sharedDirectories(earlier *metadata.Broker, r Registration) int {
	shared := 0
	for _, id := range earlier.Directories {
		if slices.Contains(r.Directories, id) {
			shared++
		}
	}
	return shared
}

func (d *decision) unregisterBroker(req *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	resp := kmsg.NewPtrUnregisterBrokerResponse()
	broker := d.image.Broker(req.BrokerID)
	if broker == nil {
		err := notRegistered(req.BrokerID)
		resp.ErrorCode, resp.ErrorMessage = protocol.Code(err), protocol.Message(err)
		return resp
	}
	d.apply(&metadata.RemoveBrokerRecord{ID: req.BrokerID})
	delete(d.sessions, req.BrokerID)
	d.changeHostedBy(req.BrokerID, func(pc *partitionChange) {
		// The next process with this id has no registration to be compared with.
		pc.removeFromISRAndELR(broker.ID)
		if pc.IsTrusted(broker.ID) && d.image.Level() >= metadata.Level2 && len(broker.Directories) > 0 {
			pc.markLost(metadata.LostCopy{
				Broker: broker.ID, Directories: broker.Directories, Incarnation: broker.Incarnation,
			})
		}
	})
	return resp
}

func notRegistered(brokerID int32) error {
	return protocol.Errorf(kerr.BrokerIDNotRegistered, "no broker is registered with id %d", brokerID)
}

// checkEpoch refuses a process that is not the one registered under its id.
func (d *decision) checkEpoch(brokerID int32, epoch int64) error {
	if broker := d.image.Broker(brokerID); broker == nil || broker.Epoch != epoch {
		return protocol.Errorf(kerr.StaleBrokerEpoch, "broker %d is not registered with epoch %d", brokerID, epoch)
	}
	return nil
}
