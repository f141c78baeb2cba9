package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// NodeRoles is what a node is to its cluster.
type NodeRoles struct {
	ID int32 `json:"id"`
	// IsBroker is true if it is registered or holds replicas, and IsServing if clients are sent to it.
	IsBroker  bool `json:"broker"`
	IsServing bool `json:"serving"`
	// IsController is also true of one without a vote, if the cluster tells of those.
	IsController bool `json:"controller"`
	IsVoter      bool `json:"voter"`
	Replicas     int  `json:"replicas"`
	// Voters is all of the cluster's, if it tells.
	Voters []int32 `json:"voters"`
}

// DescribeNode returns an error that matches ErrNotFound if the cluster does not know the node.
func DescribeNode(ctx context.Context, client *kgo.Client, id int32) (NodeRoles, error) {
	l, err := lookAt(ctx, client)
	if err != nil {
		return NodeRoles{}, err
	}
	_, replicas := countLoads(l.reply.Topics)
	node := NodeRoles{
		ID: id, Replicas: replicas[id], Voters: l.quorum.Voters, IsVoter: slices.Contains(l.quorum.Voters, id),
		IsServing: slices.ContainsFunc(l.reply.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id }),
	}
	node.IsBroker = node.IsServing || node.Replicas > 0 || mayBeRegistered(ctx, l.source.broker, id)
	if node.IsController = node.IsVoter; !node.IsVoter && len(node.Voters) > 0 {
		c, _ := DescribeController(ctx, client, id) // Without the right to ask, a broker can still be retired.
		node.IsController = c.Address != ""
	}
	if !node.IsBroker && !node.IsController {
		return node, notFoundError(fmt.Sprintf("the cluster has no node %d; klamm cluster lists them", id))
	}
	return node, nil
}

// mayBeRegistered is true if the broker is too old to list those that are fenced (KIP-1073).
func mayBeRegistered(ctx context.Context, from kmsg.Requestor, id int32) bool {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	reply, err := request.RequestWith(ctx, from)
	return err != nil || reply.Version < 2 ||
		slices.ContainsFunc(reply.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return b.NodeID == id })
}

// UnregisterBroker has the cluster forget a broker that has stopped for good.
func UnregisterBroker(ctx context.Context, client *kgo.Client, id int32) error {
	request := kmsg.NewPtrUnregisterBrokerRequest()
	request.BrokerID = id
	err := retry(ctx, client, func() error {
		reply, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return refusedCode(reply.ErrorCode, reply.ErrorMessage)
	})
	if err != nil && !errors.Is(err, kerr.BrokerIDNotRegistered) {
		return fmt.Errorf("unregister broker %d: %w", id, err)
	}
	awaitBrokers(ctx, client, func(ctx context.Context, broker kmsg.Requestor) bool { return !mayBeRegistered(ctx, broker, id) })
	return nil
}

// IsServing reports whether clients are sent to a broker.
func IsServing(ctx context.Context, client *kgo.Client, id int32) (bool, error) {
	offered, err := DiscoverBrokers(ctx, client)
	return slices.ContainsFunc(offered, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id }), err
}
