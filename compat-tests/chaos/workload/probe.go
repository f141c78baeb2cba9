package workload

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

// groupSuffix makes a group's name of a role's.
const groupSuffix = "-group"

// probeOffsets keeps asking for end offsets and group offsets. Errors are what
// faults are expected to bring, and only answers are judged.
func probeOffsets(w *worker) error {
	c, err := w.connect()
	if err != nil {
		return err
	}
	defer c.end()
	for w.pause(2) {
		t := pick(w.random, w.topics...)
		if described, err := describe(c.life, c.Client, t.name); err == nil {
			for _, p := range described[0].Partitions {
				_, _ = w.readEnd(c.life, c.Client, t.name, p, w.oneIn(2))
			}
		}
		if len(w.groups) > 0 {
			if g := pick(w.random, w.groups...); g.kind != shared {
				_, _ = w.readGroupOffsets(c.life, c.Client, g)
			}
		}
	}
	return nil
}

// readEnd asks a partition's leader, in the epoch given, and records the answer.
func (r *Run) readEnd(ctx context.Context, c *kgo.Client, topic string, p kmsg.MetadataResponseTopicPartition, stable bool) (int64, error) {
	if p.Leader < 0 {
		return 0, kerr.LeaderNotAvailable
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.TimeoutMillis = adminTimeoutMs
	if stable {
		req.IsolationLevel = 1
	}
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{
		Partition: p.Partition, CurrentLeaderEpoch: p.LeaderEpoch, Timestamp: -1,
	}}}}
	began := r.log.Now()
	resp, err := req.RequestWith(ctx, c.Broker(int(p.Leader)))
	if err != nil {
		return 0, err
	}
	answer := resp.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 {
		r.log.AddEndOffset(history.EndOffset{
			Partition: history.Partition{Topic: topic, Number: p.Partition}, Stable: stable, LeaderEpoch: p.LeaderEpoch, Offset: answer.Offset, Began: began,
		})
	}
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

// readGroupOffsets records and returns a group's stable offsets.
func (r *Run) readGroupOffsets(ctx context.Context, c *kgo.Client, g group) (map[history.Partition]int64, error) {
	found := adminOf(c).FindGroupCoordinators(ctx, g.name)[g.name]
	if found.Err != nil {
		return nil, found.Err
	}
	coordinator, began := c.Broker(int(found.NodeID)), r.log.Now()
	offsets := map[history.Partition]int64{}
	for _, t := range g.topics {
		answers, err := fetchOffsets(ctx, coordinator, g.name, t)
		for _, p := range answers {
			if err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode)); p.ErrorCode == 0 {
				offsets[t.partition(p.Partition)] = p.Offset
				r.log.AddGroupOffset(history.GroupOffset{Group: g.name, Partition: t.partition(p.Partition), Offset: p.Offset, Began: began})
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return offsets, nil
}

func fetchOffsets(ctx context.Context, from kmsg.Requestor, group string, t *topic) ([]kmsg.OffsetFetchResponseGroupTopicPartition, error) {
	wanted := kmsg.OffsetFetchRequestGroupTopic{Topic: t.name, TopicID: t.id}
	for number := range t.partitions.Load() {
		wanted.Partitions = append(wanted.Partitions, number)
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.RequireStable = true
	req.Groups = []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{wanted}}}
	resp, err := req.RequestWith(ctx, from)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(resp.Groups[0].ErrorCode); err != nil {
		return nil, err
	}
	return resp.Groups[0].Topics[0].Partitions, nil
}
