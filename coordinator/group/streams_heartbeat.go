package group

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// promptHeartbeatInterval is for a member that has no tasks, and is about to get some.
const promptHeartbeatInterval = 500 * time.Millisecond

// StreamsReply is the answer to a heartbeat, and the work that it leaves to the caller.
type StreamsReply struct {
	*kmsg.StreamsGroupHeartbeatResponse
	// Missing is the internal topics that the group waits for. The caller makes them with the
	// member's rights, and reports to Created.
	Missing []kmsg.TopicInfo
}

// NewStreamsReply returns a reply that has only an error, which may be nil.
func NewStreamsReply(err error) StreamsReply {
	response := kmsg.NewPtrStreamsGroupHeartbeatResponse()
	response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	response.Status = []streams.Status{}
	return StreamsReply{StreamsGroupHeartbeatResponse: response}
}

// Created tells the member why its topics could not be made, or else to come back soon.
func (r StreamsReply) Created(err error) {
	if err == nil {
		r.hurry()
		return
	}
	for i := range r.Status {
		if r.Status[i].StatusCode == streams.MissingInternalTopics {
			r.Status[i].StatusDetail += fmt.Sprintf(" They cannot be created: %.1000s.", *protocol.Message(err))
		}
	}
}

func (r StreamsReply) hurry() {
	r.HeartbeatIntervalMillis = min(r.HeartbeatIntervalMillis, int32(promptHeartbeatInterval.Milliseconds()))
}

// StreamsGroupHeartbeat joins, keeps or ends a membership, and moves the member one step
// toward its target.
func (s *Service) StreamsGroupHeartbeat(
	ctx context.Context, client Client, request *kmsg.StreamsGroupHeartbeatRequest,
) (reply StreamsReply) {
	beat, err := readStreamsBeat(client, request)
	if err != nil {
		return NewStreamsReply(err)
	}
	err = s.do(ctx, request.Group, func(sh *shard, op *coordinator.Op) (err error) {
		op.TolerateStale()
		reply, err = sh.streamsHeartbeat(op, beat)
		return err
	})
	if err != nil {
		beat.answer.hasFailed.Store(true)
		return NewStreamsReply(err)
	}
	return reply
}

func (s *shard) streamsHeartbeat(op *coordinator.Op, b *streamsBeat) (none StreamsReply, _ error) {
	g, err := find[*streamsGroup](s, b.Group, streamsType)
	var records []coordinator.Record
	if err != nil && b.joins() {
		g = newStreamsGroup(s, b.Group)
		records, err = s.makeWayForStreamsGroup(op, b.Group, err)
	}
	if err != nil {
		return none, err
	}
	if b.MemberEpoch < 0 {
		return g.leave(op, b)
	}
	old, err := g.identify(b)
	if err != nil {
		return none, err
	}
	changes, topics, err := g.changesFrom(op.Image(), b, old)
	if err != nil {
		return none, err
	}
	// Nothing can be refused from here on. The stop is kept because the records may empty the group for a moment.
	wasEmpty, shutdownBy := g.isEmpty(), g.shutdownBy
	if err := op.Write(append(records, changes...)...); err != nil {
		return none, err
	}
	g = s.groups[b.Group].(*streamsGroup) // a new group is made by its records
	if topics.hash != g.topics.hash && g.endpoints.members > 0 {
		g.endpoints.expire()
	}
	g.topics, g.shutdownBy = topics, shutdownBy
	if wasEmpty {
		g.delayFirstTarget(op, g.settings(op.Image()).InitialRebalanceDelay)
	}
	if old != nil && old.id != b.MemberID {
		g.cancelTimers(op, old.id)
	}
	return g.advance(op, g.members[b.MemberID], b)
}

