// Package admin is how a node changes its own cluster: it creates topics, sets configs
// and moves replicas, as Kafka's Admin client would. Its requests go straight to the
// active controller, so they need no connection and meet no ACL.
//
// It is not offered to other programs.
package admin

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Client has no state. Each method returns once this node's metadata shows its effect.
type Client struct {
	// Call sends a request to the active controller.
	Call func(context.Context, kmsg.Request) (kmsg.Response, error)
}

// Topic is a topic to create. A count of zero means the cluster's default.
type Topic struct {
	Name       string
	Partitions int32
	Replicas   int16
	Settings   map[string]string
	// Origin says where the user declared it, if a message should.
	Origin string
}

// CatchUp returns once this node shows all that the controller had decided.
func (c Client) CatchUp(ctx context.Context) error {
	_, err := c.Call(ctx, newest(kmsg.NewPtrCreateTopicsRequest())) // an empty request changes nothing
	return err
}

// CreateTopic fails with kerr.TopicAlreadyExists if the name is taken.
func (c Client) CreateTopic(ctx context.Context, topic Topic) error {
	wanted := kmsg.CreateTopicsRequestTopic{Topic: topic.Name, NumPartitions: -1, ReplicationFactor: -1}
	if topic.Partitions != 0 {
		wanted.NumPartitions = topic.Partitions
	}
	if topic.Replicas != 0 {
		wanted.ReplicationFactor = topic.Replicas
	}
	for name, value := range topic.Settings {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, wanted)
	response, err := c.Call(ctx, newest(request))
	if err != nil {
		return err
	}
	result := response.(*kmsg.CreateTopicsResponse).Topics[0]
	return protocol.ErrorOf(result.ErrorCode, result.ErrorMessage)
}

// EnsureTopic counts a topic that already exists as created.
func (c Client) EnsureTopic(ctx context.Context, topic Topic) error {
	if err := c.CreateTopic(ctx, topic); !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	return nil
}

// DeleteTopics counts a topic that does not exist as deleted.
func (c Client) DeleteTopics(ctx context.Context, names ...string) error {
	response, err := c.Call(ctx, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: names}) // later versions take ids
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.DeleteTopicsResponse).Topics {
		err := protocol.ErrorOf(result.ErrorCode, result.ErrorMessage)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
	}
	return nil
}

// Reassign starts to move a partition to the given replicas, of which the first is preferred.
func (c Client) Reassign(ctx context.Context, tp protocol.TopicPartition, replicas []int32) error {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: tp.Topic,
		Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{
			{Partition: tp.Partition, Replicas: replicas},
		},
	}}
	response, err := c.Call(ctx, request)
	if err != nil {
		return err
	}
	reply := response.(*kmsg.AlterPartitionAssignmentsResponse)
	if err := protocol.ErrorOf(reply.ErrorCode, reply.ErrorMessage); err != nil {
		return err
	}
	result := reply.Topics[0].Partitions[0]
	return protocol.ErrorOf(result.ErrorCode, result.ErrorMessage)
}

// TryPreferredLeader asks for a preferred election. The metadata shows whether there was one.
func (c Client) TryPreferredLeader(ctx context.Context, tp protocol.TopicPartition) error {
	request := kmsg.NewPtrElectLeadersRequest()
	request.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: tp.Topic, Partitions: []int32{tp.Partition}}}
	_, err := c.Call(ctx, request)
	return err
}

// CreateACLs returns the first refusal.
func (c Client) CreateACLs(ctx context.Context, acls []metadata.ACL) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: acl.ResourceType, ResourceName: acl.ResourceName, ResourcePatternType: acl.Pattern,
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	response, err := c.Call(ctx, newest(request))
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.CreateACLsResponse).Results {
		if err := protocol.ErrorOf(result.ErrorCode, result.ErrorMessage); err != nil {
			return err
		}
	}
	return nil
}

func newest(request kmsg.Request) kmsg.Request {
	request.SetVersion(request.MaxVersion())
	return request
}
