package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// This file serves tests, which wait for a group and clear the cluster between them.

// maxParallelShards bounds the shards that Clear works on at once.
const maxParallelShards = 64

// Progress is how far one group has got.
type Progress struct {
	State    string
	IsStable bool
	Members  int
	// Offsets has each partition that the members read or that has a committed offset.
	// One without an offset has a negative number. A share group has ShareLags instead.
	Offsets map[protocol.TopicPartition]int64
	// ShareLags has, by topic, the records that are not finished, or -1 if that is unknown.
	ShareLags map[string]int64
}

// Progress fails with NOT_COORDINATOR unless this broker coordinates the group.
func (s *Service) Progress(ctx context.Context, id string) (progress Progress, err error) {
	var status Status
	err = s.do(ctx, id, func(sh *shard, op *coordinator.Op) error {
		for _, status = range sh.statuses(op) {
			if status.ID == id {
				progress.Members = countMembers(sh.groups[id])
				return nil
			}
		}
		return errNoGroup(id)
	})
	if err != nil {
		return Progress{}, err
	}
	progress.State, progress.IsStable = status.State, status.State == stateStable
	for _, p := range status.positions {
		setIn(&progress.Offsets, protocol.TopicPartition{Topic: p.topic, Partition: p.id.Partition}, p.offset)
	}
	if status.Type == shareType {
		var unknown map[string]int64
		progress.ShareLags, unknown = s.shareLags(ctx, id)
		for topic := range unknown {
			progress.ShareLags[topic] = -1
		}
	}
	return progress, nil
}

func countMembers(g group) int {
	switch g := g.(type) {
	case *classicGroup:
		return len(g.members)
	case *consumerGroup:
		return len(g.members)
	case *shareGroup:
		return len(g.members)
	case *streamsGroup:
		return len(g.members)
	}
	return 0
}

// Clear deletes all offsets that this broker coordinates, and its groups without members.
// Members keep their partitions.
func (s *Service) Clear(ctx context.Context) error {
	return wait.InParallel(s.runtime.Partitions(), maxParallelShards, func(partition int32) error {
		var empty []string
		err := s.runtime.Do(ctx, partition, func(sh *shard, op *coordinator.Op) error {
			if len(sh.groups) == 0 {
				op.TolerateStale() // or each of the many empty shards would ask its followers
			}
			var tombstones []coordinator.Record
			for id, g := range sh.groups {
				if g.isEmpty() {
					empty = append(empty, id)
				}
				all := func(protocol.TopicPartition, storedOffset) bool { return true }
				tombstones = append(tombstones, sh.offsets.tombstones(id, all)...)
			}
			return op.WriteMany(tombstones...)
		})
		if err != nil {
			return err
		}
		for _, result := range s.DeleteGroups(ctx, Client{}, &kmsg.DeleteGroupsRequest{Groups: empty}).Groups {
			err := kerr.ErrorForCode(result.ErrorCode)
			if err != nil && !errors.Is(err, kerr.NonEmptyGroup) && !errors.Is(err, kerr.GroupIDNotFound) {
				return err
			}
		}
		return nil
	})
}
