package api

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// DescribeTopicPartitions is Metadata in pages, with each partition's eligible leader replicas (KIP-966).
func init() {
	register(describeTopicPartitions, spec{
		versions:     versions{0, 0},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
	})
}

// describeTopicPartitions pages through partitions in order of topic name.
func describeTopicPartitions(
	_ context.Context, c *call, request *kmsg.DescribeTopicPartitionsRequest,
) *kmsg.DescribeTopicPartitionsResponse {
	response := kmsg.NewPtrDescribeTopicPartitionsResponse()
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if request.Cursor != nil {
		if cursor = *request.Cursor; !isValidCursor(request) {
			return refuseTopicPartitions(request, response)
		}
	}
	room := max(min(int32(config.MaxRequestPartitionSizeLimit.Get(c.view.Settings)), request.ResponsePartitionLimit), 1)
	for name := range topicNamesFrom(c, request, cursor.Topic) {
		if room == 0 {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		first := int32(0)
		if name == cursor.Topic {
			first = cursor.Partition
		}
		described, hasMore := describeTopicPage(c, name, first, room)
		response.Topics = append(response.Topics, described)
		if hasMore {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: first + room}
			break
		}
		room -= int32(len(described.Partitions))
	}
	return response
}

func isValidCursor(request *kmsg.DescribeTopicPartitionsRequest) bool {
	isCursorTopic := func(topic kmsg.DescribeTopicPartitionsRequestTopic) bool {
		return topic.Topic == request.Cursor.Topic
	}
	return request.Cursor.Partition >= 0 &&
		(len(request.Topics) == 0 || slices.ContainsFunc(request.Topics, isCursorTopic))
}

func refuseTopicPartitions(
	request *kmsg.DescribeTopicPartitionsRequest, response *kmsg.DescribeTopicPartitionsResponse,
) *kmsg.DescribeTopicPartitionsResponse {
	for _, topic := range request.Topics {
		refused := kmsg.NewDescribeTopicPartitionsResponseTopic()
		refused.Topic, refused.ErrorCode = &topic.Topic, kerr.InvalidRequest.Code
		response.Topics = append(response.Topics, refused)
	}
	return response
}

// topicNamesFrom yields the requested names, or all if there are none, from first on.
func topicNamesFrom(c *call, request *kmsg.DescribeTopicPartitionsRequest, first string) iter.Seq[string] {
	if len(request.Topics) == 0 {
		return func(yield func(string) bool) {
			for topic := range c.view.Image.TopicsFrom(first) {
				if c.principal.mayDescribeTopic(topic.Name) && !yield(topic.Name) {
					return
				}
			}
		}
	}
	var names []string
	for _, topic := range request.Topics {
		if topic.Topic >= first {
			names = append(names, topic.Topic)
		}
	}
	slices.Sort(names)
	return slices.Values(slices.Compact(names))
}

func describeTopicPage(
	c *call, name string, first, room int32,
) (described kmsg.DescribeTopicPartitionsResponseTopic, hasMore bool) {
	if err := c.principal.checkTopic(opDescribe, name); err != nil {
		return kmsg.DescribeTopicPartitionsResponseTopic{
			Topic: &name, ErrorCode: protocol.Code(err), AuthorizedOperations: math.MinInt32,
		}, false
	}
	described = kmsg.DescribeTopicPartitionsResponseTopic{
		Topic: &name, AuthorizedOperations: c.principal.operationsOn(c.view.Image, kmsg.ACLResourceTypeTopic, name),
	}
	topic := c.view.Image.Topic(name)
	if topic == nil {
		if described.ErrorCode = protocol.Code(protocol.ValidateTopicName(name)); described.ErrorCode == 0 {
			described.ErrorCode = kerr.UnknownTopicOrPartition.Code
		}
		return described, false
	}
	described.TopicID, described.IsInternal = topic.ID, protocol.IsInternalTopic(name)
	left := max(int32(len(topic.Partitions))-first, 0)
	for i := range min(left, room) {
		described.Partitions = append(described.Partitions, describePartition(c, topic, first+i))
	}
	return described, left > room
}

func describePartition(c *call, topic *metadata.Topic, index int32) kmsg.DescribeTopicPartitionsResponseTopicPartition {
	partition := topic.Partitions[index]
	described := kmsg.DescribeTopicPartitionsResponseTopicPartition{
		Partition:   index,
		LeaderID:    partition.Leader,
		LeaderEpoch: partition.LeaderEpoch,
		Replicas:    partition.Replicas,
		ISR:         partition.ISR,
		// Null would mean that the broker does not track these.
		EligibleLeaderReplicas: append([]int32{}, partition.ELR...),
		LastKnownELR:           append([]int32{}, partition.LastLeader...), // as in Kafka
		OfflineReplicas:        c.addresses.offlineReplicas(c.view.Image, topic, index),
	}
	if _, reachable := c.addresses.live(c.view.Image, partition.Leader); !reachable {
		described.LeaderID = metadata.NoLeader
	}
	return described
}
