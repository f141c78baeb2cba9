package api

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func init() { register(spec{0, 13, listRequestBytes}, describeMetadata) }

func describeMetadata(ctx context.Context, c *caller, request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	response := kmsg.NewPtrMetadataResponse()
	if !namesFitVersion(request) {
		return refuseMetadata(request, response)
	}
	image := c.view.Image
	for _, broker := range image.Brokers() {
		if a, ok := c.liveAddress(image, broker.ID); ok {
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack})
		}
	}
	response.ClusterID, response.ControllerID = new(image.ClusterID()), c.adminBroker()
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = c.clusterOperations()
	}

	switch {
	case asksForAllTopics(request):
		response.Topics = make([]kmsg.MetadataResponseTopic, 0, image.TopicCount())
		for topic := range image.Topics() {
			if c.mayDescribeTopic(topic.Name) {
				response.Topics = append(response.Topics, c.topicMetadata(request, topic))
			}
		}
	case slices.ContainsFunc(request.Topics, hasTopicID):
		response.Topics = c.metadataByID(request)
	default:
		response.Topics = c.metadataByName(ctx, request)
	}
	return response
}

func asksForAllTopics(request *kmsg.MetadataRequest) bool {
	return request.Topics == nil || request.Version == 0 && len(request.Topics) == 0
}

// describedTopics yields those of a request's topics that exist.
func (c *caller) describedTopics(request *kmsg.MetadataRequest) iter.Seq[*metadata.Topic] {
	if asksForAllTopics(request) {
		return c.view.Image.Topics()
	}
	return func(yield func(*metadata.Topic) bool) {
		for _, wanted := range request.Topics {
			topic := c.view.Image.Topic(orEmpty(wanted.Topic))
			if hasTopicID(wanted) {
				topic = c.view.Image.TopicByID(wanted.TopicID)
			}
			if topic != nil && !yield(topic) {
				return
			}
		}
	}
}

func hasTopicID(topic kmsg.MetadataRequestTopic) bool { return topic.TopicID != protocol.UUID{} }

// namesFitVersion is false for a look-up by id in versions 10 and 11, which have
// the field but do not honour it.
func namesFitVersion(request *kmsg.MetadataRequest) bool {
	return request.Version >= 12 || !slices.ContainsFunc(request.Topics, func(topic kmsg.MetadataRequestTopic) bool {
		return topic.Topic == nil || hasTopicID(topic)
	})
}