// makeWayForStreamsGroup returns the records that must come before those of a new group. Only a classic
// group without members gives way, and leaves it its offsets. For any other it returns notFound.
func (s *shard) makeWayForStreamsGroup(op *coordinator.Op, id string, notFound error) ([]coordinator.Record, error) {
	if op.Image().Level() < metadata.Level2 { // the first release could not load this shard again
		return nil, protocol.Errorf(kerr.CoordinatorNotAvailable,
			"streams groups begin once every node of the cluster runs a release that has them")
	}
	if s.groups[id] == nil {
		return nil, s.checkRoomForGroup(id)
	}
	if classic, isClassic := s.groups[id].(*classicGroup); isClassic && classic.isEmpty() {
		return classic.tombstones(), nil
	}
	return nil, notFound
}

// changesFrom returns the records of all that a heartbeat changes about its member and the group, with
// a higher group epoch if that calls for a new target. old is nil for a newcomer. It changes nothing itself.
func (g *streamsGroup) changesFrom(
	image *metadata.Image, b *streamsBeat, old *streamsMember,
) (records []coordinator.Record, topics topologyTopics, err error) {
	topology, err := g.topologyAfter(b)
	if err != nil {
		return nil, topics, err
	}
	if topics, err = g.topics.at(image, topology); err != nil {
		return nil, topics, err
	}
	if err := checkOwnedTasks(b.owned, topics.Configured); err != nil {
		return nil, topics, err
	}
	records, needsTarget := g.memberChanges(b, old)
	if g.topology == nil {
		records = append(records, target.GroupKey(keyStreamsTopology, g.id).Record(topology.Fields))
	}
	now, basis := g.target.Metadata(), basisOf(topology, topics, g.settings(image))
	if needsTarget || now.Hash != topics.hash || !now.Extra.equal(basis) {
		next := target.Metadata[streamsBasis]{Epoch: now.Epoch + 1, Hash: topics.hash, Extra: basis}
		records = append(records, g.target.MetadataRecord(next))
	}
	return records, topics, nil
}

// topologyAfter returns the group's topology, which the first member ever to join decides.
func (g *streamsGroup) topologyAfter(b *streamsBeat) (*streams.Topology, error) {
	switch {
	case g.topology == nil && b.topology == nil:
		return nil, protocol.Errorf(kerr.FencedMemberEpoch, "the group has no topology; the member must join again")
	case g.topology == nil:
		return b.topology, nil
	case b.topology != nil && b.topology.Epoch >= g.topology.Epoch && !b.topology.Equal(g.topology):
		return nil, protocol.Errorf(kerr.InvalidRequest, "the topology differs from that of group %q, which cannot "+
			"change; use another application.id, or stop the application and delete the group", g.id)
	}
	return g.topology, nil
}

func checkOwnedTasks(owned streams.Tasks, configured *streams.Configured) error {
	if configured.Obstacle != nil {
		return nil
	}
	for task := range owned {
		if !configured.Has(task) {
			return protocol.Errorf(kerr.InvalidRequest,
				"the topology has no task %d in a subtopology %.100q", task.Partition, task.Subtopology)
		}
	}
	return nil
}

// advance takes the steps that follow the group epoch, and renews the member's session.
func (g *streamsGroup) advance(op *coordinator.Op, m *streamsMember, b *streamsBeat) (none StreamsReply, _ error) {
	if b.offsets != nil {
		m.offsets = g.ofKnownTasks(b.offsets)
	}
	if b.endOffsets != nil {
		m.endOffsets = g.ofKnownTasks(b.endOffsets)
	}
	g.noteShutdown(b)
	g.renewSession(op, m)
	if err := g.updateTarget(op); err != nil {
		return none, err
	}
	hasNews := b.answer.replace(&m.lastAnswer) || b.joins()
	if next := g.reconcile(m, b.owned); next != nil {
		hasNews = hasNews || !maps.Equal(m.assigned, next.assigned)
		if err := op.Write(g.currentRecord(m.id, *next)); err != nil {
			return none, err
		}
		g.watchRevocation(op, m)
	}
	reply := g.reply(op, m, b)
	// A client lists its tasks after it has lost an answer, which may have been the one that changed them.
	if hasNews || b.owned != nil && (len(b.owned) != len(m.assigned) || !b.owned.IsWithin(m.assigned)) {
		reply.ActiveTasks, reply.StandbyTasks = m.assigned.List(streams.Active), m.assigned.List(streams.Standby)
		reply.WarmupTasks = m.assigned.List(streams.Warmup)
	}
	return reply, nil
}

