package fetch

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// SessionPartitions returns the partitions that a request reads because its session has them.
func (s *Service) SessionPartitions(request *kmsg.FetchRequest) (partitions []protocol.TopicPartition) {
	cached := s.sessions.peek(request)
	for _, topic := range request.ForgottenTopics {
		for _, partition := range topic.Partitions {
			delete(cached, partitionKey{topicID: topic.TopicID, topic: topic.Topic, partition: partition})
		}
	}
	image := s.options.Image()
	for key := range cached {
		partitions = append(partitions, protocol.TopicPartition{Topic: key.topicName(image), Partition: key.partition})
	}
	return partitions
}

// peek returns a copy of the map of the session that a request continues, of which
// only the keys may be used.
func (c *sessionCache) peek(request *kmsg.FetchRequest) map[partitionKey]*cachedPartition {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.byID[request.SessionID]; s != nil && !s.checkedOut && isIncremental(request) {
		return maps.Clone(s.entries)
	}
	return nil
}

func (k partitionKey) topicName(image *metadata.Image) string {
	if topic := image.TopicByID(k.topicID); topic != nil {
		return topic.Name
	}
	return k.topic
}

// activateRefused makes the response mention refused partitions even if they are idle.
func (s *session) activateRefused(image *metadata.Image, refuse func(topic string, partition int32) error) {
	for key, e := range s.entries {
		if refuse(key.topicName(image), key.partition) != nil {
			s.activate(e)
		}
	}
}
