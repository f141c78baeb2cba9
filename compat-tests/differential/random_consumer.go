package differential

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// The epochs by which a member of a consumer group leaves.
const (
	leaveEpoch = -1
	awayEpoch  = -2 // a static member that will be back
)

// consumerTheme is about a group of the consumer protocol, whose topics change now and then.
var consumerTheme = theme{"consumer", func(w *world) { w.seatConsumers("a", "b", "c", "d", "e") }, slices.Concat(
	times(28, heartbeatConsumer),
	times(4, leaveConsumer, describeConsumers, commit),
	times(2, fetchOffsets),
	times(1, deleteOffset, deleteGroup, listGroups, changeTopics),
)}

// migrationTheme is about a group that moves between the two protocols. It has only one
// classic member, because the assignor orders members by their ids, and theirs are random. The
// consumers' ids come before and after any of those.
var migrationTheme = theme{"migration", func(w *world) {
	w.classic.seat(w, 1)
	w.seatConsumers("!a", "~b")
}, slices.Concat(
	times(8, heartbeatConsumer, joinClassic),
	times(5, syncClassic, leaveConsumer),
	times(3, heartbeatClassic, describeConsumers, commit),
	times(1, leaveClassic, fetchOffsets, deleteOffset, deleteGroup, listGroups),
)}

func changeTopics(w *world) { pick[step](w, createTopic, deleteTopic, createPartitions)(w) }

// consumer is a member of a group of the consumer protocol.
type consumer struct {
	identity
	isJoined bool
	// owned is what it has last reported, and assigned what it has last been told.
	owned, assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (w *world) seatConsumers(ids ...string) {
	for _, id := range ids {
		c := &consumer{identity: identity{id: id}}
		w.consumers = append(w.consumers, c)
		w.t.Cleanup(func() { suite.Do(w.t, w.consumerHeartbeat(identity{id: id, generation: leaveEpoch})) })
	}
}

// pickConsumer prefers the first two, so that they get far.
func (w *world) pickConsumer() *consumer {
	return pick(w, slices.Concat(w.consumers, w.consumers[:min(2, len(w.consumers))])...)
}

func (w *world) consumerHeartbeat(who identity) *kmsg.ConsumerGroupHeartbeatRequest {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Group, req.MemberID, req.InstanceID, req.MemberEpoch = w.groups[0], who.id, who.instance, who.generation
	return req
}

// drawJoin names the range assignor, since Klamm's uniform one deliberately chooses otherwise than Kafka's.
func (c *consumer) drawJoin(w *world) *kmsg.ConsumerGroupHeartbeatRequest {
	if c.generation == 0 { // as in any client, a member id keeps its instance id
		c.instance = w.instance()
	}
	req := w.consumerHeartbeat(identity{id: c.id, instance: c.instance})
	req.RebalanceTimeoutMillis, req.ServerAssignor = longTimeoutMs, new("range")
	req.SubscribedTopicNames, req.Topics = namesOf(w.subscription()), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	usually(w, func() {},
		func() { req.RebalanceTimeoutMillis = -1 }, func() { req.SubscribedTopicNames = nil }, func() { req.Topics = nil },
		func() { req.ServerAssignor = new("unknown") }, func() { req.InstanceID = new("") },
		func() { req.RackID = pick(w, new(""), new("east")) }, func() { req.SubscribedTopicNames = []string{} },
	)()
	return req
}

func (c *consumer) drawHeartbeat(w *world) *kmsg.ConsumerGroupHeartbeatRequest {
	req := w.consumerHeartbeat(w.garbled(c.identity))
	req.Topics = pick(w, c.assigned, c.assigned, c.assigned, c.owned, nil)
	if w.oneIn(6) {
		req.SubscribedTopicNames = namesOf(w.subscription())
	}
	usually(w, func() {},
		func() { req.RackID = pick(w, new("east"), new("west")) }, func() { req.ServerAssignor = new("range") },
		func() { req.RebalanceTimeoutMillis = longTimeoutMs + 1 }, func() { req.SubscribedTopicRegex = pick(w, new("("), new("")) },
		func() { req.RebalanceTimeoutMillis, req.SubscribedTopicNames = longTimeoutMs, namesOf(w.topics[:1]) },
	)()
	return req
}

func heartbeatConsumer(w *world) {
	c := w.pickConsumer()
	req := c.drawHeartbeat(w)
	if c.isJoined == w.oneIn(12) || req.MemberEpoch <= 0 {
		req = c.drawJoin(w)
	}
	resp := send(w, req)
	switch err := suite.FirstError(resp); {
	case err == nil && req.MemberID == c.id:
		c.isJoined, c.generation = true, resp.MemberEpoch
		if req.Topics != nil {
			c.owned = req.Topics
		}
		if resp.Assignment != nil {
			c.assigned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
			for _, topic := range resp.Assignment.Topics {
				c.assigned = append(c.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
			}
		}
	case req.MemberID == c.id && (err == kerr.UnknownMemberID || err == kerr.FencedInstanceID):
		c.isJoined = false
	}
	w.settleClassic()
}

// leaving gives a member the epoch by which it leaves.
func (w *world) leaving(member identity) identity {
	who := w.garbled(member)
	if who.generation = usually[int32](w, leaveEpoch, awayEpoch, -3); who.instance != nil {
		who.generation = pick[int32](w, leaveEpoch, awayEpoch, awayEpoch)
	}
	return who
}

func leaveConsumer(w *world) {
	c := w.pickConsumer()
	who := w.leaving(c.identity)
	if len(w.classic.members) > 0 && who.generation == leaveEpoch && downgradesUnsettled(w.consumerGroup(), nil) {
		return
	}
	if suite.FirstError(send(w, w.consumerHeartbeat(who))) == nil {
		c.isJoined = false
	}
	w.settleClassic()
}

// settleClassic lets the classic members see whether the group is still there, and a classic one.
func (w *world) settleClassic() {
	if len(w.classic.members) > 0 {
		w.classic.settle(w)
	}
}

func describeConsumers(w *world) {
	send(w, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{w.group()}, IncludeAuthorizedOperations: pick(w, false, true)})
}

func (w *world) consumerGroup() kmsg.ConsumerGroupDescribeResponseGroup {
	return suite.Do(w.t, &kmsg.ConsumerGroupDescribeRequest{Groups: w.groups[:1]}).Groups[0]
}

// downgradesUnsettled reports whether the group's last consumer would leave it, or be replaced by a classic
// member with an instance id, while a member that stays has not reached its target. Kafka's classic group
// then starts from the target, and Klamm's deliberately from what the members own.
func downgradesUnsettled(g kmsg.ConsumerGroupDescribeResponseGroup, replacing *string) bool {
	const consumerType = 1
	consumers, isUnsettled := 0, false
	for _, m := range g.Members {
		isReplaced := replacing != nil && m.InstanceID != nil && *m.InstanceID == *replacing
		if m.MemberType == consumerType {
			if consumers++; replacing != nil && !isReplaced {
				return false
			}
		}
		if m.MemberType != consumerType || isReplaced {
			isUnsettled = isUnsettled || !maps.Equal(partitionsIn(m.Assignment), partitionsIn(m.TargetAssignment))
		}
	}
	return consumers == 1 && isUnsettled
}

func partitionsIn(assignment kmsg.Assignment) map[topicPartition]bool {
	set := map[topicPartition]bool{}
	for _, topic := range assignment.TopicPartitions {
		for _, partition := range topic.Partitions {
			set[topicPartition{topic.Topic, partition}] = true
		}
	}
	return set
}
