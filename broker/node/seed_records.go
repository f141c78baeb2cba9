package node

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
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// Three things keep a topic's first records from being written twice:
//   - A partition gets them as one batch, and only while it is empty, so a crash
//     leaves it with all or none.
//   - Every node sends that batch as the same idempotent producer, so of two that
//     both saw the partition empty the leader takes the second for a retry.
//   - Once all partitions have theirs, the metadata says so. After that, neither
//     new partitions nor an edited file add any, and a start needs no leader.
const (
	seedProducerID   = math.MaxInt64 // ids are given out from zero up
	seedMarkName     = "topic.id"    // a topic made again under its name has another
	seedRetryDelay   = 20 * time.Millisecond
	seedWriteTimeout = 10 * time.Second
	latestOffset     = -1
)

// WriteFirstRecords gives a topic, once in its life, the batches that build makes
// with the given header. local holds the nodes of this process.
func (n *Node) WriteFirstRecords(ctx context.Context, name string, local []*Node,
	build func(header record.Header, partitions int32, settings *config.ResourceValues) (map[int32]record.Batch, error),
) error {
	topic, mark := n.image().Topic(name), metadata.Resource{Type: metadata.SeedMark, Name: name}
	if topic == nil {
		return errors.New("the topic has been deleted")
	}
	if n.image().Configs(mark)[seedMarkName] == topic.ID.String() {
		return nil
	}
	batches, err := build(record.Header{ProducerID: seedProducerID}, int32(len(topic.Partitions)), n.settings.topic(n.image(), name))
	if err != nil {
		return err
	}
	w := firstWriter{node: n, local: local, peers: newPeers(n.dialBroker), topic: topic}
	defer w.peers.close()
	for _, partition := range slices.Sorted(maps.Keys(batches)) {
		err := w.write(ctx, protocol.PartitionID{Topic: topic.ID, Partition: partition}, batches[partition])
		if errors.Is(err, kerr.MessageTooLarge) {
			return fmt.Errorf("those of partition %d are written as one batch of %d bytes; raise the topic's %s to that",
				partition, len(batches[partition]), config.TopicMaxMessageBytes.Name())
		} else if err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
	}
	return n.ensureConfigs(ctx, mark, map[string]string{seedMarkName: topic.ID.String()})
}

type firstWriter struct {
	node  *Node
	local []*Node
	peers *peers
	topic *metadata.Topic
}

// write tries until the partition has committed records, or no more tries can help.
func (w firstWriter) write(ctx context.Context, id protocol.PartitionID, batch record.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, config.InitialRegistrationTimeout.Get(w.node.Settings))
	defer cancel()
	for {
		err := w.attempt(ctx, id, batch)
		if kind, ok := errors.AsType[*kerr.Error](err); err == nil || ok && !kind.Retriable && kind != kerr.OutOfOrderSequenceNumber {
			return err
		}
		select {
		case <-time.After(seedRetryDelay):
		case <-ctx.Done():
			return err
		}
	}
}

func (w firstWriter) attempt(ctx context.Context, id protocol.PartitionID, batch record.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, seedWriteTimeout)
	defer cancel()
	state := w.node.image().Partition(id)
	if state == nil || state.Leader < 0 {
		return kerr.LeaderNotAvailable
	}
	if at := slices.IndexFunc(w.local, func(n *Node) bool { return n.id == state.Leader }); at >= 0 {
		return w.local[at].appendIfEmpty(ctx, id, batch)
	}
	if isEmpty, err := w.isEmptyAt(ctx, state.Leader, id); err != nil || !isEmpty {
		return err
	}
	return w.produceAt(ctx, state.Leader, id, batch)
}

func (n *Node) appendIfEmpty(ctx context.Context, id protocol.PartitionID, batch record.Batch) error {
	partition, err := n.replicas.Partition(id)
	if err != nil {
		return err
	}
	end, err := partition.ListOffset(replica.ListOffsetRequest{Timestamp: latestOffset, CurrentLeaderEpoch: -1, ReplicaID: replica.Consumer})
	if err != nil {
		return err
	}
	if end.Offset == 0 {
		if batch, err = partition.Validate(slices.Clone(batch), true); err != nil { // the log stamps it in place
			return err
		}
		appended, err := partition.Append(replica.AppendRequest{Batch: batch, RequireMinISR: true, LeaderEpoch: -1, Origin: storage.FromClient})
		if err != nil {
			return err
		}
		if err := partition.AwaitCommit(ctx, appended); err != nil {
			return err
		}
	}
	return partition.Sync() // or a loss of power could keep the mark and not the records
}

func (w firstWriter) isEmptyAt(ctx context.Context, leader int32, id protocol.PartitionID) (bool, error) {
	asked := kmsg.NewListOffsetsRequestTopicPartition()
	asked.Partition, asked.Timestamp = id.Partition, latestOffset
	request := kmsg.NewPtrListOffsetsRequest()
	request.Version, request.ReplicaID = 7, replica.Consumer
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: w.topic.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{asked}}}
	response, err := w.peers.do(ctx, leader, request)
	if err != nil {
		return false, err
	}
	for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
		for _, result := range topic.Partitions {
			return result.Offset == 0, refusalOf(result.ErrorCode, nil)
		}
	}
	return false, errEmptyReply
}

func (w firstWriter) produceAt(ctx context.Context, leader int32, id protocol.PartitionID, batch record.Batch) error {
	request := kmsg.NewPtrProduceRequest()
	request.Version, request.Acks, request.TimeoutMillis = 13, -1, int32(seedWriteTimeout.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{TopicID: id.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: id.Partition, Records: batch}}}}
	response, err := w.peers.do(ctx, leader, request)
	if err != nil {
		return err
	}
	for _, topic := range response.(*kmsg.ProduceResponse).Topics {
		for _, result := range topic.Partitions {
			return refusalOf(result.ErrorCode, result.ErrorMessage)
		}
	}
	return errEmptyReply
}

var errEmptyReply = errors.New("the leader's reply leaves the partition out")
