package conformance

import (
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
	"github.com/klamm-io/klamm/protocol/sample"
)

// refusals says how each API answers a user who has no ACL. A test fails if
// Klamm serves an API that is neither here nor in unguarded.
var refusals = []struct {
	want *kerr.Error
	keys []kmsg.Key
}{
	{kerr.TopicAuthorizationFailed, []kmsg.Key{
		kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.Metadata, kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.DeleteRecords,
		kmsg.OffsetForLeaderEpoch, kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.CreatePartitions,
		kmsg.DescribeProducers, kmsg.DescribeTopicPartitions,
	}},
	{kerr.GroupAuthorizationFailed, []kmsg.Key{
		kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.SyncGroup,
		kmsg.DescribeGroups, kmsg.DeleteGroups, kmsg.OffsetDelete, kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe,
		kmsg.ShareGroupHeartbeat, kmsg.ShareGroupDescribe, kmsg.ShareFetch, kmsg.ShareAcknowledge,
		kmsg.DescribeShareGroupOffsets, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets,
		kmsg.StreamsGroupHeartbeat, kmsg.StreamsGroupDescribe, kmsg.StreamsGroupTopologyDescriptionUpdate,
	}},
	{kerr.TransactionalIDAuthorizationFailed, []kmsg.Key{
		kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn, kmsg.TxnOffsetCommit, kmsg.DescribeTransactions,
	}},
	{kerr.ClusterAuthorizationFailed, []kmsg.Key{
		kmsg.WriteTxnMarkers, kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.DescribeLogDirs,
		kmsg.AlterReplicaLogDirs, kmsg.ElectLeaders,
		kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments, kmsg.DescribeClientQuotas, kmsg.AlterClientQuotas,
		kmsg.DescribeUserSCRAMCredentials, kmsg.AlterUserSCRAMCredentials, kmsg.DescribeQuorum, kmsg.UpdateFeatures,
		kmsg.UnregisterBroker, kmsg.ListConfigResources, kmsg.InitializeShareGroupState, kmsg.ReadShareGroupState,
		kmsg.WriteShareGroupState, kmsg.DeleteShareGroupState, kmsg.ReadShareGroupStateSummary,
		kmsg.AddRaftVoter, kmsg.RemoveRaftVoter, kmsg.UnregisterController,
	}},
	{kerr.DelegationTokenAuthorizationFailed, []kmsg.Key{kmsg.CreateDelegationToken}},
}

// unguarded says why an API needs no ACL.
var unguarded = map[kmsg.Key]string{
	kmsg.ApiVersions:               "it comes before the login",
	kmsg.SASLHandshake:             "it is the login",
	kmsg.SASLAuthenticate:          "it is the login",
	kmsg.GetTelemetrySubscriptions: "every client may ask what is wanted of it",
	kmsg.PushTelemetry:             "the subscriptions say whose metrics are kept",
	kmsg.DescribeCluster:           "every user may know the brokers",
	kmsg.ListGroups:                "it is filtered: see listingsAreFiltered",
	kmsg.ListTransactions:          "it is filtered: see listingsAreFiltered",
	kmsg.DescribeDelegationToken:   "it is filtered: see tokenLifecycle",
	kmsg.RenewDelegationToken:      "only a token's owner and renewers may: see tokenLifecycle",
	kmsg.ExpireDelegationToken:     "only a token's owner and renewers may: see tokenLifecycle",
}

// guardedTwice are the APIs about a group or transaction that also check its topics.
var guardedTwice = []kmsg.Key{
	kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete, kmsg.TxnOffsetCommit, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat,
	kmsg.ShareFetch, kmsg.DescribeShareGroupOffsets, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets, kmsg.AddPartitionsToTxn,
}

const (
	lastProducerAddPartitions = 3 // later versions are for brokers
	firstLogDirsError         = 3
	firstTokenForOthers       = 3
)

