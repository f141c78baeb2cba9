package conformance

import (
	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	preferredElection int8 = 0
	uncleanElection   int8 = 1
)

func init() {
	add("leader election",
		suite.Wire("a partition with its preferred leader needs none", electionNotNeeded, kmsg.ElectLeaders),
		suite.Wire("unknown partitions", electUnknown, kmsg.ElectLeaders),
		suite.Wire("the preferred replica takes over", electPreferred, kmsg.ElectLeaders).Brokers(2),
		suite.Wire("no list means every partition that needs one", electEverywhere, kmsg.ElectLeaders).Brokers(2).Alone(),
	)
}

func electLeaders(electionType int8, topic string, partitions ...int32) *kmsg.ElectLeadersRequest {
	req := kmsg.NewPtrElectLeadersRequest()
	req.ElectionType, req.Topics = electionType, []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: partitions}}
	return req
}

func electionNotNeeded(t *suite.T) {
	topic := t.Topic(2)
	suite.Fails(t, electLeaders(preferredElection, topic.Name, 0, 1), kerr.ElectionNotNeeded)
	if t.Version(kmsg.ElectLeaders) >= 1 {
		suite.Fails(t, electLeaders(uncleanElection, topic.Name, 0), kerr.ElectionNotNeeded)
		suite.Fails(t, electLeaders(7, topic.Name, 0), kerr.InvalidRequest)
	}
}

func electUnknown(t *suite.T) {
	suite.Fails(t, electLeaders(preferredElection, t.MissingTopic().Name, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, electLeaders(preferredElection, t.Topic(1).Name, 1, -1), kerr.UnknownTopicOrPartition)
	nothing := kmsg.NewPtrElectLeadersRequest()
	nothing.Topics = []kmsg.ElectLeadersRequestTopic{}
	assert.Empty(t, suite.OK(t, nothing).Topics)
}

// displacedTopic returns a topic that the home broker leads, though the other is preferred.
func displacedTopic(t *suite.T) suite.Topic {
	home, other := t.Home.ID, otherBroker(t).ID
	topic := topicOn(t, []int32{home, other})
	t.Append(topic, 0, suite.NewBatch("a"))
	suite.OK(t, reassign(topic.Name, other, home))
	awaitPlacement(t, topic, home, other, home)
	return topic
}

func electPreferred(t *suite.T) {
	topic, other := displacedTopic(t), otherBroker(t).ID
	suite.OK(t, electLeaders(preferredElection, topic.Name, 0))
	awaitPlacement(t, topic, other, other, t.Home.ID)
}

func electEverywhere(t *suite.T) {
	settled, displaced, other := t.Topic(1), displacedTopic(t), otherBroker(t).ID
	results := map[string][]kmsg.ElectLeadersResponseTopicPartition{}
	t.Unrecorded(func() { // it names every topic in the cluster
		for _, topic := range suite.Do(t, kmsg.NewPtrElectLeadersRequest()).Topics {
			results[topic.Topic] = topic.Partitions
		}
	})
	assert.Empty(t, results[settled.Name])
	if assert.Len(t, results[displaced.Name], 1) {
		assert.Zero(t, results[displaced.Name][0].ErrorCode)
	}
	awaitPlacement(t, displaced, other, other, t.Home.ID)
}
