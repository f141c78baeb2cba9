package node

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

// startShares starts the share coordinator and the delivery of records to share
// groups. It returns what the group coordinator needs for their membership.
func (n *Node) startShares(peers *peers) group.ShareOptions {
	states := share.New(n.Logger, n.Clock, config.ShareWriteTimeout.Get(n.Settings))
	n.onClose(states.Close)
	n.addCoordinator(states, n.shareStateTopic, config.ShareTopicReplicationFactor)
	client := &share.Client{
		Image:       n.image,
		EnsureTopic: func(ctx context.Context) error { return n.ensureInternalTopic(ctx, protocol.ShareStateTopic) },
		Send: func(ctx context.Context, brokerID int32, request kmsg.Request) (kmsg.Response, error) {
			if brokerID == n.id {
				return states.Handle(ctx, request)
			}
			return peers.do(ctx, brokerID, request)
		},
	}

	shares := delivery.New(delivery.Options{
		NodeID:      n.id,
		Logger:      n.Logger,
		MaxSessions: config.ShareMaxSessions.Get(n.Settings),
		Image:       n.image,
		Settings:    n.shareDeliverySettings,
		OpenLog:     n.openShareLog,
		State:       client,
	})
	n.onClose(shares.Close)
	n.backend.Shares, n.backend.ShareStates = shares, states

	return group.ShareOptions{
		MaxSize:  config.ShareMaxSize.Get(n.Settings),
		Settings: n.shareMembershipSettings,
		State:    client,
	}
}

func (n *Node) shareStateTopic() Topic {
	topic := Topic{
		Name:       protocol.ShareStateTopic,
		Partitions: int32(config.ShareTopicPartitions.Get(n.Settings)),
		Replicas:   n.internalReplicas(config.ShareTopicReplicationFactor),
		Settings:   compactedSettings(config.ShareTopicSegmentBytes.Get(n.Settings)),
	}
	topic.Settings[config.TopicMinInsyncReplicas.Name()] = strconv.Itoa(min(config.ShareTopicMinISR.Get(n.Settings), int(topic.Replicas)))
	return topic
}

func (n *Node) shareMembershipSettings(groupID string) group.ShareSettings {
	values := n.view.Load().GroupSettings(groupID)
	return group.ShareSettings{
		SessionTimeout:     config.GroupShareSessionTimeout.Get(values),
		HeartbeatInterval:  config.GroupShareHeartbeatInterval.Get(values),
		AssignmentInterval: config.GroupShareAssignmentInterval.Get(values),
	}
}

func (n *Node) shareDeliverySettings(groupID string) delivery.Settings {
	values := n.view.Load().GroupSettings(groupID)
	return delivery.Settings{
		LockDuration:  config.GroupShareLockDuration.Get(values),
		DeliveryLimit: int16(config.GroupShareDeliveryLimit.Get(values)),
		MaxLocks:      int64(config.GroupShareMaxRecordLocks.Get(values)),
		CommittedOnly: config.GroupShareIsolationLevel.Get(values) == config.ReadCommitted,
		MayRenew:      config.GroupShareRenewEnable.Get(values),
		StartAt: func() int64 {
			switch reset := config.GroupShareOffsetReset.Get(values); {
			case reset.ByDuration:
				return max(0, n.Clock.NowMs()-reset.Age.Milliseconds())
			case reset.Earliest:
				return delivery.Earliest
			default:
				return delivery.Latest
			}
		},
	}
}
