package conformance

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("consumer groups", withConsumerSettings(
		suite.Wire("a classic group migrates and returns", migrationThereAndBack, membershipAPIs...),
		suite.Wire("a classic member joins a consumer group", classicJoinsConsumers, membershipAPIs...),
		suite.Wire("a static member changes protocol", staticMemberChangesProtocol),
		suite.Wire("the join that ends a consumer group is answered at once", joinEndsConsumerGroup),
		suite.Wire("a group of workers cannot migrate", workersCannotMigrate, consumerAPIs...),
		suite.Wire("an empty group changes type and keeps its offsets", emptyGroupChangesType, consumerAPIs...),
	)...)
	add("stock clients", withConsumerSettings(
		suite.Stock("consumer protocol members share partitions and resume", stockConsumerProtocol, kmsg.ConsumerGroupHeartbeat),
	)...)
}

// foundOwning makes m the only member of a classic group, with partition 0 of a topic.
func (m *member) foundOwning(topic suite.Topic) {
	m.joinNow()
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic.Name, Partitions: []int32{0}}}}
	sync := m.sync(m)
	sync.GroupAssignment[0].MemberAssignment = assignment.AppendTo(nil)
	suite.OK(m.conn, sync)
}

// rejoinAndSync returns the number of topics in the member's new assignment.
func (m *member) rejoinAndSync() int {
	m.joinNow()
	var assignment kmsg.ConsumerMemberAssignment
	require.NoError(m.t, assignment.ReadFrom(suite.OK(m.conn, m.sync()).MemberAssignment))
	return len(assignment.Topics)
}

func migrationThereAndBack(t *suite.T) {
	kept, other, group := t.Topic(1), t.Topic(1), t.Group()
	classic := newConsumerMember(t, group, kept)
	classic.foundOwning(kept)
	modern := newConsumer(t, group, "modern", other).join()
	require.Len(t, modern.partitions(other), 1)
	requireConsumerGroup(t, group, "Reconciling", 2)

	suite.Fails(t, classic.heartbeat(), kerr.RebalanceInProgress)
	suite.Fails(t, classic.sync(), kerr.RebalanceInProgress)
	suite.OK(t, classic.commit(kept, 5))
	require.Equal(t, 1, classic.rejoinAndSync())
	suite.OK(t, classic.heartbeat())
	requireConsumerGroup(t, group, "Stable", 2)

	suite.OK(t, modern.at(leaveEpoch))
	requireNoConsumerGroup(t, group)
	suite.Fails(t, classic.heartbeat(), kerr.RebalanceInProgress)
	classic.foundOwning(kept)
	require.EqualValues(t, 5, suite.Offsets(suite.OK(t, suite.OffsetFetch(group, &kept, 0)))[0].Offset)
}

func classicJoinsConsumers(t *suite.T) {
	kept, moved, group := t.Topic(1), t.Topic(1), t.Group()
	modern, classic := newConsumer(t, group, "modern", kept, moved).join(), newConsumerMember(t, group, moved)
	suite.Fails(t, &newMember(t, group, "worker").join, kerr.InconsistentGroupProtocol)
	require.Zero(t, classic.rejoinAndSync())
	suite.OK(t, classic.heartbeat())
	modern.heartbeat()
	modern.acknowledge()
	suite.Fails(t, classic.heartbeat(), kerr.RebalanceInProgress)
	require.Equal(t, 1, classic.rejoinAndSync())
	requireConsumerGroup(t, group, "Stable", 2)

	suite.Fails(t, &kmsg.HeartbeatRequest{Group: group, MemberID: "modern", Generation: modern.epoch}, kerr.UnknownMemberID)
	classic.generation++
	suite.Fails(t, classic.heartbeat(), kerr.IllegalGeneration)
	suite.Fails(t, classic.commit(moved, 1), kerr.IllegalGeneration)
	suite.OK(t, classic.leave())
	requireConsumerGroup(t, group, "Assigning", 1)
}

func staticMemberChangesProtocol(t *suite.T) {
	topic, group := t.Topic(1), t.Group()
	before, modern, after := newConsumerMember(t, group, topic), newConsumer(t, group, "modern", topic), newConsumerMember(t, group, topic)
	before.join.InstanceID, modern.joining.InstanceID, after.join.InstanceID = new("one"), new("one"), new("one")
	before.foundOwning(topic)
	require.Len(t, modern.join().partitions(topic), 1)
	suite.Fails(t, before.heartbeat(), kerr.FencedInstanceID)
	suite.OK(t, modern.at(awayEpoch))
	require.Equal(t, 1, after.rejoinAndSync())
	require.Equal(t, "Stable", suite.OK(t, suite.DescribeGroups(group)).Groups[0].State)
}

func joinEndsConsumerGroup(t *suite.T) {
	kept, other, group := t.Topic(1), t.Topic(1), t.Group()
	classic, modern, back := newConsumerMember(t, group, kept), newConsumer(t, group, "modern", other), newConsumerMember(t, group, kept)
	modern.joining.InstanceID, back.join.InstanceID = new("one"), new("one")
	classic.foundOwning(kept)
	modern.join()
	suite.OK(t, modern.at(awayEpoch))
	back.joinNow() // with other topics, so the classic group must rebalance
	require.Equal(t, "PreparingRebalance", suite.OK(t, suite.DescribeGroups(group)).Groups[0].State)
	suite.Fails(t, classic.heartbeat(), kerr.IllegalGeneration)
	classic.generation = modern.epoch // the join has not raised it
	suite.Fails(t, classic.heartbeat(), kerr.RebalanceInProgress)
}

func workersCannotMigrate(t *suite.T) {
	group := t.Group()
	worker, modern := newMember(t, group, "worker").found(), newConsumer(t, group, "modern")
	suite.Fails(t, &modern.joining, kerr.GroupIDNotFound)
	suite.Fails(t, modern.at(1), kerr.GroupIDNotFound)
	requireNoConsumerGroup(t, group)
	suite.OK(t, worker.heartbeat())
}

func emptyGroupChangesType(t *suite.T) {
	topic, group := t.Topic(1), t.Group()
	suite.OK(t, suite.OffsetCommit(group, topic, 0, 5))
	modern := newConsumer(t, group, "modern", topic).join()
	suite.OK(t, modern.at(leaveEpoch))
	suite.OK(t, suite.OffsetCommit(group, topic, 0, 6))
	newMember(t, group, "worker").found()
	requireNoConsumerGroup(t, group)
	require.EqualValues(t, 6, suite.Offsets(suite.OK(t, suite.OffsetFetch(group, &topic, 0)))[0].Offset)
}

// stockConsumerProtocol starts with a classic member, so the group also migrates.
func stockConsumerProtocol(t *suite.T) {
	const partitions = 6
	topic, group := placedTopic(t, partitions), t.Group()
	readers, round := []*groupReader{newGroupReader(t, group, topic)}, 0
	readTogether := func() {
		t.Await("the partitions are shared out", func() bool {
			for _, r := range readers {
				if len(r.partitions()) != partitions/len(readers) {
					return false
				}
			}
			return true
		})
		writeRound(t, topic, partitions, round)
		for _, r := range readers {
			require.NoError(t, r.CommitRecords(t.Context(), r.readRound(t, round)...))
		}
		round++
	}
	readTogether()
	for range 2 {
		readers = append(readers, newGroupReader(t, group, topic, kgo.ServerSideBalancer()))
		readTogether()
	}
	readers[0].Close()
	readers = readers[1:]
	readTogether()
	requireConsumerGroup(t, group, "Stable", 2)
}