// ofKnownTasks bounds what a member's report can keep in memory. The others are no error, since an
// instance also reports state that an earlier topology left on its disk.
func (g *streamsGroup) ofKnownTasks(reported []kmsg.TaskOffset) (known []kmsg.TaskOffset) {
	for _, offset := range reported {
		if g.topics.Has(taskOf(offset)) {
			known = append(known, offset)
		}
	}
	return known
}

// reply has all but the member's tasks.
func (g *streamsGroup) reply(op *coordinator.Op, m *streamsMember, b *streamsBeat) StreamsReply {
	reply, settings := NewStreamsReply(nil), g.settings(op.Image())
	reply.MemberID, reply.MemberEpoch, reply.Missing = m.id, m.epoch, g.topics.Missing
	reply.HeartbeatIntervalMillis = int32(settings.HeartbeatInterval.Milliseconds())
	reply.TaskOffsetIntervalMillis = int32(settings.TaskOffsetInterval.Milliseconds())
	reply.AcceptableRecoveryLag = settings.AcceptableRecoveryLag
	reply.TopologyDescriptionRequired = g.shard.options.Streams.KeepsDescriptions && b.Version >= 1 &&
		m.topologyEpoch == g.topology.Epoch && g.description.ask(op.NowMs)
	if reply.EndpointInformationEpoch = g.endpoints.epoch; b.EndpointInformationEpoch != g.endpoints.epoch {
		reply.PartitionsByUserEndpoint = g.partitionsByEndpoint(op.Image())
	}
	reply.Status = append(reply.Status, g.statusesOf(op, m)...)
	if b.Version >= 1 { // older clients fail on a status that they do not know
		reply.Status = append(reply.Status, tagStatuses(m, settings.RackAwareTags)...)
	}
	if !g.target.IsCurrent() && g.topics.Obstacle == nil && len(m.assigned) == 0 {
		reply.hurry()
	}
	return reply
}

func (g *streamsGroup) statusesOf(op *coordinator.Op, m *streamsMember) (statuses []streams.Status) {
	add := func(code int8, format string, args ...any) {
		statuses = append(statuses, streams.NewStatus(code, format, args...))
	}
	if m.topologyEpoch < g.topology.Epoch {
		add(streams.StaleTopology, "The member's topology has epoch %d, and the group's has %d.",
			m.topologyEpoch, g.topology.Epoch)
	}
	if g.isInFirstDelay(op) {
		add(streams.AssignmentDelayed, "The first assignment waits for streams.initial.rebalance.delay.ms.")
	} else if !g.target.IsCurrent() {
		add(streams.AssignmentDelayed, "The next assignment waits for streams.assignment.interval.ms.")
	}
	if g.topics.Obstacle != nil {
		statuses = append(statuses, *g.topics.Obstacle)
	}
	if g.shutdownBy != "" {
		add(streams.ShutdownApplication, "Member %.200s has asked the whole application to shut down.", g.shutdownBy)
	}
	return statuses
}

func tagStatuses(m *streamsMember, required []string) []streams.Status {
	missing := slices.DeleteFunc(slices.Clone(required), func(key string) bool {
		_, isSet := m.tag(key)
		return isSet
	})
	if len(missing) == 0 {
		return nil
	}
	return []streams.Status{streams.NewStatus(streams.MissingClientTags,
		"Standby tasks are spread by tags that the member lacks. Set client.tag.%.1000s.",
		strings.Join(missing, ", client.tag."))}
}
