package group

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// OffsetFetch returns the committed positions of one group or, from v8, of several (KIP-709).
// From v2 it can ask for all topics (KIP-88), and from v10 it names them by id (KIP-848).
func (s *Service) OffsetFetch(
	ctx context.Context, client Client, request *kmsg.OffsetFetchRequest,
) *kmsg.OffsetFetchResponse {
	if request.Version < 8 {
		return s.fetchSingle(ctx, client, request)
	}
	response := kmsg.NewPtrOffsetFetchResponse()
	for _, asked := range request.Groups {
		topics, err := s.fetch(ctx, client, request, asked)
		response.Groups = append(response.Groups, kmsg.OffsetFetchResponseGroup{
			Group: asked.Group, Topics: topics, ErrorCode: protocol.Code(err),
		})
	}
	return response
}

// fetchSingle serves the shapes before v8.
func (s *Service) fetchSingle(
	ctx context.Context, client Client, request *kmsg.OffsetFetchRequest,
) *kmsg.OffsetFetchResponse {
	asked := kmsg.OffsetFetchRequestGroup{Group: request.Group, MemberEpoch: -1}
	if request.Topics != nil || request.Version < 2 {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(request.Topics))
	}
	for i, t := range request.Topics {
		asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	}
	topics, err := s.fetch(ctx, client, request, asked)
	if err != nil && request.Version < 2 { // there is no error code for the whole group
		for _, t := range asked.Topics {
			topics = append(topics, answerTopic(t, func(partition int32) fetchedOffset {
				return noOffset(partition, err)
			}))
		}
	}
	response := kmsg.NewPtrOffsetFetchResponse()
	response.ErrorCode = protocol.Code(err)
	for _, t := range topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

type (
	fetchedTopic  = kmsg.OffsetFetchResponseGroupTopic
	fetchedOffset = kmsg.OffsetFetchResponseGroupTopicPartition
)

func (s *Service) fetch(
	ctx context.Context, client Client, request *kmsg.OffsetFetchRequest, asked kmsg.OffsetFetchRequestGroup,
) ([]fetchedTopic, error) {
	var topics []fetchedTopic
	err := s.do(ctx, asked.Group, func(sh *shard, op *coordinator.Op) error {
		if g := sh.groups[asked.Group]; g != nil {
			if err := g.validateFetch(asked.MemberID, asked.MemberEpoch); err != nil {
				return err
			}
		}
		reader := offsetReader{sh.offsets.of(asked.Group), op.Image(), client, request.RequireStable}
		if asked.Topics == nil {
			topics = reader.readAll()
		}
		topics = append(topics, reader.readTopics(asked.Topics, request.Version >= 10)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return topics, nil
}

// offsetReader never shows an offset of a deleted topic, even if its tombstone
// is still to be written.
type offsetReader struct {
	offsets       *groupOffsets
	image         *metadata.Image
	client        Client
	requireStable bool
}

func (r offsetReader) readAll() []fetchedTopic {
	partitions := map[string][]int32{}
	for tp, stored := range r.offsets.committed {
		if !stored.isOrphaned(r.image, tp.Topic) {
			partitions[tp.Topic] = append(partitions[tp.Topic], tp.Partition)
		}
	}
	var topics []fetchedTopic
	for _, name := range slices.Sorted(maps.Keys(partitions)) {
		if r.client.mayDescribe(name) {
			slices.Sort(partitions[name])
			asked := kmsg.OffsetFetchRequestGroupTopic{
				Topic: name, TopicID: r.image.Topic(name).ID, Partitions: partitions[name],
			}
			topics = append(topics, answerTopic(asked, func(partition int32) fetchedOffset {
				return r.read(name, partition)
			}))
		}
	}
	return topics
}

// readTopics puts last, as Kafka does, the topics whose id is unknown or that the client may not see.
func (r offsetReader) readTopics(asked []kmsg.OffsetFetchRequestGroupTopic, byID bool) []fetchedTopic {
	var answered, refused []fetchedTopic
	for _, t := range asked {
		topic, err := resolveTopic(r.image, t.Topic, t.TopicID, byID, r.client.mayDescribe)
		answer := answerTopic(t, func(partition int32) fetchedOffset {
			if topic == nil {
				return noOffset(partition, err)
			}
			return r.read(topic.Name, partition)
		})
		if err != nil {
			refused = append(refused, answer)
		} else {
			answered = append(answered, answer)
		}
	}
	return append(answered, refused...)
}

func (r offsetReader) read(topic string, partition int32) fetchedOffset {
	tp := protocol.TopicPartition{Topic: topic, Partition: partition}
	if r.requireStable && r.offsets.isPending(tp) {
		return noOffset(partition, kerr.UnstableOffsetCommit)
	}
	stored, ok := r.offsets.committed[tp]
	if !ok || stored.isOrphaned(r.image, topic) {
		return noOffset(partition, nil)
	}
	return fetchedOffset{
		Partition: partition, Offset: stored.offset, LeaderEpoch: stored.leaderEpoch, Metadata: new(stored.metadata),
	}
}

func answerTopic(asked kmsg.OffsetFetchRequestGroupTopic, answer func(partition int32) fetchedOffset) fetchedTopic {
	topic := fetchedTopic{
		Topic: asked.Topic, TopicID: asked.TopicID, Partitions: make([]fetchedOffset, len(asked.Partitions)),
	}
	for i, partition := range asked.Partitions {
		topic.Partitions[i] = answer(partition)
	}
	return topic
}

// noOffset has empty metadata, since some clients cannot decode null.
func noOffset(partition int32, err error) fetchedOffset {
	return fetchedOffset{
		Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: protocol.Code(err),
	}
}
