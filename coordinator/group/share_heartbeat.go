package group

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

// The member epochs by which a heartbeat joins or leaves a share group.
const (
	shareJoinEpoch  = 0
	shareLeaveEpoch = -1
)

const (
	maxShareMemberIDBytes = 36
	// shareInitializeTimeout is how long a heartbeat waits for its new partitions'
	// state, which spares the member a heartbeat interval. Later ones try again.
	shareInitializeTimeout = 3 * time.Second
)

// shareHeartbeat is one heartbeat. It takes two operations if the member subscribes to
// partitions that have no state yet, since an operation cannot wait for the share
// coordinator: the first lists them as initializing, and the second assigns them.
type shareHeartbeat struct {
	*kmsg.ShareGroupHeartbeatRequest
	client   Client
	response *kmsg.ShareGroupHeartbeatResponse

	uninitialized []share.Item // partitions whose state is made before the answer
	waited        bool         // for them
}

// ShareGroupHeartbeat joins, stays in, or leaves a share group.
func (s *Service) ShareGroupHeartbeat(
	ctx context.Context, client Client, request *kmsg.ShareGroupHeartbeatRequest,
) *kmsg.ShareGroupHeartbeatResponse {
	heartbeat := &shareHeartbeat{
		ShareGroupHeartbeatRequest: request, client: client, response: kmsg.NewPtrShareGroupHeartbeatResponse(),
	}
	err := heartbeat.check()
	if err == nil {
		err = s.do(ctx, request.GroupID, heartbeat.run)
	}
	if err == nil && len(heartbeat.uninitialized) > 0 {
		bounded, cancel := context.WithTimeout(ctx, shareInitializeTimeout)
		s.options.Share.State.Initialize(bounded, request.GroupID, heartbeat.uninitialized)
		cancel()
		for at := range heartbeat.uninitialized {
			if item := &heartbeat.uninitialized[at]; errors.Is(item.Err, kerr.FencedStateEpoch) {
				item.Err = nil // an operator has set its start
			}
		}
		heartbeat.waited = true
		err = s.do(ctx, request.GroupID, heartbeat.run)
	}
	if err != nil {
		response := kmsg.NewPtrShareGroupHeartbeatResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
		return response
	}
	return heartbeat.response
}

func (b *shareHeartbeat) check() error {
	switch {
	case b.MemberID == "" || len(b.MemberID) > maxShareMemberIDBytes:
		return protocol.Errorf(kerr.InvalidRequest, "a member id takes 1 to %d bytes", maxShareMemberIDBytes)
	case slices.ContainsFunc(b.SubscribedTopicNames, func(topic string) bool { return !b.client.mayDescribe(topic) }):
		return kerr.TopicAuthorizationFailed
	case b.GroupID == "" || b.RackID != nil && *b.RackID == "":
		return protocol.Errorf(kerr.InvalidRequest, "neither the group id nor the rack may be empty")
	case b.MemberEpoch == shareJoinEpoch && len(b.SubscribedTopicNames) == 0:
		return protocol.Errorf(kerr.InvalidRequest, "a member that joins must subscribe to a topic")
	case b.MemberEpoch < shareLeaveEpoch:
		return protocol.Errorf(kerr.InvalidRequest, "%d is not a member epoch", b.MemberEpoch)
	}
	return nil
}

func (b *shareHeartbeat) run(sh *shard, op *coordinator.Op) error {
	op.TolerateStale()
	g, err := b.findGroup(sh)
	if err != nil {
		return err
	}
	if b.MemberEpoch == shareLeaveEpoch {
		b.response.MemberID, b.response.MemberEpoch = &b.MemberID, shareLeaveEpoch
		return g.remove(op, b.MemberID)
	}
	member := b.updated(g.members[b.MemberID])
	if !b.waited && !g.adminBusy {
		if b.uninitialized = g.uninitialized(op.Image(), member.subscription); len(b.uninitialized) > 0 {
			_, err := g.write(op, g.initializingRecords(op.Image(), b.uninitialized)...)
			return err
		}
	}
	if g, err = g.write(op, g.initializedRecords(op.Image(), b.uninitialized)...); err != nil {
		return err
	}
	if err := g.updateMember(op, b.MemberID, member); err != nil {
		return err
	}
	g.renewSession(op, b.MemberID)
	if err := g.updateTarget(op); err != nil {
		return err
	}
	return b.reconcile(op, g)
}

