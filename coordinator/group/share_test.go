package group

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const shareSessionTimeout = 45 * time.Second

// shareFixture adds a share coordinator. Every partition ends at offset 100.
type shareFixture struct {
	*fixture
	stateLog *coordinatortest.Log
	settings ShareSettings
	epochs   map[string]int32
}

func shareScenario(t *testing.T, script func(*testing.T, *shareFixture)) {
	scenario(t, func(t *testing.T, base *fixture) {
		f := &shareFixture{fixture: base, stateLog: &coordinatortest.Log{}, epochs: map[string]int32{}}
		f.settings = ShareSettings{SessionTimeout: shareSessionTimeout, HeartbeatInterval: 5 * time.Second}
		states := share.New(nil, nil, 0)
		defer states.Close()
		f.options.Share = ShareOptions{
			MaxSize: 3, Settings: func(string) ShareSettings { return f.settings },
			State: &share.Client{
				Image: states.Image, EnsureTopic: func(context.Context) error { return nil },
				Send: func(ctx context.Context, _ int32, request kmsg.Request) (kmsg.Response, error) {
					return states.Handle(ctx, request)
				},
			},
		}
		f.options.EndOffsets = func(_ context.Context, ids []protocol.PartitionID) map[protocol.PartitionID]EndOffset {
			ends := map[protocol.PartitionID]EndOffset{}
			for _, id := range ids {
				ends[id] = EndOffset{Offset: 100}
			}
			return ends
		}
		f.cluster.OnChange = func(change metadata.Change) {
			states.ImageChanged(change)
			f.ImageChanged(change)
		}
		f.cluster.SetTopic(protocol.ShareStateTopic, 1)
		states.Lead(0, 0, f.stateLog)
		script(t, f)
	})
}

func (f *shareFixture) beatAt(member string, epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatResponse {
	return f.ShareGroupHeartbeat(f.t.Context(), testClient, &kmsg.ShareGroupHeartbeatRequest{
		GroupID: testGroup, MemberID: member, MemberEpoch: epoch, SubscribedTopicNames: topics,
	})
}

// beat returns the assignment in the answer, or "same" if it has none.
func (f *shareFixture) beat(member string, topics ...string) string {
	f.t.Helper()
	response := f.beatAt(member, f.epochs[member], topics...)
	f.expect(nil, response.ErrorCode)
	if f.epochs[member] = response.MemberEpoch; response.Assignment == nil {
		return "same"
	}
	byName := map[string][]int32{}
	for _, topic := range response.Assignment.TopicPartitions {
		byName[f.cluster.Image.TopicByID(topic.TopicID).Name] = topic.Partitions
	}
	return fmt.Sprint(byName)[len("map"):]
}

func (f *shareFixture) leave(member string) {
	f.expect(nil, f.beatAt(member, shareLeaveEpoch).ErrorCode)
	delete(f.epochs, member)
}

func (f *shareFixture) described() kmsg.ShareGroupDescribeResponseGroup {
	return f.ShareGroupDescribe(f.t.Context(), testClient, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{testGroup}}).Groups[0]
}

// starts returns each partition's start and lag. With no topics, it asks for all.
func (f *shareFixture) starts(topics ...shareOffsetsTopic) map[string]string {
	response := f.DescribeShareGroupOffsets(f.t.Context(), testClient, &kmsg.DescribeShareGroupOffsetsRequest{
		Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: testGroup, Topics: topics}},
	})
	starts := map[string]string{}
	for _, topic := range response.Groups[0].Topics {
		for _, p := range topic.Partitions {
			starts[fmt.Sprint(topic.Topic, p.Partition)] = fmt.Sprint(p.StartOffset, p.Lag)
		}
	}
	return starts
}

func (f *shareFixture) alter(topic string, partition int32, start int64) error {
	response := f.AlterShareGroupOffsets(f.t.Context(), testClient, &kmsg.AlterShareGroupOffsetsRequest{
		GroupID: testGroup, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
			Topic: topic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: partition, StartOffset: start}},
		}},
	})
	if response.ErrorCode != 0 {
		return kerr.ErrorForCode(response.ErrorCode)
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (f *shareFixture) deleteOffsets(topic string) error {
	response := f.DeleteShareGroupOffsets(f.t.Context(), testClient, &kmsg.DeleteShareGroupOffsetsRequest{
		GroupID: testGroup, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: topic}},
	})
	if response.ErrorCode != 0 {
		return kerr.ErrorForCode(response.ErrorCode)
	}
	return kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

