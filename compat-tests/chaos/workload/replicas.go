package workload

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

// fetchBytes is small, so that reads begin and end inside transactions and segments.
const fetchBytes = 8 << 10

// readReplicas records what every replica holds, of the internal topics too. Any
// replica serves a consumer up to its own high watermark. Offline ones are left out.
func (r *Run) readReplicas(ctx context.Context) {
	topics := slices.Clone(r.topics)
	listed := r.await(ctx, "the list of topics", func(ctx context.Context) error {
		all, err := describe(ctx, r.control)
		for _, described := range all {
			if described.IsInternal {
				t := &topic{name: *described.Topic, label: *described.Topic, id: described.TopicID}
				t.partitions.Store(int32(len(described.Partitions)))
				r.log.SetPolicy(t.label, history.Internal)
				topics = append(topics, t)
			}
		}
		return err
	})
	for _, t := range topics {
		for number := int32(0); listed && number < t.partitions.Load(); number++ {
			if !r.await(ctx, fmt.Sprint("the replicas of ", t.partition(number)), func(ctx context.Context) error { return r.readPartition(ctx, t, number) }) {
				return
			}
		}
	}
}

// readPartition waits for no transaction to be open and for all replicas to be in sync.
func (r *Run) readPartition(ctx context.Context, t *topic, number int32) error {
	p, err := describePartition(ctx, r.control, t.name, number)
	if err != nil {
		return err
	}
	if len(p.ISR)+len(p.OfflineReplicas) < len(p.Replicas) {
		return fmt.Errorf("of %v only %v are in sync", p.Replicas, p.ISR)
	}
	end, err := r.readEnd(ctx, r.control, t.name, p, false)
	if err != nil {
		return err
	}
	followers := slices.DeleteFunc(slices.Clone(p.ISR), func(id int32) bool { return id == p.Leader })
	var copies []history.Copy
	for _, node := range append([]int32{p.Leader}, followers...) {
		for _, committed := range []bool{true, false} {
			replica := history.Copy{Partition: t.partition(number), Node: node, Committed: committed, End: end}
			if err := r.fillCopy(ctx, t, &replica); err != nil {
				return fmt.Errorf("node %d: %w", node, err)
			}
			copies = append(copies, replica)
		}
	}
	for _, replica := range copies {
		r.log.AddCopy(replica)
	}
	return nil
}

func (r *Run) fillCopy(ctx context.Context, t *topic, replica *history.Copy) error {
	number, position := replica.Partition.Number, int64(0)
	if t == r.trimmed {
		position = t.starts[number].Load()
	}
	for position < replica.End {
		fetched, next, err := fetchFrom(ctx, r.control.Broker(int(replica.Node)), t, number, position, replica.Committed)
		switch {
		case fetched.LogStartOffset > position: // the checker decides whether what is gone may be
			next = fetched.LogStartOffset
		case err != nil:
			return fmt.Errorf("at offset %d: %w", position, err)
		case fetched.LastStableOffset < replica.End || next <= position:
			return fmt.Errorf("at offset %d of %d, with high watermark %d and last stable offset %d",
				position, replica.End, fetched.HighWatermark, fetched.LastStableOffset)
		}
		for _, record := range fetched.Records {
			if record.Offset < replica.End {
				replica.Entries = append(replica.Entries, entryOf(record))
			}
		}
		position = next
	}
	return nil
}

func entryOf(r *kgo.Record) history.Entry {
	content := fmt.Appendf(nil, "%d %d %d %d %t %q %q", r.LeaderEpoch, r.ProducerID, r.ProducerEpoch, r.Timestamp.UnixMilli(), r.Value == nil, r.Key, r.Value)
	return history.Entry{Record: history.Record{Offset: r.Offset, Value: valueOf(r)}, Digest: crc32.ChecksumIEEE(content), Marker: r.Attrs.IsControl()}
}

// fetchFrom makes one fetch from one replica, and returns the offset to go on from.
func fetchFrom(ctx context.Context, replica *kgo.Broker, t *topic, number int32, offset int64, committed bool) (kgo.FetchPartition, int64, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = number, offset, fetchBytes
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	if committed {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, replica)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return kgo.FetchPartition{}, offset, err
	}
	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: offset, IsolationLevel: isolation(committed), Topic: t.name, Partition: number}
	fetched, next := kgo.ProcessFetchPartition(options, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched, next, fetched.Err
}
