package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// updateCoordinators makes each coordinator follow the leadership of its topic.
func (n *Node) updateCoordinators(change metadata.Change) {
	for name, internal := range n.coordinators {
		shards := internal.shards
		shards.ImageChanged(change)
		before, after := change.Old.Topic(name), change.New.Topic(name)
		if before == after {
			continue
		}
		if before != nil && (after == nil || after.ID != before.ID) {
			for index := range before.Partitions {
				shards.Resign(int32(index), -1)
			}
			before = nil
		}
		if after != nil {
			for index := range after.Partitions {
				n.updateShard(shards, after, before.Partition(int32(index)), int32(index))
			}
		}
	}
}

func (n *Node) updateShard(shards coordinator.Shards, topic *metadata.Topic, before *metadata.Partition, index int32) {
	after := topic.Partitions[index]
	wasLeader := before != nil && before.Leader == n.id
	switch {
	case after.Leader != n.id && wasLeader:
		shards.Resign(index, after.LeaderEpoch)
	case after.Leader == n.id && (!wasLeader || before.LeaderEpoch != after.LeaderEpoch):
		partition, err := n.replicas.Partition(protocol.PartitionID{Topic: topic.ID, Partition: index})
		if err != nil {
			n.Logger.Error("cannot coordinate from a partition", zap.String("topic", topic.Name), zap.Int32("partition", index), zap.Error(err))
			shards.Resign(index, -1)
			return
		}
		maxBatchBytes := func() int { return n.maxCoordinatorBatchBytes(topic.Name) }
		shards.Lead(index, after.LeaderEpoch, &shardLog{n.replicas, partition, after.LeaderEpoch, maxBatchBytes})
	}
}

// replayChunkBytes is how much of a partition a loading coordinator holds at once.
const replayChunkBytes = 1 << 20

// shardLog is a partition at one leader epoch. It implements coordinator.Log.
type shardLog struct {
	replicas      *replica.Manager
	partition     *replica.Partition
	leaderEpoch   int32
	maxBatchBytes func() int
}

func (l *shardLog) MaxBatchBytes() int { return l.maxBatchBytes() }

var _ coordinator.TransactionalLog = (*shardLog)(nil)

func (l *shardLog) Append(batch record.Batch) (endOffset int64, err error) {
	return l.AppendTransactional(batch, coordinator.Permit{})
}

func (l *shardLog) AppendTransactional(batch record.Batch, permit coordinator.Permit) (endOffset int64, err error) {
	appended, err := l.partition.Append(replica.AppendRequest{
		Batch: batch, RequireMinISR: true, LeaderEpoch: l.leaderEpoch, Origin: storage.FromCoordinator,
		Guard: permit.Guard, TransactionV2: permit.V2,
	})
	return appended.EndOffset, err
}

func (l *shardLog) IsCommitted(endOffset int64) bool {
	committed, _ := l.partition.Committed(l.endingAt(endOffset)) // AwaitCommit reports the error
	return committed
}

func (l *shardLog) AwaitCommit(ctx context.Context, endOffset int64) error {
	return l.partition.AwaitCommit(ctx, l.endingAt(endOffset))
}

func (l *shardLog) Confirm(ctx context.Context) error {
	err := l.replicas.Confirm(ctx, replica.Claim{Partition: l.partition, LeaderEpoch: l.leaderEpoch})[0]
	if _, mayLead := errors.AsType[*replica.UnconfirmedError](err); mayLead {
		return protocol.Errorf(kerr.CoordinatorNotAvailable, "%s", *protocol.Message(err))
	}
	return err
}

func (l *shardLog) endingAt(endOffset int64) replica.Appended {
	return replica.Appended{Appended: storage.Appended{EndOffset: endOffset}, LeaderEpoch: l.leaderEpoch}
}

// Replay reads to the log's end, not its high watermark: what lies between will
// be committed under this leader.
func (l *shardLog) Replay(ctx context.Context, visit func(record.Batch) error) error {
	start, err := l.partition.ListOffset(replica.ListOffsetRequest{
		Timestamp: -2, Isolation: storage.ToEnd, CurrentLeaderEpoch: l.leaderEpoch, ReplicaID: replica.DebuggingConsumer,
	})
	var chunk []byte
	for offset := start.Offset; err == nil; err = ctx.Err() {
		if chunk, err = l.read(offset, chunk[:0]); err != nil || len(chunk) == 0 {
			return err
		}
		if offset, err = visitBatches(chunk, visit); err != nil {
			return err
		}
	}
	return err
}

func (l *shardLog) read(offset int64, into []byte) ([]byte, error) {
	result, err := l.partition.Read(replica.ReadRequest{
		Offset: offset, MaxBytes: replayChunkBytes, AtLeastOne: true, Isolation: storage.ToEnd,
		CurrentLeaderEpoch: l.leaderEpoch, LastFetchedEpoch: -1, ReplicaID: replica.DebuggingConsumer, LeaderOnly: true,
	})
	if err != nil {
		return nil, err
	}
	defer result.Region.Release()
	return result.Region.AppendTo(into)
}

// visitBatches returns the offset that follows the last batch.
func visitBatches(data []byte, visit func(record.Batch) error) (next int64, err error) {
	for len(data) > 0 {
		var batch record.Batch
		if batch, data, err = record.Next(data); err != nil {
			return 0, err
		}
		if err := batch.CheckCRC(); err != nil {
			return 0, fmt.Errorf("the batch at offset %d: %w", batch.BaseOffset(), err)
		}
		if err := visit(batch); err != nil {
			return 0, err
		}
		next = batch.LastOffset() + 1
	}
	return next, nil
}
