package conformance

import (
	"fmt"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	leaveEpoch = -1
	// awayEpoch is that of a static member that will be back.
	awayEpoch = -2
	// maxConsumers is the size of a full consumer group.
	maxConsumers = 4
)

var consumerAPIs = []kmsg.Key{kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe}

// withConsumerSettings makes assignments follow changes at once, and lets stock clients hear of them soon.
func withConsumerSettings(cases ...suite.Case) []suite.Case {
	for i, c := range cases {
		cases[i] = c.Level("group.version", 1).
			Setting("group.consumer.assignment.interval.ms", "0").
			Setting("group.consumer.min.heartbeat.interval.ms", "100").
			Setting("group.consumer.heartbeat.interval.ms", "200").
			Setting("group.consumer.min.session.timeout.ms", "1000").
			Setting("group.consumer.max.size", fmt.Sprint(maxConsumers))
	}
	return cases
}

// consumer plays one member of a group of the consumer protocol.
type consumer struct {
	t *suite.T
	// joining is the request it joins with.
	joining  kmsg.ConsumerGroupHeartbeatRequest
	epoch    int32
	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

// newConsumer has not joined yet. It leaves after the case.
func newConsumer(t *suite.T, group, id string, topics ...suite.Topic) *consumer {
	c := &consumer{t: t, joining: kmsg.ConsumerGroupHeartbeatRequest{
		Group: group, MemberID: id, RebalanceTimeoutMillis: longTimeoutMs,
		SubscribedTopicNames: subscriptionTo(topics...), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}}
	t.Cleanup(func() { suite.Do(t, c.at(leaveEpoch)) })
	return c
}

func subscriptionTo(topics ...suite.Topic) []string {
	names := []string{}
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	return names
}

// at is a heartbeat that says nothing but who sends it.
func (c *consumer) at(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Group, req.MemberID, req.InstanceID, req.MemberEpoch = c.joining.Group, c.joining.MemberID, c.joining.InstanceID, epoch
	return req
}

func (c *consumer) send(req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	resp := suite.OK(c.t, req)
	c.joining.MemberID, c.epoch = *resp.MemberID, resp.MemberEpoch
	if resp.Assignment != nil {
		c.assigned = nil
		for _, topic := range resp.Assignment.Topics {
			c.assigned = append(c.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
		}
	}
	return resp
}

func (c *consumer) join() *consumer {
	c.send(&c.joining)
	return c
}

func (c *consumer) heartbeat() *kmsg.ConsumerGroupHeartbeatResponse { return c.send(c.at(c.epoch)) }

// acknowledgement reports that the member owns just what it was assigned.
func (c *consumer) acknowledgement() *kmsg.ConsumerGroupHeartbeatRequest {
	req := c.at(c.epoch)
	req.Topics = append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, c.assigned...)
	return req
}

func (c *consumer) acknowledge() { c.send(c.acknowledgement()) }

func (c *consumer) partitions(topic suite.Topic) []int32 {
	for _, assigned := range c.assigned {
		if assigned.TopicID == topic.ID {
			return assigned.Partitions
		}
	}
	return nil
}

// awaitPartitions heartbeats until the member has that many partitions of a topic.
// The replies stay out of the transcript, since Kafka takes its time to notice topics.
func (c *consumer) awaitPartitions(topic suite.Topic, count int) {
	c.t.Unrecorded(func() {
		c.t.Await("the assignment changes", func() bool {
			c.acknowledge()
			return len(c.partitions(topic)) == count
		})
		c.acknowledge()
	})
}

func (c *consumer) commit(topic suite.Topic, epoch int32) *kmsg.OffsetCommitRequest {
	req := suite.OffsetCommit(c.joining.Group, topic, 0, 1)
	req.MemberID, req.Generation = c.joining.MemberID, epoch
	return req
}

func describeConsumerGroups(groups ...string) *kmsg.ConsumerGroupDescribeRequest {
	return &kmsg.ConsumerGroupDescribeRequest{Groups: groups, IncludeAuthorizedOperations: true}
}

func requireConsumerGroup(t *suite.T, group, state string, members int) kmsg.ConsumerGroupDescribeResponseGroup {
	described := suite.OK(t, describeConsumerGroups(group)).Groups[0]
	require.Equal(t, state, described.State)
	require.Len(t, described.Members, members)
	return described
}

func requireNoConsumerGroup(t *suite.T, group string) {
	suite.Fails(t, describeConsumerGroups(group), kerr.GroupIDNotFound)
}
