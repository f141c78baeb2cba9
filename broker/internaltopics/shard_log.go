package internaltopics

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

const (
	// replayChunkBytes is how much of a partition a loading coordinator holds at once.
	replayChunkBytes     = 1 << 20
	defaultMaxBatchBytes = 100 << 20
)

// shardLog is a partition at one leader epoch. It implements coordinator.Log.
type shardLog struct {
	replicas    *replica.Manager
	view        func() *api.View
	topic       string
	partition   *replica.Partition
	leaderEpoch int32
}

var _ coordinator.TransactionalLog = (*shardLog)(nil)

// MaxBatchBytes leaves out the broker's message.max.bytes, which is meant for
// producers: a classic group, a commit and a transaction's list of partitions
// must each fit in one batch. A limit on the internal topic itself holds.
func (l *shardLog) MaxBatchBytes() int {
	view := l.view()
	settings, limit := view.TopicSettings(l.topic), defaultMaxBatchBytes
	if _, isSet := view.Image.Configs(metadata.TopicResource(l.topic))[config.TopicMaxMessageBytes.Name()]; isSet {
		limit = config.TopicMaxMessageBytes.Get(settings)
	}
	return min(limit, config.TopicSegmentBytes.Get(settings))
}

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
		Timestamp: -2, Isolation: storage.ToEnd, CurrentLeaderEpoch: l.leaderEpoch,
		ReplicaID: replica.DebuggingConsumer,
	})
	var chunk []byte
	for offset := start.Offset; err == nil; err = ctx.Err() {
		if chunk, err = l.read(offset, chunk[:0]); err != nil || len(chunk) == 0 {
			return err
		}
		if offset, err = record.VisitBatches(chunk, visit); err != nil {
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
