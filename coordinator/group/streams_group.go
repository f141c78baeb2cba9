package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	streamsType = "streams"

	stateNotReady = "NotReady" // a topic of the topology is missing or has the wrong size
)

// StreamsOptions configure the groups that use StreamsGroupHeartbeat.
type StreamsOptions struct {
	MaxSize           int  // group.streams.max.size
	KeepsDescriptions bool // group.streams.topology.description.plugin.class is set
	// Settings returns a group's own settings, or else the broker's. It must be quick.
	Settings func(image *metadata.Image, groupID string) StreamsSettings
}

// StreamsSettings is what each group may have of its own.
type StreamsSettings struct {
	ConsumerTiming
	InitialRebalanceDelay time.Duration
	StandbyReplicas       int
	RackAwareTags         []string
	// These two are for the members.
	TaskOffsetInterval    time.Duration
	AcceptableRecoveryLag int64
}

// streamsGroup is a group of KIP-1071. Its members are the threads of one Kafka Streams
// application, and are assigned tasks, which follow from the application's topology.
// Package target explains how a change leads to a new target, and streams_reconcile.go how
// the members get there.
type streamsGroup struct {
	shard *shard
	id    string

	topology *streams.Topology // nil only while the group is made or deleted
	target   streamsTarget
	members  map[string]*streamsMember

	// These follow from members.
	instances map[string]*streamsMember
	holders   map[streams.Task][]*streamsMember // in any role, or pending revocation

	// The rest is not in the log.
	topics      topologyTopics
	endpoints   endpointDirectory
	description topologyDescription
	// shutdownBy is the first member that asked the application to stop. It holds until all have left.
	shutdownBy string
}

type streamsMember struct {
	id string
	streamsMetadata
	currentTasks

	// What it last reported of its changelogs, in the order of the tasks. This is not in the log.
	offsets, endOffsets []kmsg.TaskOffset
	// Nor are these.
	lastAnswer       *answer
	commitConnection uint64
}

// streamsMetadata is what a member has said about itself. Its slices are never modified.
type streamsMetadata struct {
	instanceID, rackID   *string
	clientID, clientHost string
	rebalanceTimeoutMs   int32
	topologyEpoch        int32
	processID            string
	endpoint             *endpoint
	tags                 []keyValue // sorted by key, without repeats
}

type keyValue struct{ key, value string }

func (p *streamsMetadata) tag(key string) (value string, isSet bool) {
	at := slices.IndexFunc(p.tags, func(tag keyValue) bool { return tag.key == key })
	if at < 0 {
		return "", false
	}
	return p.tags[at].value, true
}

func newStreamsGroup(s *shard, id string) *streamsGroup {
	return &streamsGroup{
		shard: s, id: id, target: target.New(&streamsFormat, id), members: map[string]*streamsMember{},
		instances: map[string]*streamsMember{}, holders: map[streams.Task][]*streamsMember{},
	}
}

func isEmptyStreamsGroup(g group) bool {
	_, isStreams := g.(*streamsGroup)
	return isStreams && g.isEmpty()
}

func (g *streamsGroup) settings(image *metadata.Image) StreamsSettings {
	return g.shard.options.Streams.Settings(image, g.id)
}

func (g *streamsGroup) state() string {
	switch {
	case g.isEmpty():
		return stateEmpty
	case g.topology == nil || g.target.Metadata().Extra.validatedTopologyEpoch != g.topology.Epoch:
		return stateNotReady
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

func (g *streamsGroup) summary() summary { return summary{streamsType, streamsType, g.state()} }

func (g *streamsGroup) isEmpty() bool { return len(g.members) == 0 }

func (g *streamsGroup) isUnused() bool { return g.isEmpty() }

func (g *streamsGroup) memberIDs() []string { return slices.Sorted(maps.Keys(g.members)) }

func (g *streamsGroup) rebalanceNow(op *coordinator.Op) error {
	return g.target.Withhold(op, g.memberIDs())
}

// member finds who a request claims to come from.
func (g *streamsGroup) member(id string, instanceID *string) (*streamsMember, error) {
	m := g.members[id]
	if instanceID != nil {
		m = g.instances[*instanceID]
	}
	switch {
	case m == nil:
		return nil, protocol.Errorf(kerr.UnknownMemberID, "group %q has no member %q", g.id, id)
	case m.id != id:
		return nil, protocol.Errorf(kerr.FencedInstanceID,
			"the instance id %q has passed to member %q", *instanceID, m.id)
	}
	return m, nil
}

func (g *streamsGroup) validateCommit(op *coordinator.Op, c committer) (partitionValidator, error) {
	if c.generation < 0 && g.isEmpty() || c.transactional && c.generation == -1 && c.isAnonymous() {
		return nil, nil
	}
	m, err := g.member(c.memberID, nil)
	switch {
	case err != nil:
		return nil, err
	case !c.transactional && !c.knowsEpochs:
		return nil, kerr.UnsupportedVersion
	case c.generation == m.epoch:
		return nil, nil
	case c.generation > m.epoch:
		return nil, kerr.StaleMemberEpoch
	}
	// The epoch moved on while the commit was under way. That does no harm to the
	// tasks that the member has run ever since.
	return func(p protocol.PartitionID) error {
		if topic := op.Image().TopicByID(p.Topic); topic != nil && g.topology != nil {
			for _, id := range g.topology.Readers(topic.Name) {
				since, runs := m.runsSince(streams.Task{Subtopology: id, Partition: p.Partition})
				if runs && c.generation >= since {
					return nil
				}
			}
		}
		return kerr.StaleMemberEpoch
	}, nil
}

func (g *streamsGroup) validateFetch(memberID *string, memberEpoch int32) error {
	if memberID == nil && memberEpoch < 0 {
		return nil
	}
	m, err := g.member(orEmpty(memberID), nil)
	if err == nil && memberEpoch != m.epoch {
		return kerr.StaleMemberEpoch
	}
	return err
}

func (g *streamsGroup) validateOffsetDelete() error { return nil }

func (g *streamsGroup) isSubscribedTo(topic string) bool {
	return !g.isEmpty() && g.topology != nil && len(g.topology.Readers(topic)) > 0
}

// subscribedTopics returns the source and repartition topics that exist.
func (g *streamsGroup) subscribedTopics(image *metadata.Image) []*metadata.Topic {
	if g.topology == nil {
		return nil
	}
	isUnread := func(topic string) bool { return !g.isSubscribedTo(topic) }
	return existingTopics(image, slices.DeleteFunc(g.topology.Topics(), isUnread))
}

func (g *streamsGroup) retentionStartMs(commitMs int64) (int64, bool) { return commitMs, true }
