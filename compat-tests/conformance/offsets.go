package conformance

import (
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	firstOffsetsByID       = 10
	maxOffsetMetadataBytes = 4096
)

func init() {
	add("committed offsets",
		suite.Wire("stores offset, epoch and metadata", storesCommits, kmsg.OffsetCommit, kmsg.OffsetFetch),
		suite.Wire("answers -1 when nothing is committed", nothingCommitted, kmsg.OffsetFetch),
		suite.Wire("lists all of a group's offsets", fetchesAllOffsets, kmsg.OffsetFetch).From(2),
		suite.Wire("answers for several groups", fetchesSeveralGroups, kmsg.OffsetFetch).From(8),
		suite.Wire("judges each partition of a commit", judgesCommitPartitions, kmsg.OffsetCommit),
		suite.Wire("takes outside commits only while the group is empty", outsideCommits, kmsg.OffsetCommit),
		suite.Wire("takes commits while joins are gathered", commitsDuringRebalance, kmsg.OffsetCommit),
		suite.Wire("drops the offsets of a deleted topic", dropsOffsetsWithTopic),
		suite.Wire("deletes offsets that no member needs", deletesOffsets, kmsg.OffsetDelete),
	)
}

// committedAt returns what a group has committed in partition 0.
func committedAt(t *suite.T, group string, topic suite.Topic) kmsg.OffsetFetchResponseTopicPartition {
	return suite.Offsets(suite.OK(t, suite.OffsetFetch(group, &topic, 0)))[0]
}

func storesCommits(t *suite.T) {
	topic, group := t.Topic(1), t.Group()
	req := suite.OffsetCommit(group, topic, 0, 42)
	p := &req.Topics[0].Partitions[0]
	p.LeaderEpoch, p.Metadata = 7, kmsg.StringPtr("nöte")
	suite.OK(t, req)
	got := committedAt(t, group, topic)
	require.EqualValues(t, 42, got.Offset)
	require.Equal(t, "nöte", *got.Metadata)
	require.EqualValues(t, since(t.Version(kmsg.OffsetCommit), 6, 7, -1), got.LeaderEpoch)

	for _, offset := range []int64{3, -5} {
		req = suite.OffsetCommit(group, topic, 0, offset)
		req.RetentionTimeMillis = 3_600_000
		suite.OK(t, req)
		got = committedAt(t, group, topic)
		require.Equal(t, offset, got.Offset)
		require.Equal(t, kmsg.StringPtr(""), got.Metadata)
	}
}

func nothingCommitted(t *suite.T) {
	topic, missing, group := t.Topic(2), t.MissingTopic(), t.Group()
	for range 2 {
		offsets := suite.Offsets(suite.OK(t, suite.OffsetFetch(group, &topic, 0, 9)))
		require.Len(t, offsets, 2)
		for _, p := range offsets {
			require.EqualValues(t, -1, p.Offset)
			require.EqualValues(t, -1, p.LeaderEpoch)
			require.Equal(t, kmsg.StringPtr(""), p.Metadata)
		}
		suite.Fails(t, suite.OffsetFetch(group, &missing, 0), since(t.Version(kmsg.OffsetFetch), firstOffsetsByID, kerr.UnknownTopicID, nil))
		suite.OK(t, suite.OffsetCommit(group, topic, 1, 5))
	}
}

func fetchesAllOffsets(t *suite.T) {
	first, second, group := t.Topic(3), t.Topic(1), t.Group()
	all := suite.OffsetFetch(group, nil)
	all.RequireStable = true
	require.Empty(t, suite.Offsets(suite.OK(t, all)))
	suite.OK(t, suite.OffsetCommit(group, first, 0, 1))
	suite.OK(t, suite.OffsetCommit(group, first, 2, 2))
	suite.OK(t, suite.OffsetCommit(group, second, 0, 3))
	require.Len(t, suite.Offsets(suite.OK(t, all)), 3)

	all.Topics, all.Groups[0].Topics = []kmsg.OffsetFetchRequestTopic{}, []kmsg.OffsetFetchRequestGroupTopic{}
	require.Empty(t, suite.Offsets(suite.OK(t, all)), "an empty list is not a null one")
}

func fetchesSeveralGroups(t *suite.T) {
	topic, first, second := t.Topic(1), t.Group(), t.Group()
	suite.OK(t, suite.OffsetCommit(first, topic, 0, 1))
	suite.OK(t, suite.OffsetCommit(second, topic, 0, 2))
	req := suite.OffsetFetch(first, &topic, 0)
	req.Groups = append(req.Groups, suite.OffsetFetch(second, nil).Groups[0], suite.OffsetFetch(t.Group(), nil).Groups[0])
	resp := suite.OK(t, req)
	require.Len(t, resp.Groups, 3)
	require.Len(t, suite.Offsets(resp), 2)
}

