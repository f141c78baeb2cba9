package group

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
)

const (
	classicType = "classic"
	// consumerProtocolType marks members whose bytes are subscriptions and assignments.
	consumerProtocolType = "consumer"
)

// The states of groups, as Kafka's tools print them.
const (
	stateEmpty               = "Empty"
	statePreparingRebalance  = "PreparingRebalance"  // gathering joins
	stateCompletingRebalance = "CompletingRebalance" // awaiting the leader's assignment
	stateStable              = "Stable"
	stateDead                = "Dead"
)

// classicGroup rebalances by JoinGroup and SyncGroup, and one of its members
// computes the assignment. classic_rebalance.go explains how.
//
// The log holds the group as it was when it last became Stable or Empty, and
// only that record puts it into those states. A rebalance under way exists in
// memory alone: after a failover its members start another.
type classicGroup struct {
	shard *shard
	id    string

	state        string
	stateSinceMs int64 // -1 if unknown
	generation   int32
	protocolType string // "" for a group that only holds offsets
	protocol     string // what the members of this generation agreed on
	leader       string
	// topics is what the members of this generation read; nil if that is not known.
	topics map[string]bool

	members     map[string]*classicMember
	instances   map[string]*classicMember // static members, by instance id
	supporters  protocolCounts
	arrivals    int             // members ever added
	joined      int             // members whose JoinGroup is waiting
	pendingJoin map[string]bool // ids handed out and not yet used to join
	pendingSync map[string]bool // members of this generation that have sent no SyncGroup

	// delaying is set during the initial rebalance delay, and grew when a member
	// arrived in its current round.
	delaying, grew bool

	coverage coverageWatch
}

type (
	joinReply = coordinator.Promise[*kmsg.JoinGroupResponse]
	syncReply = coordinator.Promise[*kmsg.SyncGroupResponse]
)

type classicMember struct {
	id                   string
	instanceID           *string
	clientID, clientHost string
	rebalanceTimeoutMs   int32
	sessionTimeoutMs     int32
	protocols            protocolList
	assignment           []byte

	arrival      int  // orders members by age
	isNew        bool // has not been part of a generation
	awaitingJoin *joinReply
	awaitingSync *syncReply

	commitConnection uint64
}

func newClassicGroup(s *shard, id string) *classicGroup {
	return &classicGroup{shard: s, id: id, state: stateEmpty, stateSinceMs: -1}
}

func (g *classicGroup) summary() summary { return summary{classicType, g.protocolType, g.state} }

func (g *classicGroup) isEmpty() bool { return g.state == stateEmpty }

func (g *classicGroup) isUnused() bool { return g.isEmpty() && len(g.pendingJoin) == 0 }

// byAge returns the members, oldest first.
func (g *classicGroup) byAge() []*classicMember {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *classicMember) int {
		return cmp.Compare(a.arrival, b.arrival)
	})
}

func (g *classicGroup) add(m *classicMember) {
	if g.members == nil {
		g.members, g.instances = map[string]*classicMember{}, map[string]*classicMember{}
		g.supporters = protocolCounts{}
	}
	if m.arrival == 0 {
		g.arrivals++
		m.arrival = g.arrivals
	}
	g.members[m.id] = m
	if m.instanceID != nil {
		g.instances[*m.instanceID] = m
	}
	g.supporters.add(m.protocols, 1)
}

// drop is the reverse of add.
func (g *classicGroup) drop(m *classicMember) {
	delete(g.members, m.id)
	if m.instanceID != nil {
		delete(g.instances, *m.instanceID)
	}
	delete(g.pendingSync, m.id)
	g.supporters.add(m.protocols, -1)
}

// remove takes a member out, and answers its waiting requests with cause.
func (g *classicGroup) remove(op *coordinator.Op, m *classicMember, cause error) {
	g.failRequests(op, m, cause)
	g.drop(m)
}

// failRequests answers a member's waiting requests with cause, and ends its session.
func (g *classicGroup) failRequests(op *coordinator.Op, m *classicMember, cause error) {
	memberID := m.id
	if errors.Is(cause, kerr.UnknownMemberID) {
		memberID = ""
	}
	g.answerJoin(op, m, joinRefusal(memberID, cause))
	m.answerSync(op, syncRefusal(cause))
	op.Cancel(timerKey{g, sessionTimer, m.id})
}

func (g *classicGroup) setProtocols(m *classicMember, protocols protocolList) {
	g.supporters.add(m.protocols, -1)
	m.protocols = protocols
	g.supporters.add(protocols, 1)
}

// answerJoin answers the member's JoinGroup, if one is waiting.
func (g *classicGroup) answerJoin(op *coordinator.Op, m *classicMember, response *kmsg.JoinGroupResponse) {
	if m.awaitingJoin != nil {
		m.awaitingJoin.Keep(op, response)
		m.awaitingJoin = nil
		g.joined--
	}
}

func (m *classicMember) answerSync(op *coordinator.Op, response *kmsg.SyncGroupResponse) {
	if m.awaitingSync != nil {
		m.awaitingSync.Keep(op, response)
		m.awaitingSync = nil
	}
}

// member finds who a request claims to come from.
func (g *classicGroup) member(id string, instanceID *string) (*classicMember, error) {
	m := g.members[id]
	if instanceID != nil {
		if m = g.instances[*instanceID]; m != nil && m.id != id {
			return nil, kerr.FencedInstanceID
		}
	}
	if m == nil {
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

// currentMember is member for requests that also name a generation.
func (g *classicGroup) currentMember(id string, instanceID *string, generation int32) (*classicMember, error) {
	m, err := g.member(id, instanceID)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// rebalanceTimeout is the longest that any member asked for.
func (g *classicGroup) rebalanceTimeout() time.Duration {
	var longestMs int32
	for _, m := range g.members {
		longestMs = max(longestMs, m.rebalanceTimeoutMs)
	}
	return millis(longestMs)
}

func (g *classicGroup) schedule(
	op *coordinator.Op, kind timerKind, member string, delay time.Duration, fn func(*coordinator.Op) error,
) {
	g.shard.schedule(op, g.id, timerKey{g, kind, member}, delay, fn)
}

func (g *classicGroup) describe() kmsg.DescribeGroupsResponseGroup {
	described := kmsg.NewDescribeGroupsResponseGroup()
	described.Group, described.State, described.ProtocolType = g.id, g.state, g.protocolType
	if g.state == stateStable {
		described.Protocol = g.protocol
	}
	for _, m := range g.byAge() {
		member := kmsg.NewDescribeGroupsResponseGroupMember()
		member.MemberID, member.InstanceID = m.id, m.instanceID
		member.ClientID, member.ClientHost = m.clientID, m.clientHost
		member.MemberAssignment = m.assignment
		if g.state == stateStable {
			member.ProtocolMetadata = m.protocols.metadata(g.protocol)
		}
		described.Members = append(described.Members, member)
	}
	return described
}
