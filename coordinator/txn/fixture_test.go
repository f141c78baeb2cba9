package txn

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	testID        = "payments"
	testTimeoutMs = 60_000
	idExpiration  = 24 * time.Hour
)

var (
	orders0 = protocol.TopicPartition{Topic: "orders", Partition: 0}
	orders1 = protocol.TopicPartition{Topic: "orders", Partition: 1}
)

// fixture is a coordinator on broker 1 whose markers go to a list.
type fixture struct {
	*Service
	t       *testing.T
	cluster *coordinatortest.Cluster
	log     *coordinatortest.Log
	epoch   int32
	nextID  atomic.Int64

	mu      sync.Mutex
	markers []string
	// answer decides a marker's fate. It may block. Nil accepts every marker.
	answer func(ctx context.Context, brokerID int32) error
}

func inBubble(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, cluster: coordinatortest.NewCluster(t)}
		f.Service = New(Options{
			NodeID: 1, Logger: zap.NewNop(), MaxTimeout: 15 * time.Minute, IDExpiration: idExpiration, ExpirationCheckInterval: time.Hour,
			NextProducerID: func(context.Context) (int64, error) { return f.nextID.Add(100), nil }, Send: f.receive,
		})
		defer f.Close()
		f.cluster.OnChange = f.ImageChanged
		f.cluster.SetTopic(protocol.TransactionStateTopic, 1)
		f.cluster.SetTopic("orders", 2)
		f.failOver(&coordinatortest.Log{})
		test(t, f)
	})
}

func (f *fixture) failOver(log *coordinatortest.Log) {
	f.log, f.epoch = log, f.epoch+1
	f.Lead(0, f.epoch, log)
	synctest.Wait()
}

func (f *fixture) moveLeader(tp protocol.TopicPartition, leader int32) {
	f.cluster.Apply(&metadata.PartitionRecord{
		ID:    protocol.PartitionID{Topic: f.cluster.Image.Topic(tp.Topic).ID, Partition: tp.Partition},
		State: metadata.Partition{Leader: leader, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}},
	})
}

func (f *fixture) answerWith(answer func(ctx context.Context, brokerID int32) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answer = answer
}

func (f *fixture) refuseMarkers(err error) {
	f.answerWith(func(context.Context, int32) error { return err })
}

func (f *fixture) receive(ctx context.Context, brokerID int32, request kmsg.Request) (kmsg.Response, error) {
	f.mu.Lock()
	answer := f.answer
	f.mu.Unlock()
	var err error
	if answer != nil {
		err = answer(ctx, brokerID)
	}
	if protocol.Code(err) == kerr.UnknownServerError.Code || ctx.Err() != nil {
		return nil, fmt.Errorf("no reply: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	m := request.(*kmsg.WriteTxnMarkersRequest).Markers[0]
	result := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
	for _, topic := range m.Topics {
		for _, index := range topic.Partitions {
			result.Topics = append(result.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{
				Topic: topic.Topic, Partitions: []kmsg.WriteTxnMarkersResponseMarkerTopicPartition{{Partition: index, ErrorCode: protocol.Code(err)}},
			})
			if err == nil {
				f.markers = append(f.markers, fmt.Sprintf("%s-%d on %d: %d/%d commit=%t v%d coordinator=%d",
					topic.Topic, index, brokerID, m.ProducerID, m.ProducerEpoch, m.Committed, m.TransactionVersion, m.CoordinatorEpoch))
			}
		}
	}
	return &kmsg.WriteTxnMarkersResponse{Markers: []kmsg.WriteTxnMarkersResponseMarker{result}}, nil
}

// written returns the markers accepted since the last call.
func (f *fixture) written() []string {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	markers := f.markers
	f.markers = nil
	return markers
}

func (f *fixture) init(from Producer) Producer {
	producer, err := f.InitProducer(f.t.Context(), testID, from, testTimeoutMs)
	require.NoError(f.t, err)
	return producer
}

func (f *fixture) add(from Producer, partitions ...protocol.TopicPartition) error {
	return f.AddPartitions(f.t.Context(), testID, from, partitions, V2)
}

// begin returns a new producer with an open transaction.
func (f *fixture) begin(partitions ...protocol.TopicPartition) Producer {
	producer := f.init(NoProducer)
	require.NoError(f.t, f.add(producer, partitions...))
	return producer
}

func (f *fixture) commit(from Producer) Producer {
	next, err := f.End(f.t.Context(), testID, from, true, V2)
	require.NoError(f.t, err)
	return next
}

func (f *fixture) state() string {
	synctest.Wait()
	described := f.Describe(f.t.Context(), testID)
	if err := kerr.TypedErrorForCode(described.ErrorCode); err != nil {
		return err.Message
	}
	return described.State
}
