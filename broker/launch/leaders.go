package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Leader returns the broker that leads a partition. If that one is stopped or
// isolated, it waits for the next.
func (c *Cluster) Leader(ctx context.Context, tp protocol.TopicPartition) (leader int32, err error) {
	err = c.decide(ctx, func(ctx context.Context, nodes []*node.Node) error {
		return wait.Poll(ctx, func() (bool, error) {
			p, err := currentPartition(ctx, nodes[0], tp)
			if err != nil {
				return true, err
			}
			if leader = p.Leader; leader == metadata.NoLeader || !c.works(leader) {
				return false, fmt.Errorf("%v has no leader that works", tp)
			}
			return true, nil
		})
	})
	return leader, err
}

// MoveLeader makes a broker the leader of a partition: target, or for nil any but
// the present leader. It returns which. The broker becomes the preferred replica too,
// so that the controller will not move the leadership back.
func (c *Cluster) MoveLeader(ctx context.Context, tp protocol.TopicPartition, target *int32) (to int32, err error) {
	err = c.decide(ctx, func(ctx context.Context, nodes []*node.Node) error {
		n := nodes[0]
		p, err := currentPartition(ctx, n, tp)
		if err != nil {
			return err
		}
		if to, err = c.nextLeader(n.Image(), p, target); err != nil {
			return err
		}
		if err := n.Admin().Reassign(ctx, tp, replicasLedBy(to, p)); err != nil {
			return err
		}
		if err := elect(ctx, n, tp, to); err != nil {
			return err
		}
		c.options.Logger.Info("moved a leader on request", zap.Stringer("partition", tp), zap.Int32("leader", to))
		return nil
	})
	return to, err
}

// currentPartition returns a partition as the controller has it.
func currentPartition(ctx context.Context, n *node.Node, tp protocol.TopicPartition) (*metadata.Partition, error) {
	if err := n.Admin().CatchUp(ctx); err != nil {
		return nil, fmt.Errorf("cannot reach a controller: %w", err)
	}
	topic := n.Image().Topic(tp.Topic)
	if topic == nil {
		return nil, protocol.Errorf(kerr.UnknownTopicOrPartition, "there is no topic %.249q", tp.Topic)
	}
	if p := topic.Partition(tp.Partition); p != nil {
		return p, nil
	}
	return nil, protocol.Errorf(kerr.UnknownTopicOrPartition, "the topic %q has no partition %d",
		tp.Topic, tp.Partition)
}

// nextLeader checks the target. Without one, it takes the broker with the least to copy.
func (c *Cluster) nextLeader(image *metadata.Image, p *metadata.Partition, target *int32) (int32, error) {
	if target != nil {
		if image.Broker(*target) == nil {
			return 0, protocol.Errorf(kerr.BrokerIDNotRegistered, "there is no broker %d", *target)
		}
		if !c.works(*target) {
			return 0, fmt.Errorf("broker %d is stopped or isolated", *target)
		}
		return *target, nil
	}
	candidates := slices.Concat(p.ISR, p.Replicas)
	for _, broker := range image.Brokers() {
		candidates = append(candidates, broker.ID)
	}
	for _, id := range candidates {
		if id != p.Leader && image.Broker(id).IsActive() && c.works(id) {
			return id, nil
		}
	}
	return 0, errors.New("there is no other broker to move the leader to")
}

// replicasLedBy puts a broker first. One without a replica takes the place of the leader's.
func replicasLedBy(first int32, p *metadata.Partition) []int32 {
	kept := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(p.Removing, id) })
	givesWay := max(slices.Index(kept, p.Leader), 0)
	if own := slices.Index(kept, first); own >= 0 {
		givesWay = own
	}
	return slices.Concat([]int32{first}, kept[:givesWay], kept[givesWay+1:])
}

// elect repeats the preferred election, which has no effect until that replica is in the ISR.
func elect(ctx context.Context, n *node.Node, tp protocol.TopicPartition, preferred int32) error {
	return wait.Poll(ctx, func() (bool, error) {
		if err := n.Admin().TryPreferredLeader(ctx, tp); err != nil {
			return true, err
		}
		if p := n.Image().Topic(tp.Topic).Partition(tp.Partition); p == nil || p.Leader != preferred {
			return false, fmt.Errorf("broker %d has not caught up with %v", preferred, tp)
		}
		return true, nil
	})
}