func (f *shareFixture) deleteGroup() error {
	return kerr.ErrorForCode(f.DeleteGroups(f.t.Context(), testClient, &kmsg.DeleteGroupsRequest{Groups: []string{testGroup}}).Groups[0].ErrorCode)
}

func TestShareMembersComeAndGo(t *testing.T) {
	shareScenario(t, func(t *testing.T, f *shareFixture) {
		require.Equal(t, "[refunds:[0 1]]", f.beat("a", "refunds", "later"))
		require.Equal(t, "[refunds:[1]]", f.beat("b", "refunds"))
		f.failOver()
		stale := f.epochs["a"]
		require.Equal(t, "[refunds:[0]]", f.beat("a"))
		require.NotNil(t, f.beatAt("a", stale).Assignment, "a member that missed an answer gets it again")
		require.Equal(t, "same", f.beat("a"))
		f.expect(kerr.FencedMemberEpoch, f.beatAt("a", f.epochs["a"]+1).ErrorCode)
		f.expect(kerr.UnknownMemberID, f.beatAt("c", 1).ErrorCode)

		f.beat("c", "refunds")
		f.expect(kerr.GroupMaxSizeReached, f.beatAt("d", 0, "refunds").ErrorCode)
		f.leave("c")
		f.reload()
		f.pass(shareSessionTimeout - 1)
		f.beat("a")
		f.pass(1)
		require.Equal(t, "[refunds:[0 1]]", f.beat("a"))
		require.Len(t, f.described().Members, 1)

		f.leave("a")
		f.pass(30 * 24 * time.Hour)
		require.Equal(t, stateEmpty, f.described().GroupState)
	})
}

func TestShareGroupsFollowTopics(t *testing.T) {
	shareScenario(t, func(t *testing.T, f *shareFixture) {
		require.Equal(t, "[]", f.beat("a", "later"))
		f.cluster.SetTopic("later", 1)
		require.Equal(t, "[later:[0]]", f.beat("a"))
		f.cluster.SetTopic("later", 2)
		require.Equal(t, "[later:[0 1]]", f.beat("a"))
		require.Equal(t, map[string]string{"later0": "-1 -1", "later1": "0 100"}, f.starts(), "an added partition is read from its beginning")

		f.cluster.DeleteTopic("later")
		require.Equal(t, "[]", f.beat("a"))
		f.cluster.SetTopic("later", 1)
		require.Equal(t, "[later:[0]]", f.beat("a"))
		require.Equal(t, "[refunds:[0 1]]", f.beat("a", "refunds"))
	})
}

func TestSharePartitionsAreAssignedOnlyOnceTheyHaveState(t *testing.T) {
	shareScenario(t, func(t *testing.T, f *shareFixture) {
		f.stateLog.Hold()
		require.Equal(t, "[]", f.beat("a", "refunds"))
		f.failOver()
		f.stateLog.Release()
		require.Equal(t, "[refunds:[0 1]]", f.beat("a"))
	})
}

func TestShareAssignmentInterval(t *testing.T) {
	shareScenario(t, func(t *testing.T, f *shareFixture) {
		f.settings.AssignmentInterval = time.Second
		f.beat("a", "refunds")
		require.Equal(t, "[]", f.beat("b", "refunds"))
		f.pass(time.Second)
		require.Equal(t, "[refunds:[1]]", f.beat("b"))
	})
}

