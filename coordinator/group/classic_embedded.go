package group

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// newestEmbeddedVersion is that of the subscriptions and assignments which classic
// consumers embed in their requests. Later versions only add fields.
const newestEmbeddedVersion = 3

// subscription is what a classic consumer puts in a JoinGroup protocol.
type subscription struct {
	version int16
	topics  []string
	owned   []protocol.TopicPartition
	rackID  *string
}

// readSubscription reads the fields up to a version. It reports false for bytes
// that are not a subscription.
func readSubscription(data []byte, upTo int16) (subscription, bool) {
	r := &kbin.Reader{Src: data}
	s := subscription{version: min(r.Int16(), upTo)}
	for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
		s.topics = append(s.topics, r.String())
	}
	r.NullableBytes() // user data
	if s.version >= 1 {
		s.owned = readPartitions(r)
	}
	if s.version >= 2 {
		r.Int32() // generation
	}
	if s.version >= 3 {
		s.rackID = orNull(orEmpty(r.NullableString()))
	}
	return s, r.Ok() && s.version >= 0
}

func readPartitions(r *kbin.Reader) []protocol.TopicPartition {
	var partitions []protocol.TopicPartition
	for topics := r.ArrayLen(); topics > 0 && r.Ok(); topics-- {
		topic := r.String()
		for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
			partitions = append(partitions, protocol.TopicPartition{Topic: topic, Partition: r.Int32()})
		}
	}
	return partitions
}

// readAssignment reads what a classic leader gave a member, which may be no bytes.
func readAssignment(data []byte) (partitions []protocol.TopicPartition, hasUserData, ok bool) {
	if len(data) == 0 {
		return nil, false, true
	}
	r := &kbin.Reader{Src: data}
	version := r.Int16()
	partitions = readPartitions(r)
	hasUserData = len(r.NullableBytes()) > 0
	return partitions, hasUserData, r.Ok() && version >= 0
}

// writeAssignment returns a classic member's assigned partitions, in the version
// of its subscription.
func writeAssignment(image *metadata.Image, m *consumerMember) []byte {
	s, _ := readSubscription(m.classic.protocols[0].metadata, newestEmbeddedVersion)
	assignment := kmsg.ConsumerMemberAssignment{Version: s.version}
	for _, t := range nameTopics(image, m.assigned.sorted()) {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{
			Topic: t.Topic, Partitions: t.Partitions,
		})
	}
	return assignment.AppendTo(nil)
}

// identifyPartitions names partitions by their topics' ids, leaving out unknown topics.
func identifyPartitions(image *metadata.Image, partitions []protocol.TopicPartition) ownedPartitions {
	identified := ownedPartitions{}
	for _, tp := range partitions {
		if topic := image.Topic(tp.Topic); topic != nil {
			identified[protocol.PartitionID{Topic: topic.ID, Partition: tp.Partition}] = true
		}
	}
	return identified
}
