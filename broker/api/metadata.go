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

// Metadata tells a client where the brokers are and who leads each partition. It also creates the topics that
// are missing, if the client and the broker both allow that.
//
//	v0   an empty list of topics asks for all
//	v1   only a null list asks for all; racks, the controller, and which topics are internal
//	v2   the cluster id (KIP-78)
//	v3   throttle time
//	v4   the client says whether topics may be created
//	v5   offline replicas (KIP-112)
//	v6   answers before throttling; the error LISTENER_NOT_FOUND
//	v7   leader epochs (KIP-320)
//	v8   authorized operations (KIP-430)
//	v9   flexible
//	v10  returns topic ids (KIP-516)
//	v11  leaves the cluster's authorized operations to DescribeCluster (KIP-700)
//	v12  topics can be asked for by id (KIP-516)
//	v13  an error for the whole response, which can send a client back to its bootstrap servers (KIP-1102)
func init() {
	register(describeMetadata, spec{
		versions:        versions{0, 13},
		maxBytes:        listRequestBytes,
		awaitsSeed:      true,
		hasLongReply:    withRequest(describesManyPartitions),
		impliedSubjects: withRequest(metadataSubjects),
		faults: fault.API{
			IsRefusedInPlace:      true,
			TopLevelErrorsVersion: metadataTopLevelErrorVersion,
			TopLevelErrors:        []*kerr.Error{kerr.RebootstrapRequired},
		},
	})
}

const (
	metadataNullListVersion      = 1
	metadataAutoCreateVersion    = 4
	metadataListenerErrorVersion = 6
	metadataTopicIDVersion       = 12
	metadataTopLevelErrorVersion = 13
)

func describeMetadata(ctx context.Context, c *call, request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	response := kmsg.NewPtrMetadataResponse()
	if !namesFitVersion(request) {
		return refuseMetadata(request, response)
	}
	image := c.view.Image
	for _, broker := range image.Brokers() {
		if a, ok := c.addresses.live(image, broker.ID); ok {
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{
				NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack,
			})
		}
	}
	response.ClusterID, response.ControllerID = new(image.ClusterID()), c.addresses.adminBroker(image)
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = c.principal.clusterOperations(image)
	}

	switch {
	case asksForAllTopics(request):
		response.Topics = make([]kmsg.MetadataResponseTopic, 0, image.TopicCount())
		for topic := range image.Topics() {
			if c.principal.mayDescribeTopic(topic.Name) {
				response.Topics = append(response.Topics, topicMetadata(c, request, topic))
			}
		}
	case slices.ContainsFunc(request.Topics, hasTopicID):
		response.Topics = metadataByID(c, request)
	default:
		response.Topics = metadataByName(ctx, c, request)
	}
	return response
}

func asksForAllTopics(request *kmsg.MetadataRequest) bool {
	return request.Topics == nil || request.Version < metadataNullListVersion && len(request.Topics) == 0
}