func (b *shareHeartbeat) findGroup(sh *shard) (*shareGroup, error) {
	if b.MemberEpoch != shareJoinEpoch && sh.groups[b.GroupID] == nil {
		return nil, errNoGroup(b.GroupID)
	}
	g, err := sh.shareGroupOrNew(b.GroupID)
	if err != nil {
		return nil, err
	}
	switch m := g.members[b.MemberID]; {
	case m == nil && b.MemberEpoch != shareLeaveEpoch && len(g.members) >= sh.options.Share.MaxSize:
		return nil, protocol.Errorf(kerr.GroupMaxSizeReached,
			"the group has %d members, which is group.share.max.size", len(g.members))
	case b.MemberEpoch == shareJoinEpoch:
	case m == nil:
		return nil, protocol.Errorf(kerr.UnknownMemberID, "%q is not a member of the group", b.MemberID)
	case b.MemberEpoch != shareLeaveEpoch && b.MemberEpoch != m.epoch && b.MemberEpoch != m.previousEpoch:
		return nil, protocol.Errorf(kerr.FencedMemberEpoch,
			"the member's epoch is %d, not %d; it must join again", m.epoch, b.MemberEpoch)
	}
	return g, nil
}

// updated returns a member, which may be nil, as the heartbeat describes it.
func (b *shareHeartbeat) updated(known *shareMember) *shareMember {
	m := *cmp.Or(known, &shareMember{})
	m.rack, m.clientID, m.clientHost = cmp.Or(b.RackID, m.rack), b.client.ID, b.client.Host
	if b.SubscribedTopicNames != nil {
		m.subscription = slices.Compact(slices.Sorted(slices.Values(b.SubscribedTopicNames)))
	}
	return &m
}

// updateMember stores a member, and begins a new epoch if there is anything new to assign.
func (g *shareGroup) updateMember(op *coordinator.Op, id string, m *shareMember) error {
	known := g.members[id]
	resubscribed := known == nil || !slices.Equal(known.subscription, m.subscription)
	var records []coordinator.Record
	if resubscribed || orEmpty(known.rack) != orEmpty(m.rack) || known.clientID != m.clientID ||
		known.clientHost != m.clientHost {
		records = append(records, target.NamedKey(keyShareMember, g.id, id).Record(m.metadataFields))
	}
	return g.target.Refresh(op, resubscribed, func() int64 {
		members := maps.Clone(g.members)
		members[id] = m
		return g.assignable(op.Image(), members).hash()
	}, records...)
}

// reconcile moves the member to its target.
func (b *shareHeartbeat) reconcile(op *coordinator.Op, g *shareGroup) error {
	m := g.members[b.MemberID]
	next := *m
	if m.epoch != g.target.AssignmentEpoch() {
		next.epoch, next.previousEpoch = g.target.AssignmentEpoch(), m.epoch
	}
	next.current = g.target.Of(b.MemberID).withoutTopics(func(id protocol.UUID) bool {
		topic := op.Image().TopicByID(id)
		return topic == nil || !hasName(m.subscription, topic.Name)
	})
	reassigned, missedAnAnswer := !next.current.equal(m.current), b.MemberEpoch != m.epoch
	if reassigned || next.epoch != m.epoch {
		if err := op.Write(target.NamedKey(keyShareCurrent, g.id, b.MemberID).Record(next.currentFields)); err != nil {
			return err
		}
	}

	b.response.MemberID, b.response.MemberEpoch = &b.MemberID, next.epoch
	b.response.HeartbeatIntervalMillis = int32(g.settings().HeartbeatInterval.Milliseconds())
	if reassigned || b.SubscribedTopicNames != nil || missedAnAnswer {
		b.response.Assignment = &kmsg.ShareGroupHeartbeatResponseAssignment{}
		for _, topic := range next.current {
			b.response.Assignment.TopicPartitions = append(b.response.Assignment.TopicPartitions,
				kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{
					TopicID: topic.id, Partitions: topic.partitions,
				})
		}
	}
	return nil
}

func (g *shareGroup) renewSession(op *coordinator.Op, id string) {
	timeout := g.settings().SessionTimeout
	g.shard.schedule(op, g.id, timerKey{g, sessionTimer, id}, timeout, func(op *coordinator.Op) error {
		err := g.remove(op, id)
		if err == nil {
			g.shard.logEviction(g.id, id, "its session timed out")
		}
		return err
	})
}

func (g *shareGroup) remove(op *coordinator.Op, id string) error {
	others := maps.Clone(g.members)
	delete(others, id)
	records := g.memberTombstones(id)
	if len(others) > 0 {
		records = append(records, g.target.Bump(g.assignable(op.Image(), others).hash()))
	} else {
		records = append(records, g.target.BumpEmpty()...)
	}
	if err := op.Write(records...); err != nil {
		return err
	}
	op.Cancel(timerKey{g, sessionTimer, id})
	return nil
}
