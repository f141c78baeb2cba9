package delivery

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// partitionResult is what one request asks, and is told, about one partition.
type partitionResult struct {
	id protocol.PartitionID

	acks   []ackBatch
	acked  bool // the response must say how they fared
	write  *stateWrite
	ackErr error

	fetched      bool
	isUnreported bool            // the session has yet to hear that the partition is well
	partition    *sharePartition // that the fetch waits for
	acquired     []acquiredRange
	records      []byte
	err          error
}

// shareRequest is one ShareFetch or ShareAcknowledge in progress, on its own goroutine.
type shareRequest struct {
	*Service
	caller   Caller
	key      memberKey
	settings Settings
	results  []*partitionResult
	byID     map[protocol.PartitionID]*partitionResult
}

func (s *Service) newRequest(caller Caller, key memberKey) *shareRequest {
	return &shareRequest{
		Service: s, caller: caller, key: key, settings: s.options.Settings(key.group),
		byID: map[protocol.PartitionID]*partitionResult{},
	}
}

func (r *shareRequest) resultFor(id protocol.PartitionID) *partitionResult {
	res := r.byID[id]
	if res == nil {
		res = &partitionResult{id: id}
		r.byID[id], r.results = res, append(r.results, res)
	}
	return res
}

// applyAcks makes the acknowledgements take effect, and starts to store them. As in Kafka, the
// partitions that have none are answered only beside one that has some to apply.
func (r *shareRequest) applyAcks(mayRenew bool) {
	image, appliesAny := r.options.Image(), false
	for _, res := range r.results {
		if res.ackErr = checkAcks(res.acks, mayRenew); res.ackErr != nil {
			continue
		}
		if res.ackErr = r.caller.check(image, res.id); res.ackErr != nil || len(res.acks) == 0 {
			continue
		}
		appliesAny = true
		if p := r.loaded(r.key.group, res.id); p == nil {
			res.ackErr = protocol.Errorf(kerr.UnknownTopicOrPartition, "this broker holds no locks on the partition")
		} else {
			res.write, res.ackErr = p.acknowledge(r.key.member, res.acks, &r.settings)
		}
	}
	for _, res := range r.results {
		res.acked = appliesAny || res.ackErr != nil
	}
}

func (r *shareRequest) awaitAcks(ctx context.Context) {
	for _, res := range r.results {
		if res.write != nil {
			res.ackErr = res.write.await(ctx)
		}
	}
}

// byTopic returns the results that pass, with each topic's together.
func (r *shareRequest) byTopic(passes func(*partitionResult) bool) [][]*partitionResult {
	var topics [][]*partitionResult
	positions := map[protocol.UUID]int{}
	for _, res := range r.results {
		if !passes(res) {
			continue
		}
		at, known := positions[res.id.Topic]
		if !known {
			at, topics = len(topics), append(topics, nil)
			positions[res.id.Topic] = at
		}
		topics[at] = append(topics[at], res)
	}
	return topics
}