func TestAlteringAndDeletingShareOffsets(t *testing.T) {
	shareScenario(t, func(t *testing.T, f *shareFixture) {
		require.Equal(t, kerr.GroupIDNotFound, f.deleteOffsets("refunds"))
		require.Equal(t, kerr.UnknownTopicOrPartition, f.alter("refunds", -1, 0))
		require.NoError(t, f.alter("refunds", 0, 10))
		require.NoError(t, f.alter("refunds", 0, 40))
		require.NoError(t, f.alter("orders", 5, 7))

		f.beat("a", "refunds")
		for _, err := range []error{f.alter("refunds", 0, 0), f.deleteOffsets("refunds"), f.deleteGroup()} {
			require.Equal(t, kerr.NonEmptyGroup, err)
		}
		f.leave("a")
		f.failOver()
		require.Equal(t, map[string]string{"refunds0": "40 60", "refunds1": "0 100", "orders5": "7 93"}, f.starts())

		require.Equal(t, kerr.UnknownTopicOrPartition, f.deleteOffsets("none"))
		require.NoError(t, f.deleteOffsets("refunds"))
		require.Equal(t, kerr.UnknownTopicOrPartition, f.deleteOffsets("refunds"))
		require.Equal(t, map[string]string{"orders5": "7 93"}, f.starts())
		require.Equal(t, map[string]string{"refunds0": "-1 -1"}, f.starts(shareOffsetsTopic{Topic: "refunds", Partitions: []int32{0}}))
	})
}

func TestAShareGroupOutlivesItsState(t *testing.T) {
	shareScenario(t, func(t *testing.T, f *shareFixture) {
		f.beat("a", "orders")
		f.leave("a")
		f.stateLog.FailAppends(kerr.NotEnoughReplicas)
		deleting := send(f.fixture, f.deleteGroup)
		require.Equal(t, kerr.CoordinatorLoadInProgress, f.alter("orders", 0, 0))
		require.Equal(t, "[]", f.beat("b", "orders"), "state that is being deleted is not handed out")
		f.leave("b")
		require.Equal(t, kerr.CoordinatorNotAvailable, <-deleting.answer)

		f.stateLog.FailAppends(nil)
		f.failOver()
		require.NoError(t, f.deleteGroup())
		f.expect(kerr.GroupIDNotFound, f.described().ErrorCode)
		for _, log := range []*coordinatortest.Log{f.log, f.stateLog} {
			compacted, err := log.Compacted()
			require.NoError(t, err)
			require.Empty(t, compacted.Batches())
		}
	})
}

func TestShareAssignorCoversBalancesAndSticks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topic := sharedTopic{id: protocol.UUID{1}, name: "t"}
		members, targets := map[string]*shareMember{}, map[string]shareAssignment{}
		previous := func(id string) shareAssignment { return targets[id] }
		for range rapid.IntRange(1, 6).Draw(t, "rounds") {
			for range rapid.IntRange(0, 6).Draw(t, "new partitions") {
				topic.partitions = append(topic.partitions, int32(len(topic.partitions)))
			}
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 12), 1, 8).Draw(t, "toggled members") {
				if id := strconv.Itoa(n); members[id] == nil {
					members[id] = &shareMember{subscription: []string{"t"}}
				} else {
					delete(members, id)
					delete(targets, id)
				}
			}
			if len(members) == 0 || len(topic.partitions) == 0 {
				continue
			}
			targets = assignShares(members, shareAssignment{topic}, previous)
			readers, sizes := map[int32]int{}, []int{}
			for _, target := range targets {
				sizes = append(sizes, len(target.of(topic.id)))
				for _, partition := range target.of(topic.id) {
					readers[partition]++
				}
			}
			counts := slices.Collect(maps.Values(readers))
			require.Len(t, readers, len(topic.partitions))
			require.Positive(t, slices.Min(sizes))
			require.LessOrEqual(t, slices.Max(sizes)-slices.Min(sizes), 1)
			require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1)
			require.Equal(t, targets, assignShares(members, shareAssignment{topic}, previous), "nothing moves without a reason")
		}
	})
}

func TestShareAssignorGivesMembersOnlyTheirTopics(t *testing.T) {
	a, b := sharedTopic{protocol.UUID{1}, "a", []int32{0, 1}}, sharedTopic{protocol.UUID{2}, "b", []int32{0}}
	targets := assignShares(map[string]*shareMember{
		"both": {subscription: []string{"a", "b"}}, "only a": {subscription: []string{"a"}}, "neither": {subscription: []string{"c"}},
	}, shareAssignment{a, b}, func(string) shareAssignment { return nil })
	require.Equal(t, map[string]shareAssignment{
		"both":    {{id: a.id, partitions: []int32{0}}, {id: b.id, partitions: []int32{0}}},
		"only a":  {{id: a.id, partitions: []int32{1}}},
		"neither": nil,
	}, targets)
}
