package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	consumerType = "consumer"

	stateAssigning   = "Assigning"   // the target is out of date
	stateReconciling = "Reconciling" // members are moving toward the target

	// The epochs with which a member leaves: for good, or keeping its place as a
	// static member that will be back.
	leaveEpoch       = -1
	staticLeaveEpoch = -2
)

// ConsumerOptions configure the groups that use ConsumerGroupHeartbeat.
type ConsumerOptions struct {
	MaxSize              int           // group.consumer.max.size
	Assignors            []string      // group.consumer.assignors; the first is the default
	Upgrade, Downgrade   bool          // group.consumer.migration.policy
	RegexRefreshInterval time.Duration // group.consumer.regex.refresh.interval.ms
	// Timing returns a group's own settings, or else the broker's. It must be quick.
	Timing func(image *metadata.Image, groupID string) ConsumerTiming
}

// ConsumerTiming is the settings that each group may have of its own.
type ConsumerTiming struct {
	SessionTimeout     time.Duration
	HeartbeatInterval  time.Duration
	AssignmentInterval time.Duration // the least time between two target assignments
}

// consumerGroup is a group of KIP-848, in which the coordinator assigns. Package target
// explains how a change leads to a new target, and consumer_reconcile.go how the members
// get there.
type consumerGroup struct {
	shard *shard
	id    string

	target   consumerTarget
	members  map[string]*consumerMember
	patterns map[string]*resolvedPattern

	// These follow from members, and spare a heartbeat a look at each of them.
	instances          map[string]*consumerMember
	owners             map[protocol.PartitionID]*consumerMember
	topicSubscribers   map[string]int // by name; patterns are counted apart
	patternSubscribers map[string]int
	assignorVotes      map[string]int
	classicCount       int
	supporters         protocolCounts
}

type consumerMember struct {
	id string
	memberMetadata
	currentAssignment
	// awaitsMatches is set from a new pattern until a target has its topics. It is not in the log.
	awaitsMatches bool
	// Nor are these.
	lastAnswer       *answer
	commitConnection uint64
}

// memberMetadata is what a member has said about itself. Its slices are never modified.
type memberMetadata struct {
	instanceID, rackID   *string
	clientID, clientHost string
	topics               []string // sorted, without repeats
	pattern              string   // "" for none
	rebalanceTimeoutMs   int32
	assignor             *string
	classic              *classicMetadata // nil unless it speaks the classic protocol
}

type classicMetadata struct {
	sessionTimeoutMs int32
	protocols        protocolList
}

func newConsumerGroup(s *shard, id string) *consumerGroup {
	return &consumerGroup{
		shard: s, id: id, target: target.New(&consumerFormat, id),
		members: map[string]*consumerMember{}, patterns: map[string]*resolvedPattern{},
		instances: map[string]*consumerMember{}, owners: map[protocol.PartitionID]*consumerMember{},
		topicSubscribers: map[string]int{}, patternSubscribers: map[string]int{},
		assignorVotes: map[string]int{}, supporters: protocolCounts{},
	}
}

func (g *consumerGroup) options() *ConsumerOptions { return &g.shard.options.Consumer }

func (g *consumerGroup) timing(op *coordinator.Op) ConsumerTiming {
	return g.options().Timing(op.Image(), g.id)
}

func (g *consumerGroup) state() string {
	switch {
	case g.isEmpty():
		return stateEmpty
	case !g.target.IsCurrent():
		return stateAssigning
	}
	for _, m := range g.members {
		if !m.isReconciledTo(g.target.AssignmentEpoch()) {
			return stateReconciling
		}
	}
	return stateStable
}

func (g *consumerGroup) summary() summary {
	return summary{consumerType, consumerProtocolType, g.state()}
}

func (g *consumerGroup) isEmpty() bool { return len(g.members) == 0 }

func (g *consumerGroup) isUnused() bool { return g.isEmpty() }

// sortedMembers returns the members in the order of their ids.
func (g *consumerGroup) sortedMembers() []*consumerMember {
	members := make([]*consumerMember, 0, len(g.members))
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		members = append(members, g.members[id])
	}
	return members
}

