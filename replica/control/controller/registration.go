package controller

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Registration introduces a broker process.
type Registration struct {
	NodeID      int32
	Incarnation protocol.UUID // random per process, so a retry is told from a restart
	Directories []protocol.UUID
	Rack        string
	Endpoints   []metadata.Endpoint
	MinISR      int32 // see metadata.Broker; zero leaves it to the Policy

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
		return nil, -1, protocol.Errorf(kerr.StaleBrokerEpoch, "another process has registered as node %d since this request was made", r.NodeID)
	}
	if earlier != nil && sharedDirectories(earlier, r) == 0 && c.sessions[r.NodeID].isLive(now) {
		return nil, -1, protocol.Errorf(kerr.DuplicateBrokerRegistration,
			"node.id %d is in use by a running broker with another data directory", r.NodeID)
	}

	broker := metadata.Broker{
		ID: r.NodeID, Epoch: int64(image.Index()) + 1, Incarnation: r.Incarnation,
		Directories: slices.Clone(r.Directories), Rack: r.Rack, Endpoints: slices.Clone(r.Endpoints),
		MinISR: r.MinISR, Fenced: r.AppliedIndex < image.Index(),
	}
	d.apply(&metadata.BrokerRecord{Broker: broker})
	d.renewSession(&broker)

	demote := (*edit).distrust
	if earlier != nil && earlier.Epoch == r.CleanShutdownEpoch {
		demote = (*edit).retire
	}
	files := takeStock(r, earlier)
	d.editHosted(r.NodeID, func(e *edit) {
		demote(e, r.NodeID)
		files.review(e)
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
	d.editHosted(req.BrokerID, func(e *edit) {
		// The next process with this id has no registration to be compared with.
		if e.distrust(broker.ID); e.IsTrusted(broker.ID) && d.image.Level() >= metadata.Level2 && len(broker.Directories) > 0 {
			e.lose(metadata.LostCopy{Broker: broker.ID, Directories: broker.Directories, Incarnation: broker.Incarnation})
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

// ProducerIDBlockSize is how many producer ids a broker is given at once.
const ProducerIDBlockSize = 1000

func (d *decision) allocateProducerIDs(req *kmsg.AllocateProducerIDsRequest) *kmsg.AllocateProducerIDsResponse {
	resp := kmsg.NewPtrAllocateProducerIDsResponse()
	first := d.image.NextProducerID()
	if err := d.checkEpoch(req.BrokerID, req.BrokerEpoch); err != nil {
		resp.ErrorCode = protocol.Code(err)
	} else if first > math.MaxInt64-ProducerIDBlockSize {
		resp.ErrorCode = kerr.UnknownServerError.Code
	} else {
		d.emit(&metadata.ProducerIDsRecord{Next: first + ProducerIDBlockSize})
		resp.ProducerIDStart, resp.ProducerIDLen = first, ProducerIDBlockSize
	}
	return resp
}