func refuseMetadata(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) *kmsg.MetadataResponse {
	for _, wanted := range request.Topics {
		topic := kmsg.NewMetadataResponseTopic()
		topic.ErrorCode, topic.Topic, topic.TopicID = kerr.InvalidRequest.Code, new(orEmpty(wanted.Topic)), wanted.TopicID
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// metadataByID ignores any entries that have only a name, as Kafka does.
func (c *caller) metadataByID(request *kmsg.MetadataRequest) (topics []kmsg.MetadataResponseTopic) {
	seen := map[protocol.UUID]bool{{}: true}
	for _, wanted := range request.Topics {
		if seen[wanted.TopicID] {
			continue
		}
		seen[wanted.TopicID] = true
		described := kmsg.NewMetadataResponseTopic()
		described.TopicID = wanted.TopicID
		if topic := c.view.Image.TopicByID(wanted.TopicID); topic == nil {
			described.ErrorCode = kerr.UnknownTopicID.Code
		} else if described.ErrorCode = protocol.Code(c.checkTopic(opDescribe, topic.Name)); described.ErrorCode == 0 {
			described = c.topicMetadata(request, topic)
		}
		topics = append(topics, described)
	}
	return topics
}

// metadataByName reports a topic that it auto-creates as unknown, as Kafka does.
// The topic exists by the time the client has backed off and asks again.
func (c *caller) metadataByName(ctx context.Context, request *kmsg.MetadataRequest) (topics []kmsg.MetadataResponseTopic) {
	mayCreate := (request.AllowAutoTopicCreation || request.Version < 4) && config.AutoCreateTopicsEnable.Get(c.view.Settings)
	var missing []string
	hidden, seen := c.justCreated.take(), map[string]bool{}
	for _, wanted := range request.Topics {
		name := orEmpty(wanted.Topic)
		if seen[name] {
			continue
		}
		seen[name] = true
		topic := c.view.Image.Topic(name)
		denied := cmp.Or(c.checkTopic(opDescribe, name), c.injected(name, fault.NoPartition))
		if denied == nil && topic == nil && mayCreate {
			denied = c.checkCreateTopic(name)
		}
		if denied != nil {
			topics = append(topics, kmsg.MetadataResponseTopic{Topic: &name, ErrorCode: protocol.Code(denied), AuthorizedOperations: math.MinInt32})
			continue
		}
		if topic != nil && !hidden[name] {
			topics = append(topics, c.topicMetadata(request, topic))
			continue
		}
		unknown := c.newTopicMetadata(request, name)
		if unknown.ErrorCode = protocol.Code(protocol.ValidateTopicName(name)); unknown.ErrorCode == 0 {
			unknown.ErrorCode = kerr.UnknownTopicOrPartition.Code
			if topic == nil {
				missing = append(missing, name)
			}
		}
		topics = append(topics, unknown)
	}
	if len(missing) > 0 && mayCreate {
		c.autoCreate(ctx, missing)
		c.justCreated.set(c.View().Image, missing)
	}
	return topics
}

func (c *caller) newTopicMetadata(request *kmsg.MetadataRequest, name string) kmsg.MetadataResponseTopic {
	topic := kmsg.MetadataResponseTopic{Topic: &name, IsInternal: protocol.IsInternalTopic(name), AuthorizedOperations: math.MinInt32}
	if request.IncludeTopicAuthorizedOperations {
		topic.AuthorizedOperations = c.operationsOn(kmsg.ACLResourceTypeTopic, name)
	}
	return topic
}

func (c *caller) topicMetadata(request *kmsg.MetadataRequest, topic *metadata.Topic) kmsg.MetadataResponseTopic {
	described := c.newTopicMetadata(request, topic.Name)
	described.TopicID = topic.ID
	described.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	for index, partition := range topic.Partitions {
		p := &described.Partitions[index]
		p.Partition, p.Leader, p.LeaderEpoch = int32(index), partition.Leader, partition.LeaderEpoch
		p.Replicas, p.ISR, p.OfflineReplicas = partition.Replicas, partition.ISR, c.offlineReplicas(topic, int32(index))
		if request.Version == 0 {
			c.hideUnlistedReplicas(p)
		}
		if _, reachable := c.liveAddress(c.view.Image, partition.Leader); !reachable {
			p.Leader, p.ErrorCode = metadata.NoLeader, kerr.LeaderNotAvailable.Code
			if leader := c.view.Image.Broker(partition.Leader); leader != nil && !leader.Fenced && request.Version >= 6 {
				p.ErrorCode = kerr.ListenerNotFound.Code
			}
		}
	}
	if c.verdict != nil {
		c.injectIntoMetadata(&described)
	}
	return described
}

// hideUnlistedReplicas serves version 0, whose clients expect every replica to
// be in the list of brokers.
func (c *caller) hideUnlistedReplicas(p *kmsg.MetadataResponseTopicPartition) {
	isUnlisted := func(id int32) bool {
		_, live := c.liveAddress(c.view.Image, id)
		return !live
	}
	if slices.ContainsFunc(p.Replicas, isUnlisted) {
		p.ErrorCode = kerr.ReplicaNotAvailable.Code
		p.Replicas = slices.DeleteFunc(slices.Clone(p.Replicas), isUnlisted)
		p.ISR = slices.DeleteFunc(slices.Clone(p.ISR), isUnlisted)
	}
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
