package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
)

// Topic is a topic that the node itself creates. A count of zero means the
// cluster's default.
type Topic struct {
	Name       string
	Partitions int32
	Replicas   int16
	Settings   map[string]string
	// Origin says where the user declared it, if a message should.
	Origin string
}

// brokerWaitInterval paces the wait for enough brokers to hold a topic's replicas.
const brokerWaitInterval = 100 * time.Millisecond

// DeclareTopic creates a topic unless it exists, and returns once this node shows
// it. An existing topic is never changed: growing it would move its keys.
func (n *Node) DeclareTopic(ctx context.Context, topic Topic) error {
	if existing := n.image().Topic(topic.Name); existing != nil {
		if topic.Partitions != 0 && int(topic.Partitions) != len(existing.Partitions) {
			n.Logger.Warn("a declared topic already exists with another partition count, and keeps it",
				zap.String("topic", topic.Name), zap.Int32("declared", topic.Partitions), zap.Int("partitions", len(existing.Partitions)))
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, config.InitialRegistrationTimeout.Get(n.Settings))
	defer cancel()
	moreMayJoin := n.NodesInProcess == 0 && n.Settings.MayHavePeers()
	err := n.createTopic(ctx, topic)
	for moreMayJoin && errors.Is(err, kerr.InvalidReplicationFactor) && ctx.Err() == nil {
		select {
		case <-time.After(brokerWaitInterval):
			err = n.createTopic(ctx, topic)
		case <-ctx.Done():
		}
	}
	switch {
	case err == nil:
		return nil
	case topic.Origin != "":
		return fmt.Errorf("%s: cannot create the topic %q: %s", topic.Origin, topic.Name, *protocol.Message(err))
	}
	return fmt.Errorf("cannot create the topic %q: %s", topic.Name, *protocol.Message(err))
}

// CatchUp returns once this node shows all that the controller had decided.
func (n *Node) CatchUp(ctx context.Context) error {
	_, err := n.plane.Call(ctx, newCreateRequest()) // an empty request changes nothing
	return err
}

func newCreateRequest() *kmsg.CreateTopicsRequest {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Version = request.MaxVersion()
	return request
}

// createTopic counts a topic that already exists as created.
func (n *Node) createTopic(ctx context.Context, topic Topic) error {
	if err := n.createNewTopic(ctx, topic); !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	return nil
}

func (n *Node) createNewTopic(ctx context.Context, topic Topic) error {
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
	request := newCreateRequest()
	request.Topics = append(request.Topics, wanted)
	response, err := n.callController(ctx, request)
	if err != nil {
		return err
	}
	result := response.(*kmsg.CreateTopicsResponse).Topics[0]
	return refusalOf(result.ErrorCode, result.ErrorMessage)
}

// refusalOf returns the error in a controller's reply, or nil.
func refusalOf(code int16, message *string) error {
	switch kind := kerr.TypedErrorForCode(code); {
	case kind == nil:
		return nil
	case message == nil:
		return kind
	default:
		return protocol.Errorf(kind, "%s", *message)
	}
}
