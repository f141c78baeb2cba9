package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
)

const (
	// MarkerCommitTimeout is how long a partition's leader may wait for a marker to
	// be replicated.
	MarkerCommitTimeout = 30 * time.Second
	// markerTimeout outlasts that, so a marker is not sent again while its first
	// copy may still be appended.
	markerTimeout = MarkerCommitTimeout + 5*time.Second
	// markerPatience is how long markers may take before the operator is told.
	markerPatience = time.Minute
)

var errNoLeader = errors.New("the partition has no leader")

// delivery is one decided transaction's markers on their way.
type delivery struct {
	service          *Service
	id               string
	decided          transaction
	coordinatorEpoch int32

	mu      sync.Mutex
	owed    []protocol.TopicPartition // partitions to try again
	lastErr error
}

// deliverMarkers returns true once every partition of a transaction has committed
// its marker or been deleted, and false if ctx ends first. It never gives up: the
// decision is final, and consumers wait for it.
func (s *Service) deliverMarkers(ctx context.Context, id string, decided transaction, coordinatorEpoch int32) bool {
	d := &delivery{service: s, id: id, decided: decided, coordinatorEpoch: coordinatorEpoch, owed: decided.partitions}
	warnAt := time.Now().Add(markerPatience)
	return s.untilDone(ctx, func() bool {
		d.attempt(ctx)
		if len(d.owed) > 0 && !warnAt.IsZero() && time.Now().After(warnAt) {
			warnAt = time.Time{}
			s.options.Logger.Warn("a transaction cannot finish until its partitions take their markers", zap.String("transactionalId", id),
				zap.Int("partitions", len(d.owed)), zap.Stringer("first", d.owed[0]), zap.Error(d.lastErr))
		}
		return len(d.owed) == 0
	})
}

// attempt sends to all leaders at once.
func (d *delivery) attempt(ctx context.Context) {
	// The image is at least as new as the one that the partitions were checked
	// against, even after a failover, so a partition that it lacks was deleted.
	image, partitions := d.service.runtime.Image(), d.owed
	d.owed = nil
	byLeader := map[int32][]protocol.TopicPartition{}
	for _, tp := range partitions {
		switch state := image.Topic(tp.Topic).Partition(tp.Partition); {
		case state == nil:
		case state.Leader < 0:
			d.retry(errNoLeader, tp)
		default:
			byLeader[state.Leader] = append(byLeader[state.Leader], tp)
		}
	}
	var sends sync.WaitGroup
	for leader, led := range byLeader {
		if leader != d.service.options.NodeID {
			sends.Go(func() { d.sendTo(ctx, leader, led) })
		}
	}
	if led := byLeader[d.service.options.NodeID]; led != nil {
		d.sendTo(ctx, d.service.options.NodeID, led)
	}
	sends.Wait()
	d.owed = sortedSet(d.owed)
}

func (d *delivery) retry(cause error, partitions ...protocol.TopicPartition) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.owed, d.lastErr = append(d.owed, partitions...), cause
}

func (d *delivery) request(partitions []protocol.TopicPartition) *kmsg.WriteTxnMarkersRequest {
	return &kmsg.WriteTxnMarkersRequest{Version: 2, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: d.decided.producer.ID, ProducerEpoch: d.decided.producer.Epoch, Committed: d.decided.commits(),
		CoordinatorEpoch: d.coordinatorEpoch, TransactionVersion: int8(d.decided.protocol),
		Topics: byTopic(partitions, func(topic string, indexes []int32) kmsg.WriteTxnMarkersRequestMarkerTopic {
			return kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic, Partitions: indexes}
		}),
	}}}
}

func (d *delivery) sendTo(ctx context.Context, leader int32, partitions []protocol.TopicPartition) {
	for portion := range protocol.Portions(partitions) {
		d.sendPortion(ctx, leader, portion)
	}
}

func (d *delivery) sendPortion(ctx context.Context, leader int32, partitions []protocol.TopicPartition) {
	response, err := d.service.send(ctx, leader, d.request(partitions), markerTimeout)
	if err != nil {
		d.retry(err, partitions...)
		return
	}
	codes := map[protocol.TopicPartition]int16{}
	for _, marker := range response.(*kmsg.WriteTxnMarkersResponse).Markers {
		for _, topic := range marker.Topics {
			for _, p := range topic.Partitions {
				codes[protocol.TopicPartition{Topic: topic.Topic, Partition: p.Partition}] = p.ErrorCode
			}
		}
	}
	for _, tp := range partitions {
		switch code, answered := codes[tp]; {
		case !answered:
			d.retry(fmt.Errorf("broker %d did not answer for the partition", leader), tp)
		case code == kerr.InvalidProducerEpoch.Code:
			// The producer has moved on there, as it can only after this marker. So this
			// is a repeat, and no number of retries would be accepted.
			d.service.options.Logger.Debug("a partition is past a transaction's marker",
				zap.String("transactionalId", d.id), zap.Stringer("partition", tp))
		case code != 0:
			d.retry(kerr.ErrorForCode(code), tp)
		}
	}
}