func judgesCommitPartitions(t *suite.T) {
	topic, group := t.Topic(2), t.Group()
	unknown := since(t.Version(kmsg.OffsetCommit), firstOffsetsByID, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.OffsetCommit(group, t.MissingTopic(), 0, 1), unknown)
	suite.Fails(t, suite.OffsetCommit(group, topic, -1, 1), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.DeleteGroups(group), kerr.GroupIDNotFound)

	req := suite.OffsetCommit(group, topic, 0, 1)
	req.Topics[0].Partitions = nil
	for partition, size := range []int{maxOffsetMetadataBytes, maxOffsetMetadataBytes + 1, 0} {
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset, p.Metadata = int32(partition), 1, kmsg.StringPtr(strings.Repeat("m", size))
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	want := []*kerr.Error{nil, kerr.OffsetMetadataTooLarge, kerr.UnknownTopicOrPartition}
	for _, p := range suite.Do(t, req).Topics[0].Partitions {
		require.Equal(t, want[p.Partition], suite.FirstError(p))
	}
	require.Len(t, suite.Offsets(suite.OK(t, suite.OffsetFetch(group, nil))), 1)

	// A commit that reaches the coordinator makes its group, even if it stores nothing.
	req.Group, req.Topics[0].Partitions = t.Group(), req.Topics[0].Partitions[1:2]
	suite.Fails(t, req, kerr.OffsetMetadataTooLarge)
	suite.OK(t, suite.DeleteGroups(req.Group))
}

func outsideCommits(t *suite.T) {
	topic, group := t.Topic(1), t.Group()
	claiming := suite.OffsetCommit(group, topic, 0, 1)
	claiming.Generation, claiming.MemberID = 1, "stranger"
	suite.Fails(t, claiming, since(t.Version(kmsg.OffsetCommit), 9, kerr.GroupIDNotFound, kerr.IllegalGeneration))

	outside := suite.OffsetCommit(group, topic, 0, 1)
	suite.OK(t, outside)
	suite.Fails(t, claiming, kerr.UnknownMemberID)
	m := newMember(t, group, "a").found()
	suite.Fails(t, outside, kerr.UnknownMemberID)
	suite.Fails(t, claiming, kerr.UnknownMemberID)
	suite.OK(t, m.commit(topic, 2))
	suite.OK(t, m.leave())
	require.EqualValues(t, 2, committedAt(t, group, topic).Offset)
	suite.OK(t, outside)
}

func commitsDuringRebalance(t *suite.T) {
	topic, group := t.Topic(1), t.Group()
	m := newMember(t, group, "a").found()
	newMember(t, group, "b").startJoin()
	m.awaitRebalance()
	stale := m.commit(topic, 1)
	suite.OK(t, stale)
	m.joinNow()
	suite.Fails(t, m.commit(topic, 2), kerr.RebalanceInProgress)
	suite.OK(t, m.sync(m))
	suite.Fails(t, stale, kerr.IllegalGeneration)
	require.EqualValues(t, 1, committedAt(t, group, topic).Offset)
}

func dropsOffsetsWithTopic(t *suite.T) {
	doomed, kept, group := t.Topic(1), t.Topic(1), t.Group()
	suite.OK(t, suite.OffsetCommit(group, doomed, 0, 1))
	suite.OK(t, suite.OffsetCommit(group, kept, 0, 2))
	fresh := recreate(t, doomed)
	t.Await("the offset is gone", func() bool { return len(suite.Offsets(suite.OK(t, suite.OffsetFetch(group, nil)))) == 1 })
	require.EqualValues(t, -1, committedAt(t, group, fresh).Offset)
}

func deletesOffsets(t *suite.T) {
	read, unread, group := t.Topic(1), t.Topic(1), t.Group()
	suite.Fails(t, suite.OffsetDelete(group, read, 0), kerr.GroupIDNotFound)
	suite.Fails(t, suite.OffsetDelete("", read, 0), kerr.InvalidGroupID)
	m := newConsumerMember(t, group, read).found()
	suite.OK(t, m.commit(read, 1))
	suite.OK(t, m.commit(unread, 2))
	suite.Fails(t, suite.OffsetDelete(group, read, 0), kerr.GroupSubscribedToTopic)
	suite.Fails(t, suite.OffsetDelete(group, unread, 1), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.OffsetDelete(group, t.MissingTopic(), 0), kerr.UnknownTopicOrPartition)
	suite.OK(t, suite.OffsetDelete(group, unread, 0))
	suite.OK(t, suite.OffsetDelete(group, unread, 0))
	require.EqualValues(t, -1, committedAt(t, group, unread).Offset)
	suite.OK(t, m.leave())
	suite.OK(t, suite.OffsetDelete(group, read, 0))

	// The broker cannot read the subscriptions of other protocol types.
	other := newMember(t, t.Group(), "worker").found()
	suite.Fails(t, suite.OffsetDelete(other.join.Group, read, 0), kerr.NonEmptyGroup)
}