// member finds who a request claims to come from.
func (g *consumerGroup) member(id string, instanceID *string) (*consumerMember, error) {
	if instanceID == nil {
		if m := g.members[id]; m != nil {
			return m, nil
		}
		return nil, protocol.Errorf(kerr.UnknownMemberID, "group %q has no member %q", g.id, id)
	}
	m := g.instances[*instanceID]
	switch {
	case m == nil:
		return nil, protocol.Errorf(kerr.UnknownMemberID,
			"group %q has no member with the instance id %q", g.id, *instanceID)
	case m.id != id:
		return nil, protocol.Errorf(kerr.FencedInstanceID,
			"the instance id %q has passed to member %q", *instanceID, m.id)
	}
	return m, nil
}

// instance returns the static member with that id, which may be nil.
func (g *consumerGroup) instance(instanceID *string) *consumerMember {
	if instanceID == nil {
		return nil
	}
	return g.instances[*instanceID]
}

func errFull(limit int) error {
	return protocol.Errorf(kerr.GroupMaxSizeReached,
		"the group already has the %d members that group.consumer.max.size allows", limit)
}

func (g *consumerGroup) checkRoom(memberID string, instanceID *string) error {
	limit := g.options().MaxSize
	if len(g.members) >= limit && g.members[memberID] == nil && g.instance(instanceID) == nil {
		return errFull(limit)
	}
	return nil
}

// countMember adds a member's metadata to the group's counts, or with -1 takes it out.
func (g *consumerGroup) countMember(m *consumerMember, delta int) {
	for _, topic := range m.topics {
		count(g.topicSubscribers, topic, delta)
	}
	if m.pattern != "" {
		count(g.patternSubscribers, m.pattern, delta)
	}
	if m.assignor != nil {
		count(g.assignorVotes, *m.assignor, delta)
	}
	if m.classic != nil {
		g.classicCount += delta
		g.supporters.add(m.classic.protocols, delta)
	}
	if m.instanceID != nil && delta > 0 {
		g.instances[*m.instanceID] = m
	} else if g.instance(m.instanceID) == m {
		delete(g.instances, *m.instanceID)
	}
}

// setCurrentAssignment also keeps owners in step.
func (g *consumerGroup) setCurrentAssignment(m *consumerMember, next currentAssignment) {
	for _, partitions := range []partitionEpochs{m.assigned, m.pendingRevocation} {
		for p := range partitions {
			if g.owners[p] == m { // in a log that is being compacted, another may have come first
				delete(g.owners, p)
			}
		}
	}
	m.currentAssignment = next
	for _, partitions := range []partitionEpochs{m.assigned, m.pendingRevocation} {
		for p := range partitions {
			g.owners[p] = m
		}
	}
}

func (g *consumerGroup) validateCommit(_ *coordinator.Op, c committer) (partitionValidator, error) {
	if c.generation < 0 && g.isEmpty() || c.transactional && c.generation == -1 && c.isAnonymous() {
		return nil, nil
	}
	m, err := g.member(c.memberID, nil)
	switch {
	case err != nil:
		return nil, err
	case !c.transactional && !c.knowsEpochs && m.classic == nil:
		return nil, kerr.UnsupportedVersion
	case c.generation == m.epoch:
		return nil, nil
	case c.generation > m.epoch:
		return nil, m.errWrongEpoch()
	}
	// The epoch moved on while the commit was under way. That does no harm to the
	// partitions that the member has held ever since.
	return func(p protocol.PartitionID) error {
		since, holds := m.assigned[p]
		if !holds {
			since, holds = m.pendingRevocation[p]
		}
		if !holds || c.generation < since {
			return m.errWrongEpoch()
		}
		return nil
	}, nil
}

func (m *consumerMember) errWrongEpoch() error {
	if m.classic != nil {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

func (g *consumerGroup) validateFetch(memberID *string, memberEpoch int32) error {
	if memberID == nil && memberEpoch < 0 {
		return nil
	}
	m, err := g.member(orEmpty(memberID), nil)
	if err == nil && memberEpoch != m.epoch {
		return m.errWrongEpoch()
	}
	return err
}

func (g *consumerGroup) validateOffsetDelete() error { return nil }

func (g *consumerGroup) isSubscribedTo(topic string) bool {
	for _, pattern := range g.patterns {
		if hasName(pattern.topics, topic) {
			return true
		}
	}
	return g.topicSubscribers[topic] > 0
}

func (g *consumerGroup) retentionStartMs(commitMs int64) (int64, bool) { return commitMs, true }

func hasName(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// sortedNames returns a sorted copy without repeats.
func sortedNames(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
