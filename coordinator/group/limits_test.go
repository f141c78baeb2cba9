package group

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
)

func (f *fixture) editShard(edit func(*shard)) {
	require.NoError(f.t, f.runtime.Do(f.t.Context(), 0, func(s *shard, _ *coordinator.Op) error { edit(s); return nil }))
}

func TestAFullShardRefusesOnlyNewGroups(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.commit("orders", 1)
		f.editShard(func(s *shard) {
			for filler := newClassicGroup(s, ""); len(s.groups) < maxGroupsPerShard; {
				s.groups[strconv.Itoa(len(s.groups))] = filler
			}
		})
		f.commit("orders", 2)

		commit := commitRequest(8, "orders", 1)
		commit.Group = "new"
		f.expect(kerr.PolicyViolation, f.commitWith(commit))
		classic := f.classic("range")
		classic.request.Group = "new"
		f.expect(kerr.PolicyViolation, classic.joinOnce().done().ErrorCode)
		f.expect(kerr.PolicyViolation, f.ConsumerGroupHeartbeat(t.Context(), Client{}, &kmsg.ConsumerGroupHeartbeatRequest{
			Group: "new", SubscribedTopicNames: []string{"orders"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}).ErrorCode)
		f.editShard(func(s *shard) {
			_, err := s.shareGroupOrNew("new")
			require.ErrorIs(t, err, kerr.PolicyViolation)
		})
	})
}

func TestAFullShardRefusesOnlyNewOffsets(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.editShard(func(s *shard) { s.offsets.committedCount = maxOffsetsPerShard - 1 })
		f.commit("orders", 1)
		f.commit("orders", 2)
		f.expect(kerr.InvalidCommitOffsetSize, f.commitWith(commitRequest(8, "refunds", 1)))
		f.expect(nil, f.deleteGroup())
		f.commit("refunds", 1)
	})
}