func init() {
	for _, r := range refusals {
		for _, key := range r.keys {
			c := suite.Wire(key.Name(), func(t *suite.T) { refusesStranger(t, key, r.want) }, key)
			if key == kmsg.CreateDelegationToken {
				c = c.From(firstTokenForOthers)
			}
			addSecured("refused without ACLs", c)
		}
	}
	for _, key := range guardedTwice {
		c := suite.Wire(key.Name(), func(t *suite.T) { refusesTopic(t, key) }, key)
		if key == kmsg.AddPartitionsToTxn {
			c = c.Until(lastProducerAddPartitions)
		}
		addSecured("refused without the topic", c)
	}
	addSecured("refused without ACLs", suite.Wire("a reader posing as a follower", refusesFalseFollower, kmsg.Fetch))
}

func logInUnrecorded(t *suite.T, user string) (c *suite.Conn) {
	t.Unrecorded(func() { c = logIn(t, plainUser(user)) })
	return c
}

func refusesStranger(t *suite.T, key kmsg.Key, want *kerr.Error) {
	topic := t.MissingTopic()
	if want == kerr.TopicAuthorizationFailed {
		topic = t.Topic(1)
	}
	if key == kmsg.AddPartitionsToTxn && t.Version(key) > lastProducerAddPartitions {
		want = kerr.ClusterAuthorizationFailed
	}
	if key == kmsg.DescribeLogDirs && t.Version(key) < firstLogDirsError {
		require.Empty(t, suite.OK(logInUnrecorded(t, suite.Stranger), kmsg.NewPtrDescribeLogDirsRequest()).Dirs)
		return
	}
	about := sample.Subject{Topic: topic.Name, TopicID: topic.ID, Group: t.Name("g"), TransactionalID: t.Name("x"), Batch: suite.NewBatch("a").Bytes()}
	requireRefusal(t, logInUnrecorded(t, suite.Stranger), sample.Request(key, about), want)
	if want == kerr.TopicAuthorizationFailed {
		require.Len(t, suite.OK(t, suite.Metadata(topic.Name)).Topics[0].Partitions, 1)
		require.Zero(t, t.Offset(topic, 0, suite.Latest))
	}
}

func refusesTopic(t *suite.T, key kmsg.Key) {
	topic := t.Topic(1)
	about := sample.Subject{Topic: topic.Name, TopicID: topic.ID, Group: t.Group(), TransactionalID: t.Name("x")}
	if key == kmsg.AlterShareGroupOffsets {
		t.Varies(`\.TopicID$`) // Kafka tells the id of a topic that it refuses, and Klamm does not
	}
	const member = "User:" + suite.Member
	t.Unrecorded(func() {
		grant(t, allow(member, kmsg.ACLOperationAll, kmsg.ACLResourceTypeGroup, about.Group),
			allow(member, kmsg.ACLOperationAll, kmsg.ACLResourceTypeTransactionalId, about.TransactionalID))
		// Without the group, these are refused as a whole before any topic is looked at.
		if key == kmsg.OffsetDelete {
			suite.OK(t, suite.OffsetCommit(about.Group, topic, 0, 1))
		} else if slices.Contains([]kmsg.Key{kmsg.DeleteShareGroupOffsets, kmsg.AlterShareGroupOffsets}, key) {
			t.Await("the share group exists", func() bool {
				return suite.FirstError(sendAny(t, t.Dial(), sample.Request(kmsg.AlterShareGroupOffsets, about))) == nil
			})
		}
	})
	requireRefusal(t, logInUnrecorded(t, suite.Member), sample.Request(key, about), kerr.TopicAuthorizationFailed)
}

func refusesFalseFollower(t *suite.T) {
	topic := t.Topic(1)
	t.Unrecorded(func() {
		grant(t, allow("User:"+suite.Member, kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, topic.Name))
	})
	req := suite.Fetch(topic, 0, 0)
	req.ReplicaID, req.ReplicaState.ID = 2, since[int32](t.Version(kmsg.Fetch), 15, 2, -1)
	suite.Fails(logInUnrecorded(t, suite.Member), req, kerr.TopicAuthorizationFailed)
}
