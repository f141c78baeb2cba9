package group

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	shareType     = "share"
	shareAssignor = "simple"
)

// ShareOptions are what a Service needs for share groups.
type ShareOptions struct {
	MaxSize  int // group.share.max.size
	Settings func(groupID string) ShareSettings
	State    *share.Client
}

// ShareSettings are the settings in force for one share group's membership.
type ShareSettings struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration
}

// shareGroup is a group whose members may read the same partitions (KIP-932).
// Nobody has to give a partition up, so each member takes its target at once.
// Package target explains how that comes about. How far the group
// has got is not kept here, but by the share coordinator.
type shareGroup struct {
	shard *shard
	id    string

	target     target.Engine[shareAssignment, target.NoExtra]
	members    map[string]*shareMember
	partitions statePartitions

	// adminBusy is set while an operator's change to the group's state is under way. It is not in the log.
	adminBusy bool
}

type shareMember struct {
	rack                 *string
	clientID, clientHost string
	subscription         []string // sorted
	epoch, previousEpoch int32
	current              shareAssignment
}

func newShareGroup(s *shard, id string) *shareGroup {
	return &shareGroup{shard: s, id: id, target: target.New(&shareFormat, id), members: map[string]*shareMember{}}
}

// shareGroupOrNew returns a group that is not in the shard until it writes a record.
func (s *shard) shareGroupOrNew(id string) (*shareGroup, error) {
	if s.groups[id] == nil {
		return newShareGroup(s, id), s.checkRoomForGroup(id)
	}
	return find[*shareGroup](s, id, shareType)
}

// write stores records, and returns the group as the shard now has it.
func (g *shareGroup) write(op *coordinator.Op, records ...coordinator.Record) (*shareGroup, error) {
	if g.shard.groups[g.id] == nil {
		records = append([]coordinator.Record{g.target.MetadataRecord(g.target.Metadata())}, records...)
	}
	if err := op.WriteMany(records...); err != nil {
		return nil, err
	}
	return g.shard.groups[g.id].(*shareGroup), nil
}

func (g *shareGroup) settings() ShareSettings { return g.shard.options.Share.Settings(g.id) }

func (g *shareGroup) summary() summary {
	if g.isEmpty() {
		return summary{shareType, shareType, stateEmpty}
	}
	return summary{shareType, shareType, stateStable}
}

func (g *shareGroup) isEmpty() bool { return len(g.members) == 0 }

// isUnused is false because a share group never expires.
func (g *shareGroup) isUnused() bool { return false }

func (g *shareGroup) resume(op *coordinator.Op) {
	for id := range g.members {
		g.renewSession(op, id)
	}
}

func (g *shareGroup) validateCommit(*coordinator.Op, committer) (partitionValidator, error) {
	return nil, g.validateOffsetDelete()
}

// validateFetch lets a client find that there are no committed offsets.
func (g *shareGroup) validateFetch(*string, int32) error { return nil }

func (g *shareGroup) validateOffsetDelete() error {
	return protocol.Errorf(kerr.GroupIDNotFound, "%q is a share group, which has no committed offsets", g.id)
}

func (g *shareGroup) isSubscribedTo(string) bool { return false }

func (g *shareGroup) retentionStartMs(int64) (int64, bool) { return 0, false }

// ShareGroupDescribe describes share groups and their members.
func (s *Service) ShareGroupDescribe(
	ctx context.Context, client Client, request *kmsg.ShareGroupDescribeRequest,
) *kmsg.ShareGroupDescribeResponse {
	response := kmsg.NewPtrShareGroupDescribeResponse()
	for _, id := range request.GroupIDs {
		var described kmsg.ShareGroupDescribeResponseGroup
		err := s.doShare(ctx, id, func(g *shareGroup, op *coordinator.Op) (err error) {
			described, err = g.describe(op.Image(), client)
			return err
		})
		if err != nil {
			described = kmsg.NewShareGroupDescribeResponseGroup()
			described.GroupID, described.ErrorCode = id, protocol.Code(err)
			described.ErrorMessage = protocol.Message(err)
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}

// doShare runs an operation on a share group that exists.
func (s *Service) doShare(ctx context.Context, id string, fn func(*shareGroup, *coordinator.Op) error) error {
	if err := checkGroupID(id); err != nil {
		return err
	}
	return s.do(ctx, id, func(sh *shard, op *coordinator.Op) error {
		g, err := find[*shareGroup](sh, id, shareType)
		if err != nil {
			return err
		}
		return fn(g, op)
	})
}

func (g *shareGroup) describe(image *metadata.Image, client Client) (kmsg.ShareGroupDescribeResponseGroup, error) {
	described := kmsg.NewShareGroupDescribeResponseGroup()
	described.GroupID, described.GroupState, described.Assignor = g.id, g.summary().state, shareAssignor
	described.GroupEpoch, described.AssignmentEpoch = g.target.GroupEpoch(), g.target.AssignmentEpoch()
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		m := g.members[id]
		member := kmsg.ShareGroupDescribeResponseGroupMember{
			MemberID: id, RackID: m.rack, MemberEpoch: m.epoch,
			ClientID: m.clientID, ClientHost: m.clientHost, SubscribedTopicNames: m.subscription,
		}
		for _, assigned := range m.current {
			topic := image.TopicByID(assigned.id)
			if topic == nil {
				continue
			}
			if !client.mayDescribe(topic.Name) {
				return described, protocol.Errorf(kerr.TopicAuthorizationFailed,
					"the group reads a topic that this client may not describe")
			}
			member.Assignment.TopicPartitions = append(member.Assignment.TopicPartitions,
				kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition{
					TopicID: topic.ID, Topic: topic.Name, Partitions: assigned.partitions,
				})
		}
		described.Members = append(described.Members, member)
	}
	return described, nil
}
