package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// This file has what a test can ask a running node to do to its cluster.

// Crash stops the node as kill -9 would: nobody is told, and its logs are neither
// flushed nor marked as cleanly closed.
func (n *Node) Crash() error {
	n.hasCrashed.Store(true)
	return n.Close()
}

// await calls check until it reports that it is done. If ctx ends first, the
// result is check's last error, which says what was missing.
func await(ctx context.Context, check func() (done bool, err error)) error {
	const longestPause = 100 * time.Millisecond
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		done, err := check()
		if done {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// AwaitServing returns once Serving succeeds.
func (n *Node) AwaitServing(ctx context.Context) error {
	return await(ctx, func() (bool, error) {
		err := n.Serving(ctx)
		if err != nil {
			n.plane.Heartbeat()
		}
		return err == nil, err
	})
}

// currentPartition returns a partition as the controller has it.
func (n *Node) currentPartition(ctx context.Context, tp protocol.TopicPartition) (*metadata.Partition, error) {
	if err := n.CatchUp(ctx); err != nil {
		return nil, fmt.Errorf("cannot reach a controller: %w", err)
	}
	topic := n.image().Topic(tp.Topic)
	if topic == nil {
		return nil, protocol.Errorf(kerr.UnknownTopicOrPartition, "there is no topic %.249q", tp.Topic)
	}
	if topic.Partition(tp.Partition) == nil {
		return nil, protocol.Errorf(kerr.UnknownTopicOrPartition, "the topic %q has no partition %d", tp.Topic, tp.Partition)
	}
	return topic.Partition(tp.Partition), nil
}

// AwaitLeader returns a partition's leader, once it has one that isUsable accepts.
func (n *Node) AwaitLeader(ctx context.Context, tp protocol.TopicPartition, isUsable func(brokerID int32) bool) (leader int32, err error) {
	err = await(ctx, func() (bool, error) {
		p, err := n.currentPartition(ctx, tp)
		if err != nil {
			return true, err
		}
		if leader = p.Leader; leader == metadata.NoLeader || !isUsable(leader) {
			return false, fmt.Errorf("%v has no leader that works", tp)
		}
		return true, nil
	})
	return leader, err
}

// MoveLeader returns once a broker leads a partition and is its preferred replica,
// so that the controller will not move it back. A broker without a replica takes
// the place of the leader's. With a nil target it chooses among the brokers that
// isUsable accepts.
func (n *Node) MoveLeader(ctx context.Context, tp protocol.TopicPartition, target *int32, isUsable func(brokerID int32) bool) (int32, error) {
	p, err := n.currentPartition(ctx, tp)
	if err != nil {
		return 0, err
	}
	to, err := n.nextLeader(p, target, isUsable)
	if err != nil {
		return 0, err
	}
	kept := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(p.Removing, id) })
	givesWay := max(slices.Index(kept, p.Leader), 0)
	if own := slices.Index(kept, to); own >= 0 {
		givesWay = own
	}
	if err := n.reassign(ctx, tp, slices.Concat([]int32{to}, kept[:givesWay], kept[givesWay+1:])); err != nil {
		return 0, err
	}
	return to, await(ctx, func() (bool, error) {
		election := kmsg.NewPtrElectLeadersRequest()
		election.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: tp.Topic, Partitions: []int32{tp.Partition}}}
		if _, err := n.callController(ctx, election); err != nil {
			return true, err
		}
		if p := n.image().Topic(tp.Topic).Partition(tp.Partition); p == nil || p.Leader != to {
			return false, fmt.Errorf("broker %d has not caught up with %v", to, tp)
		}
		return true, nil
	})
}

