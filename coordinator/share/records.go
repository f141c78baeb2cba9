package share

import (
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// Every record is Kafka's ShareSnapshot, a partition's whole state. That is
// small, because finished records leave it, and it lets compaction keep the topic
// short. Kafka's ShareUpdate is never written.
const keySnapshot = 0

// key is Kafka's SharePartitionKey: one group in one partition.
type key struct {
	group string
	protocol.PartitionID
}

func (k *key) fields(c *codec.Codec) {
	codec.String(c, &k.group)
	codec.UUID(c, &k.Topic)
	codec.Int32(c, &k.Partition)
}

type snapshot struct {
	State
	snapshotEpoch        int32
	createdMs, writtenMs int64
}

func (s *snapshot) fields(c *codec.Codec) {
	codec.Int32(c, &s.snapshotEpoch)
	codec.Int32(c, &s.StateEpoch)
	codec.Int32(c, &s.LeaderEpoch)
	codec.Int64(c, &s.StartOffset)
	codec.Int64(c, &s.createdMs)
	codec.Int64(c, &s.writtenMs)
	codec.List(c, &s.Batches, func(c *codec.Codec, r *StateBatch) {
		codec.Int64(c, &r.First)
		codec.Int64(c, &r.Last)
		codec.Int8(c, (*int8)(&r.State))
		codec.Int16(c, &r.DeliveryCount)
		codec.Tags(c)
	})
	codec.Tags(c, codec.Tag{
		Present: s.DeliveryCompleteCount != -1,
		Fields:  func(c *codec.Codec) { codec.Int32(c, &s.DeliveryCompleteCount) },
	})
}
