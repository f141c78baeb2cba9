package group

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
)

type (
	consumerRequest  = kmsg.ConsumerGroupHeartbeatRequest
	consumerResponse = kmsg.ConsumerGroupHeartbeatResponse
)

// ConsumerGroupHeartbeat joins, keeps or ends a membership, and moves the member
// one step toward its target.
func (s *Service) ConsumerGroupHeartbeat(
	ctx context.Context, client Client, request *kmsg.ConsumerGroupHeartbeatRequest,
) *kmsg.ConsumerGroupHeartbeatResponse {
	var response *consumerResponse
	sent := &answer{connection: client.Connection}
	err := s.checkConsumerHeartbeat(client, request)
	if err == nil {
		err = s.do(ctx, request.Group, func(sh *shard, op *coordinator.Op) (err error) {
			op.TolerateStale()
			if err = sh.checkRoomForGroup(request.Group); err == nil {
				response, err = sh.consumerHeartbeat(op, client, request, sent)
			}
			return err
		})
	}
	if err != nil {
		sent.hasFailed.Store(true)
		response = kmsg.NewPtrConsumerGroupHeartbeatResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	}
	return response
}

func (s *Service) checkConsumerHeartbeat(client Client, r *consumerRequest) error {
	for _, topic := range r.SubscribedTopicNames {
		if !client.mayDescribe(topic) {
			return protocol.Errorf(kerr.TopicAuthorizationFailed, "describing the topic %.249q is not allowed", topic)
		}
	}
	if fault := consumerHeartbeatFault(r); fault != "" {
		return protocol.Errorf(kerr.InvalidRequest, "%s", fault)
	}
	if known := s.options.Consumer.Assignors; r.ServerAssignor != nil && !slices.Contains(known, *r.ServerAssignor) {
		return protocol.Errorf(kerr.UnsupportedAssignor,
			"there is no assignor %.100q; this broker has %s", *r.ServerAssignor, strings.Join(known, ", "))
	}
	if err := checkNames(r.SubscribedTopicNames...); err != nil {
		return err
	}
	return checkNames(r.Group, r.MemberID, orEmpty(r.InstanceID), orEmpty(r.RackID), orEmpty(r.SubscribedTopicRegex))
}

// consumerHeartbeatFault says what is wrong with a request's form, or returns "".
func consumerHeartbeatFault(r *consumerRequest) string {
	isBlank := func(text *string) bool { return text != nil && strings.TrimSpace(*text) == "" }
	joins := r.MemberEpoch == 0
	switch {
	case isBlank(&r.MemberID) && (r.Version >= 1 || r.MemberEpoch > 0 || r.MemberEpoch == leaveEpoch):
		return "the member id is blank"
	case isBlank(&r.Group):
		return "the group id is blank"
	case isBlank(r.InstanceID):
		return "the instance id is blank"
	case isBlank(r.RackID):
		return "the rack id is blank"
	case joins && r.RebalanceTimeoutMillis == -1:
		return "a member that joins must give its rebalance timeout"
	case joins && (r.Topics == nil || len(r.Topics) > 0):
		return "a member that joins must give an empty list of owned partitions"
	case joins && r.SubscribedTopicNames == nil && r.SubscribedTopicRegex == nil:
		return "a member that joins must give topic names or a pattern"
	case r.MemberEpoch == staticLeaveEpoch && r.InstanceID == nil:
		return "only a member with an instance id can leave with epoch -2"
	case r.MemberEpoch < staticLeaveEpoch:
		return "the member epoch is below -2"
	}
	return ""
}

func (s *shard) consumerHeartbeat(
	op *coordinator.Op, client Client, r *consumerRequest, sent *answer,
) (*consumerResponse, error) {
	g, err := find[*consumerGroup](s, r.Group, consumerType)
	if err != nil && r.MemberEpoch == 0 {
		g, err = s.openConsumerGroup(op, r, err)
	}
	switch {
	case err != nil:
		return nil, err
	case r.MemberEpoch < 0:
		return g.consumerLeave(op, r)
	}
	return g.consumerHeartbeat(op, client, r, sent)
}

// openConsumerGroup makes a group for a member to join, out of nothing or out of
// a classic group. For any other it returns notFound.
func (s *shard) openConsumerGroup(op *coordinator.Op, r *consumerRequest, notFound error) (*consumerGroup, error) {
	classic, isClassic := s.groups[r.Group].(*classicGroup)
	if s.groups[r.Group] != nil && !isClassic {
		return nil, notFound
	}
	// A join that is going to fail must leave the group as it is.
	_, err := compilePattern(orEmpty(r.SubscribedTopicRegex))
	if err != nil {
		return nil, err
	}
	fresh := target.New(&consumerFormat, r.Group)
	created := fresh.MetadataRecord(fresh.Metadata())
	switch {
	case !isClassic:
		err = op.Write(created)
	case classic.isEmpty():
		err = op.Write(append(classic.tombstones(), created)...)
	default:
		err = classic.upgrade(op, r.InstanceID)
	}
	if err != nil {
		return nil, err
	}
	return find[*consumerGroup](s, r.Group, consumerType)
}