// describedTopics yields those of a request's topics that exist.
func describedTopics(image *metadata.Image, request *kmsg.MetadataRequest) iter.Seq[*metadata.Topic] {
	if asksForAllTopics(request) {
		return image.Topics()
	}
	return func(yield func(*metadata.Topic) bool) {
		for _, wanted := range request.Topics {
			topic := image.Topic(orEmpty(wanted.Topic))
			if hasTopicID(wanted) {
				topic = image.TopicByID(wanted.TopicID)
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
	isByID := func(topic kmsg.MetadataRequestTopic) bool { return topic.Topic == nil || hasTopicID(topic) }
	return request.Version >= metadataTopicIDVersion || !slices.ContainsFunc(request.Topics, isByID)
}

func refuseMetadata(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) *kmsg.MetadataResponse {
	for _, wanted := range request.Topics {
		topic := kmsg.NewMetadataResponseTopic()
		topic.ErrorCode = kerr.InvalidRequest.Code
		topic.Topic, topic.TopicID = new(orEmpty(wanted.Topic)), wanted.TopicID
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// metadataByID ignores any entries that have only a name, as Kafka does.
func metadataByID(c *call, request *kmsg.MetadataRequest) (topics []kmsg.MetadataResponseTopic) {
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
		} else if err := c.principal.checkTopic(opDescribe, topic.Name); err != nil {
			described.ErrorCode = protocol.Code(err)
		} else {
			described = topicMetadata(c, request, topic)
		}
		topics = append(topics, described)
	}
	return topics
}

// metadataByName reports a topic that it auto-creates as unknown, as Kafka does.
// The topic exists by the time the client has backed off and asks again.
func metadataByName(ctx context.Context, c *call, request *kmsg.MetadataRequest) (topics []kmsg.MetadataResponseTopic) {
	mayCreate := (request.AllowAutoTopicCreation || request.Version < metadataAutoCreateVersion) &&
		config.AutoCreateTopicsEnable.Get(c.view.Settings)
	var missing []string
	hidden, seen := c.session.justCreated.take(), map[string]bool{}
	for _, wanted := range request.Topics {
		name := orEmpty(wanted.Topic)
		if seen[name] {
			continue
		}
		seen[name] = true
		topic := c.view.Image.Topic(name)
		denied := cmp.Or(c.principal.checkTopic(opDescribe, name), c.faults.errorFor(name, fault.NoPartition))
		if denied == nil && topic == nil && mayCreate {
			denied = c.principal.checkCreateTopic(name)
		}
		if denied != nil {
			topics = append(topics, kmsg.MetadataResponseTopic{
				Topic: &name, ErrorCode: protocol.Code(denied), AuthorizedOperations: math.MinInt32,
			})
			continue
		}
		if topic != nil && !hidden[name] {
			topics = append(topics, topicMetadata(c, request, topic))
			continue
		}
		unknown := newTopicMetadata(c, request, name)
		if unknown.ErrorCode = protocol.Code(protocol.ValidateTopicName(name)); unknown.ErrorCode == 0 {
			unknown.ErrorCode = kerr.UnknownTopicOrPartition.Code
			if topic == nil {
				missing = append(missing, name)
			}
		}
		topics = append(topics, unknown)
	}
	if len(missing) > 0 && mayCreate {
		autoCreateTopics(ctx, c, missing)
		c.session.justCreated.set(c.broker.View().Image, missing)
	}
	return topics
}

func newTopicMetadata(c *call, request *kmsg.MetadataRequest, name string) kmsg.MetadataResponseTopic {
	topic := kmsg.MetadataResponseTopic{
		Topic: &name, IsInternal: protocol.IsInternalTopic(name), AuthorizedOperations: math.MinInt32,
	}
	if request.IncludeTopicAuthorizedOperations {
		topic.AuthorizedOperations = c.principal.operationsOn(c.view.Image, kmsg.ACLResourceTypeTopic, name)
	}
	return topic
}

func topicMetadata(c *call, request *kmsg.MetadataRequest, topic *metadata.Topic) kmsg.MetadataResponseTopic {
	described := newTopicMetadata(c, request, topic.Name)
	described.TopicID = topic.ID
	described.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	for index, partition := range topic.Partitions {
		p := &described.Partitions[index]
		p.Partition, p.Leader, p.LeaderEpoch = int32(index), partition.Leader, partition.LeaderEpoch
		p.Replicas, p.ISR = partition.Replicas, partition.ISR
		p.OfflineReplicas = c.addresses.offlineReplicas(c.view.Image, topic, int32(index))
		if request.Version == 0 {
			hideUnlistedReplicas(c, p)
		}
		if _, reachable := c.addresses.live(c.view.Image, partition.Leader); !reachable {
			p.Leader, p.ErrorCode = metadata.NoLeader, kerr.LeaderNotAvailable.Code
			if leader := c.view.Image.Broker(partition.Leader); leader != nil && !leader.Fenced &&
				request.Version >= metadataListenerErrorVersion {
				p.ErrorCode = kerr.ListenerNotFound.Code
			}
		}
	}
	if c.faults.verdict != nil {
		injectIntoMetadata(&c.faults, &described)
	}
	return described
}

// hideUnlistedReplicas serves version 0, whose clients expect every replica to
// be in the list of brokers.
func hideUnlistedReplicas(c *call, p *kmsg.MetadataResponseTopicPartition) {
	isUnlisted := func(id int32) bool {
		_, live := c.addresses.live(c.view.Image, id)
		return !live
	}
	if slices.ContainsFunc(p.Replicas, isUnlisted) {
		p.ErrorCode = kerr.ReplicaNotAvailable.Code
		p.Replicas = slices.DeleteFunc(slices.Clone(p.Replicas), isUnlisted)
		p.ISR = slices.DeleteFunc(slices.Clone(p.ISR), isUnlisted)
	}
}

// injectIntoMetadata leaves a topic with an error no partitions, and a partition
// with one no leader.
func injectIntoMetadata(faults *injection, topic *kmsg.MetadataResponseTopic) {
	if err := faults.errorFor(*topic.Topic, fault.NoPartition); err != nil {
		topic.ErrorCode, topic.Partitions = protocol.Code(err), nil
	}
	for i := range topic.Partitions {
		p := &topic.Partitions[i]
		if err := faults.errorFor(*topic.Topic, p.Partition); err != nil {
			p.ErrorCode, p.Leader = protocol.Code(err), metadata.NoLeader
		}
	}
}

func describesManyPartitions(c *call, request *kmsg.MetadataRequest) bool {
	const shortListElements = 500 // a reply of so many is within what a connection may hold
	count := len(request.Topics)
	for topic := range describedTopics(c.view.Image, request) {
		if count += len(topic.Partitions); count > shortListElements {
			break
		}
	}
	return count > shortListElements
}

func metadataSubjects(c *call, request *kmsg.MetadataRequest) (subjects []fault.Subject) {
	for topic := range describedTopics(c.view.Image, request) {
		for index := range topic.Partitions {
			subjects = append(subjects, fault.Subject{Topic: topic.Name, Partition: int32(index)})
		}
	}
	return subjects
}
