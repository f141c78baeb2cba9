package node

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/deadletter"
	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/peer"
)

// startShares starts the share coordinator and the delivery of records to share
// groups. It returns what the group coordinator needs for their membership.
func (n *Node) startShares(peers *peer.Pool) group.ShareOptions {
	states := share.New(n.Logger, n.Clock, config.ShareWriteTimeout.Get(n.Settings))
	n.onClose(states.Close)
	n.internalTopics.Add(internaltopics.ShareState, states)
	client := &share.Client{
		Image:       n.Image,
		EnsureTopic: func(ctx context.Context) error { return n.internalTopics.Ensure(ctx, protocol.ShareStateTopic) },
		Send: func(ctx context.Context, brokerID int32, request kmsg.Request) (kmsg.Response, error) {
			if brokerID == n.id {
				return states.Handle(ctx, request)
			}
			return peers.Do(ctx, brokerID, request)
		},
	}

	deadLetters := deadletter.New(deadletter.Options{
		NodeID: n.id, Logger: n.Logger, Clock: n.Clock, View: n.View, Admin: n.Admin(),
		Replicas: n.replicas, Peers: peers, Meter: &n.meter,
	})
	settings := shareSettings{n.View, n.Clock}
	shares := delivery.New(delivery.Options{
		NodeID:      n.id,
		Logger:      n.Logger,
		MaxSessions: config.ShareMaxSessions.Get(n.Settings),
		Image:       n.Image,
		Settings:    settings.delivery,
		OpenLog:     shareLogs{n.replicas}.open,
		State:       client,

		WriteDeadLetters: deadLetters.Write,
	})
	n.onClose(shares.Close)
	n.backend.Shares, n.backend.ShareStates = shares, states

	return group.ShareOptions{
		MaxSize:  config.ShareMaxSize.Get(n.Settings),
		Settings: settings.membership,
		State:    client,
	}
}

// shareSettings reads a share group's settings as they are now.
type shareSettings struct {
	view  func() *api.View
	clock *clock.Wall
}

func (s shareSettings) membership(groupID string) group.ShareSettings {
	values := s.view().GroupSettings(groupID)
	return group.ShareSettings{
		SessionTimeout:     config.GroupShareSessionTimeout.Get(values),
		HeartbeatInterval:  config.GroupShareHeartbeatInterval.Get(values),
		AssignmentInterval: config.GroupShareAssignmentInterval.Get(values),
	}
}

func (s shareSettings) delivery(groupID string) delivery.Settings {
	values := s.view().GroupSettings(groupID)
	return delivery.Settings{
		LockDuration:  config.GroupShareLockDuration.Get(values),
		DeliveryLimit: int16(config.GroupShareDeliveryLimit.Get(values)),
		MaxLocks:      int64(config.GroupShareMaxRecordLocks.Get(values)),
		CommittedOnly: config.GroupShareIsolationLevel.Get(values) == config.ReadCommitted,
		MayRenew:      config.GroupShareRenewEnable.Get(values),

		HasDeadLetterTopic: config.GroupDeadLetterTopic.Get(values) != "",
		StartAt: func() int64 {
			switch reset := config.GroupShareOffsetReset.Get(values); {
			case reset.ByDuration:
				return max(0, s.clock.NowMs()-reset.Age.Milliseconds())
			case reset.Earliest:
				return delivery.Earliest
			default:
				return delivery.Latest
			}
		},
	}
}