func (g *consumerGroup) consumerHeartbeat(
	op *coordinator.Op, client Client, r *consumerRequest, sent *answer,
) (*consumerResponse, error) {
	id, owned := r.MemberID, ownedIn(r)
	if err := g.checkRoom(id, r.InstanceID); err != nil {
		return nil, err
	}
	if id == "" { // from v1 the client chooses its id (KIP-1082)
		id = protocol.NewUUID().String()
	}
	old, err := g.identify(id, r, owned)
	if err != nil {
		return nil, err
	}
	var before partitionEpochs
	if old != nil {
		before = old.assigned
	}
	update := memberUpdate{client: client, id: id, old: old, next: updatedMetadata(old, client, r)}
	update.isReplacement = r.MemberEpoch == 0 && g.instance(r.InstanceID) != nil
	m, err := g.updateAndReconcile(op, update, owned)
	if err != nil {
		return nil, err
	}

	response := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	response.MemberID, response.MemberEpoch = new(m.id), m.epoch
	response.HeartbeatIntervalMillis = int32(g.heartbeatInterval(op, m).Milliseconds())
	// A client sends every field after it has lost an answer.
	saysAll := r.RebalanceTimeoutMillis != -1 && r.Topics != nil &&
		(r.SubscribedTopicNames != nil || r.SubscribedTopicRegex != nil)
	if sent.replace(&m.lastAnswer) || r.MemberEpoch == 0 || saysAll || !maps.Equal(before, m.assigned) {
		response.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
		for topic, partitions := range byTopic(m.assigned.sorted()) {
			assigned := kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: partitions}
			response.Assignment.Topics = append(response.Assignment.Topics, assigned)
		}
	}
	return response, nil
}

func ownedIn(r *consumerRequest) ownedPartitions {
	if r.Topics == nil {
		return nil
	}
	owned := ownedPartitions{}
	for _, t := range r.Topics {
		for _, partition := range t.Partitions {
			owned[protocol.PartitionID{Topic: t.TopicID, Partition: partition}] = true
		}
	}
	return owned
}

// identify returns the member that a heartbeat continues or replaces, or nil for
// a newcomer.
func (g *consumerGroup) identify(id string, r *consumerRequest, owned ownedPartitions) (*consumerMember, error) {
	if r.MemberEpoch == 0 {
		static := g.instance(r.InstanceID)
		if static == nil {
			return g.members[id], nil
		}
		if static.epoch != staticLeaveEpoch && static.classic == nil {
			return nil, protocol.Errorf(kerr.UnreleasedInstanceID,
				"member %q has the instance id %q and has not left", static.id, *r.InstanceID)
		}
		return static, nil
	}
	m, err := g.member(r.MemberID, r.InstanceID)
	if err != nil || r.MemberEpoch == m.epoch {
		return m, err
	}
	// A member may have lost the answer that raised its epoch.
	if r.MemberEpoch < m.epoch && r.MemberEpoch == m.previousEpoch && owned.isWithin(m.assigned) {
		return m, nil
	}
	return nil, protocol.Errorf(kerr.FencedMemberEpoch,
		"the member is at epoch %d, not %d; it must give up its partitions and join again", m.epoch, r.MemberEpoch)
}

// updatedMetadata applies the fields that a heartbeat has to those of old, which may be nil.
func updatedMetadata(old *consumerMember, client Client, r *consumerRequest) memberMetadata {
	var p memberMetadata
	if old != nil {
		p = old.memberMetadata
	}
	p.clientID, p.clientHost, p.classic = client.ID, client.Host, nil
	p.instanceID, p.rackID = cmp.Or(r.InstanceID, p.instanceID), cmp.Or(r.RackID, p.rackID)
	p.assignor = cmp.Or(r.ServerAssignor, p.assignor)
	if r.RebalanceTimeoutMillis != -1 {
		p.rebalanceTimeoutMs = r.RebalanceTimeoutMillis
	}
	if r.SubscribedTopicNames != nil {
		p.topics = sortedNames(r.SubscribedTopicNames)
	}
	if r.SubscribedTopicRegex != nil {
		p.pattern = *r.SubscribedTopicRegex
	}
	return p
}

// consumerLeave handles a heartbeat with a negative epoch.
func (g *consumerGroup) consumerLeave(op *coordinator.Op, r *consumerRequest) (*consumerResponse, error) {
	m, err := g.member(r.MemberID, r.InstanceID)
	if err != nil {
		return nil, err
	}
	response := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	response.MemberID, response.MemberEpoch = new(m.id), r.MemberEpoch
	if r.MemberEpoch == staticLeaveEpoch {
		return response, g.keepPlace(op, m)
	}
	return response, g.remove(op, m)
}