func (n *Node) nextLeader(p *metadata.Partition, target *int32, isUsable func(int32) bool) (int32, error) {
	image := n.image()
	if target != nil {
		if image.Broker(*target) == nil {
			return 0, protocol.Errorf(kerr.BrokerIDNotRegistered, "there is no broker %d", *target)
		}
		if !isUsable(*target) {
			return 0, fmt.Errorf("broker %d is stopped or isolated", *target)
		}
		return *target, nil
	}
	candidates := slices.Concat(p.ISR, p.Replicas)
	for _, broker := range image.Brokers() {
		candidates = append(candidates, broker.ID)
	}
	for _, id := range candidates {
		if id != p.Leader && image.Broker(id).IsActive() && isUsable(id) {
			return id, nil
		}
	}
	return 0, errors.New("there is no other broker to move the leader to")
}

func (n *Node) reassign(ctx context.Context, tp protocol.TopicPartition, replicas []int32) error {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: tp.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: tp.Partition, Replicas: replicas}},
	}}
	response, err := n.callController(ctx, request)
	if err != nil {
		return err
	}
	reply := response.(*kmsg.AlterPartitionAssignmentsResponse)
	if err := refusalOf(reply.ErrorCode, reply.ErrorMessage); err != nil {
		return err
	}
	result := reply.Topics[0].Partitions[0]
	return refusalOf(result.ErrorCode, result.ErrorMessage)
}

// Rebalance has a group rebalance, if one of the nodes coordinates it.
func Rebalance(ctx context.Context, nodes []*Node, groupID string) error {
	return await(ctx, func() (bool, error) {
		for _, n := range nodes {
			if !n.isBroker {
				continue
			}
			err := n.backend.Groups.Rebalance(ctx, groupID)
			if !errors.Is(err, kerr.NotCoordinator) {
				return !kerr.IsRetriable(err), err
			}
		}
		if nodes[0].image().Topic(protocol.OffsetsTopic) == nil {
			return true, protocol.Errorf(kerr.GroupIDNotFound, "there is no group %.249q", groupID)
		}
		// In one process, the coordinator can only be on its way to another node.
		return nodes[0].NodesInProcess == 0, fmt.Errorf("no broker in this process coordinates the group %.249q; ask the one that does", groupID)
	})
}

// Wipe deletes every topic, and the settings of groups. Groups, offsets and
// transactions go with the internal topics that hold them. It then creates the
// given topics, ahead of any client that would have them created automatically.
func (n *Node) Wipe(ctx context.Context, declared []Topic) error {
	if err := n.CatchUp(ctx); err != nil {
		return fmt.Errorf("cannot reach a controller: %w", err)
	}
	var names []string
	for topic := range n.image().Topics() {
		names = append(names, topic.Name)
	}
	if err := errors.Join(n.deleteTopics(ctx, names...), n.forgetGroupSettings(ctx)); err != nil {
		return err
	}
	for _, topic := range declared {
		err := await(ctx, func() (bool, error) {
			err := n.createNewTopic(ctx, topic)
			if !errors.Is(err, kerr.TopicAlreadyExists) {
				return true, err
			}
			if err := n.deleteTopics(ctx, topic.Name); err != nil {
				return true, err
			}
			err = n.createNewTopic(ctx, topic)
			return !errors.Is(err, kerr.TopicAlreadyExists), err
		})
		if err != nil {
			return fmt.Errorf("cannot create the topic %q: %s", topic.Name, *protocol.Message(err))
		}
	}
	return nil
}

func (n *Node) deleteTopics(ctx context.Context, names ...string) error {
	response, err := n.callController(ctx, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: names})
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.DeleteTopicsResponse).Topics {
		if err := refusalOf(result.ErrorCode, result.ErrorMessage); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
	}
	return nil
}

func (n *Node) forgetGroupSettings(ctx context.Context) error {
	request := kmsg.NewPtrAlterConfigsRequest()
	for resource := range n.image().ConfigResources() {
		if resource.Type == kmsg.ConfigResourceTypeGroupConfig {
			request.Resources = append(request.Resources, kmsg.AlterConfigsRequestResource{ResourceType: resource.Type, ResourceName: resource.Name})
		}
	}
	response, err := n.callController(ctx, request)
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.AlterConfigsResponse).Resources {
		err = errors.Join(err, refusalOf(result.ErrorCode, result.ErrorMessage))
	}
	return err
}
