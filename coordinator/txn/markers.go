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
	// writeTxnMarkersVersion adds the protocol of a marker (KIP-1228), without which a
	// leader cannot tell a repeated V2 marker from a new one.
	writeTxnMarkersVersion = 2
	// slowMarkersWarning is how long markers may take before the operator is told.
	slowMarkersWarning = time.Minute
)

var errNoLeader = errors.New("the partition has no leader")

// markerSender takes one decided transaction's markers to the leaders of its
// partitions: the work of Kafka's TransactionMarkerChannelManager.
type markerSender struct {
	service          *Service
	id               string
	decided          transaction
	coordinatorEpoch int32

	// mu guards the fields below while an attempt's sends run. Between attempts only
	// sendMarkers' goroutine uses them.
	mu      sync.Mutex
	pending []protocol.TopicPartition // partitions to try again
	lastErr error
}

// sendMarkers returns true once every partition of a transaction has committed
// its marker or been deleted, and false if ctx ends first. It never gives up: the
// decision is final, and consumers wait for it.
func (s *Service) sendMarkers(ctx context.Context, id string, decided transaction, coordinatorEpoch int32) bool {
	m := &markerSender{
		service: s, id: id, decided: decided, coordinatorEpoch: coordinatorEpoch, pending: decided.partitions,
	}
	warnAt := time.Now().Add(slowMarkersWarning)
	return s.untilDone(ctx, func() bool {
		m.attempt(ctx)
		if len(m.pending) > 0 && !warnAt.IsZero() && time.Now().After(warnAt) {
			warnAt = time.Time{}
			s.options.Logger.Warn("a transaction cannot finish until its partitions take their markers",
				zap.String("transactionalId", id), zap.Int("partitions", len(m.pending)),
				zap.Stringer("first", m.pending[0]), zap.Error(m.lastErr))
		}
		return len(m.pending) == 0
	})
}

// attempt sends to all leaders at once.
func (m *markerSender) attempt(ctx context.Context) {
	// The image is at least as new as the one that the partitions were checked
	// against, even after a failover, so a partition that it lacks was deleted.
	image, partitions := m.service.runtime.Image(), m.pending
	m.pending = nil
	byLeader := map[int32][]protocol.TopicPartition{}
	for _, tp := range partitions {
		switch state := image.Topic(tp.Topic).Partition(tp.Partition); {
		case state == nil:
		case state.Leader < 0:
			m.retry(errNoLeader, tp)
		default:
			byLeader[state.Leader] = append(byLeader[state.Leader], tp)
		}
	}
	var sends sync.WaitGroup
	for leader, led := range byLeader {
		if leader != m.service.options.NodeID {
			sends.Go(func() { m.sendTo(ctx, leader, led) })
		}
	}
	if led := byLeader[m.service.options.NodeID]; led != nil {
		m.sendTo(ctx, m.service.options.NodeID, led)
	}
	sends.Wait()
	m.pending = sortedSet(m.pending)
}

func (m *markerSender) retry(cause error, partitions ...protocol.TopicPartition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pending, m.lastErr = append(m.pending, partitions...), cause
}

func (m *markerSender) request(partitions []protocol.TopicPartition) *kmsg.WriteTxnMarkersRequest {
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: m.decided.producer.ID, ProducerEpoch: m.decided.producer.Epoch, Committed: m.decided.commits(),
		CoordinatorEpoch: m.coordinatorEpoch, TransactionVersion: int8(m.decided.protocol),
		Topics: byTopic(partitions, func(topic string, indexes []int32) kmsg.WriteTxnMarkersRequestMarkerTopic {
			return kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic, Partitions: indexes}
		}),
	}
	return &kmsg.WriteTxnMarkersRequest{
		Version: writeTxnMarkersVersion, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker},
	}
}

func (m *markerSender) sendTo(ctx context.Context, leader int32, partitions []protocol.TopicPartition) {
	for portion := range protocol.Portions(partitions) {
		m.sendPortion(ctx, leader, portion)
	}
}

func (m *markerSender) sendPortion(ctx context.Context, leader int32, partitions []protocol.TopicPartition) {
	response, err := m.service.send(ctx, leader, m.request(partitions), markerTimeout)
	if err != nil {
		m.retry(err, partitions...)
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
			m.retry(fmt.Errorf("broker %d did not answer for the partition", leader), tp)
		case code == kerr.InvalidProducerEpoch.Code:
			// The producer has moved on there, as it can only after this marker. So this
			// is a repeat, and no number of retries would be accepted.
			m.service.options.Logger.Debug("a partition is past a transaction's marker",
				zap.String("transactionalId", m.id), zap.Stringer("partition", tp))
		case code != 0:
			m.retry(kerr.ErrorForCode(code), tp)
		}
	}
}
