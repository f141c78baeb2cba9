package seed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/peer"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

const (
	producerID      = math.MaxInt64 // ids are given out from zero up
	writeRetryDelay = 20 * time.Millisecond
	writeTimeout    = 10 * time.Second
	latestOffset    = -1
)

var errEmptyReply = errors.New("the leader's reply leaves the partition out")

// writer puts a batch in each empty partition of one topic. It appends directly where a
// node of this process leads, and otherwise produces over the inter-broker listener.
type writer struct {
	broker *node.Node
	local  []*node.Node
	peers  *peer.Pool
	topic  *metadata.Topic
}

func writeBatches(ctx context.Context, broker *node.Node, local []*node.Node, topic *metadata.Topic,
	batches map[int32]record.Batch,
) error {
	w := writer{broker: broker, local: local, peers: peer.NewPool(broker.DialBroker), topic: topic}
	defer w.peers.Close()
	for _, partition := range slices.Sorted(maps.Keys(batches)) {
		err := w.write(ctx, protocol.PartitionID{Topic: topic.ID, Partition: partition}, batches[partition])
		if errors.Is(err, kerr.MessageTooLarge) {
			return fmt.Errorf("those of partition %d are written as one batch of %d bytes; "+
				"raise the topic's %s to that",
				partition, len(batches[partition]), config.TopicMaxMessageBytes.Name())
		} else if err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
	}
	return nil
}

// write tries until the partition has committed records, or no more tries can help.
func (w writer) write(ctx context.Context, id protocol.PartitionID, batch record.Batch) error {
	ctx, cancel := withStartTimeout(ctx, w.broker)
	defer cancel()
	for {
		err := w.attempt(ctx, id, batch)
		if err == nil || !mayRetry(err) || wait.Sleep(ctx, writeRetryDelay) != nil {
			return err
		}
	}
}

// mayRetry includes a refused sequence, which means that another node's batch came first.
func mayRetry(err error) bool {
	kind, isKafkas := errors.AsType[*kerr.Error](err)
	return !isKafkas || kind.Retriable || kind == kerr.OutOfOrderSequenceNumber
}

func (w writer) attempt(ctx context.Context, id protocol.PartitionID, batch record.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	state := w.broker.Image().Partition(id)
	if state == nil || state.Leader < 0 {
		return kerr.LeaderNotAvailable
	}
	if at := slices.IndexFunc(w.local, func(n *node.Node) bool { return n.ID() == state.Leader }); at >= 0 {
		partition, err := w.local[at].Backend().Replicas.Partition(id)
		if err != nil {
			return err
		}
		return appendIfEmpty(ctx, partition, batch)
	}
	if isEmpty, err := w.isEmptyAt(ctx, state.Leader, id); err != nil || !isEmpty {
		return err
	}
	return w.produceAt(ctx, state.Leader, id, batch)
}

func appendIfEmpty(ctx context.Context, partition *replica.Partition, batch record.Batch) error {
	end, err := partition.ListOffset(replica.ListOffsetRequest{
		Timestamp: latestOffset, CurrentLeaderEpoch: -1, ReplicaID: replica.Consumer,
	})
	if err != nil {
		return err
	}
	if end.Offset == 0 {
		if batch, err = partition.Validate(slices.Clone(batch), true); err != nil { // the log stamps it in place
			return err
		}
		appended, err := partition.Append(replica.AppendRequest{
			Batch: batch, RequireMinISR: true, LeaderEpoch: -1, Origin: storage.FromClient,
		})
		if err != nil {
			return err
		}
		if err := partition.AwaitCommit(ctx, appended); err != nil {
			return err
		}
	}
	return partition.Sync() // or a loss of power could keep the metadata's note and not the records
}

func (w writer) isEmptyAt(ctx context.Context, leader int32, id protocol.PartitionID) (bool, error) {
	asked := kmsg.NewListOffsetsRequestTopicPartition()
	asked.Partition, asked.Timestamp = id.Partition, latestOffset
	request := kmsg.NewPtrListOffsetsRequest()
	request.Version, request.ReplicaID = 7, replica.Consumer
	request.Topics = []kmsg.ListOffsetsRequestTopic{{
		Topic: w.topic.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked},
	}}
	response, err := w.peers.Do(ctx, leader, request)
	if err != nil {
		return false, err
	}
	for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
		for _, result := range topic.Partitions {
			return result.Offset == 0, protocol.ErrorOf(result.ErrorCode, nil)
		}
	}
	return false, errEmptyReply
}

func (w writer) produceAt(ctx context.Context, leader int32, id protocol.PartitionID, batch record.Batch) error {
	request := kmsg.NewPtrProduceRequest()
	request.Version, request.Acks, request.TimeoutMillis = 13, -1, int32(writeTimeout.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{
		TopicID: id.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: id.Partition, Records: batch}},
	}}
	response, err := w.peers.Do(ctx, leader, request)
	if err != nil {
		return err
	}
	for _, topic := range response.(*kmsg.ProduceResponse).Topics {
		for _, result := range topic.Partitions {
			return protocol.ErrorOf(result.ErrorCode, result.ErrorMessage)
		}
	}
	return errEmptyReply
}
