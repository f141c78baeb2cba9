package replica

import (
	"maps"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// topicSettings is TopicSettings as it applies to this broker. It is immutable,
// and shared by the topic's partitions.
type topicSettings struct {
	log               *storage.Config
	minISR            int
	leaderThrottled   throttledSet
	followerThrottled throttledSet
}

// transition is a replica that has to open, or to take in new state or settings.
type transition struct {
	partition *Partition
	state     *metadata.Partition
	topic     *hostedTopic
	leader    *fetcher // nil unless another broker leads
	isNew     bool
}

// Apply brings the replicas in line with committed, caught-up metadata. When it
// returns, new leaders serve and removed replicas are gone.
func (m *Manager) Apply(change metadata.Change) {
	defer m.takeTurn()()
	if m.ctx.Err() != nil {
		return
	}
	isFirst := m.image.Swap(change.New).Index() == 0
	if isFirst {
		m.settleFiles(change.New)
	}
	topics := change.Topics
	if isFirst || slices.ContainsFunc(change.Configs, isBrokerResource) {
		leaderRate, followerRate := m.options.ThrottleRates(change.New)
		m.leaderThrottle.setRate(leaderRate)
		m.followerThrottle.setRate(followerRate)
		topics = m.withHostedTopics(topics) // broker settings are topics' defaults
	}

	// Removals all happen while planning, so a name is free before it is reused.
	var transitions []transition
	removals := change.New.RemovedAfter(change.Old.Index())
	for _, id := range topics {
		m.removeUnassigned(change, id, removals)
		transitions = m.planTopic(transitions, change, id)
	}
	if isFirst {
		m.preload(transitions)
	}
	for _, t := range transitions {
		if t.isNew {
			m.open(t.partition, t.topic)
		}
		t.partition.assume(t.state, t.topic.settings, t.leader)
	}

	m.appliedIndex.Store(change.New.Index())
	m.announceAssignments(transitions, change)
	if change.Brokers {
		m.applyBrokers(change)
	}
}

func isBrokerResource(r metadata.Resource) bool { return r.Type == kmsg.ConfigResourceTypeBroker }

func (m *Manager) withHostedTopics(changed []protocol.UUID) []protocol.UUID {
	all := maps.Clone(m.topics)
	for _, id := range changed {
		all[id] = nil
	}
	return slices.Collect(maps.Keys(all))
}

func (m *Manager) isAssigned(state *metadata.Partition) bool {
	return state != nil && slices.Contains(state.Replicas, m.options.NodeID)
}

// removeUnassigned removes the topic's replicas that are no longer assigned here.
func (m *Manager) removeUnassigned(change metadata.Change, id protocol.UUID, removals metadata.Removals) {
	before, after, hosted := change.Old.TopicByID(id), change.New.TopicByID(id), m.topics[id]
	if hosted == nil {
		return
	}
	for index, p := range hosted.partitions {
		if state := after.Partition(int32(index)); p != nil && state != before.Partition(int32(index)) && !m.isAssigned(state) {
			m.remove(hosted, p, removals.Covers(p.id, m.options.NodeID))
		}
	}
}

// planTopic appends a transition for each of the topic's replicas that is new or has changed.
func (m *Manager) planTopic(transitions []transition, change metadata.Change, id protocol.UUID) []transition {
	before, after := change.Old.TopicByID(id), change.New.TopicByID(id)
	if after == nil || !slices.ContainsFunc(after.Partitions, m.isAssigned) {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.topics, id)
		return transitions
	}

	hosted := m.host(after)
	settings := m.resolveSettings(change.New, after.Name)
	sameSettings := reflect.DeepEqual(settings, hosted.settings)
	if !sameSettings {
		hosted.settings = settings
	}
	for index, state := range after.Partitions {
		p := hosted.partitions[index]
		if p != nil && sameSettings && state == before.Partition(int32(index)) || !m.isAssigned(state) {
			continue
		}
		next := transition{partition: p, state: state, topic: hosted, leader: m.fetcherFor(state.Leader), isNew: p == nil}
		if next.isNew {
			next.partition = &Partition{
				manager: m,
				id:      protocol.PartitionID{Topic: id, Partition: int32(index)},
				name:    protocol.TopicPartition{Topic: after.Name, Partition: int32(index)},
			}
		}
		transitions = append(transitions, next)
	}
	return transitions
}

// host returns the topic's entry, with room for all its partitions.
func (m *Manager) host(topic *metadata.Topic) *hostedTopic {
	m.mu.Lock()
	defer m.mu.Unlock()
	hosted := m.topics[topic.ID]
	if hosted == nil {
		hosted = &hostedTopic{}
		m.topics[topic.ID] = hosted
	}
	hosted.partitions = append(hosted.partitions, make([]*Partition, max(0, len(topic.Partitions)-len(hosted.partitions)))...)
	return hosted
}

func (m *Manager) resolveSettings(image *metadata.Image, topic string) *topicSettings {
	settings := m.options.TopicSettings(image, topic)
	return &topicSettings{
		log:               settings.Log,
		minISR:            settings.MinISR,
		leaderThrottled:   parseThrottled(settings.LeaderThrottled, m.options.NodeID),
		followerThrottled: parseThrottled(settings.FollowerThrottled, m.options.NodeID),
	}
}

// preload spares a start the recovery of its logs one by one.
func (m *Manager) preload(transitions []transition) {
	wanted := make([]storage.Wanted, len(transitions))
	for i, t := range transitions {
		wanted[i] = storage.Wanted{Partition: t.partition.name, TopicID: t.partition.id.Topic, Config: t.topic.settings.log}
	}
	m.options.Store.Preload(wanted)
}

// open recovers a replica's log and makes the replica known.
func (m *Manager) open(p *Partition, topic *hostedTopic) {
	openLog := m.options.Store.Log
	if len(m.image.Load().Partition(p.id).Replicas) == 1 {
		openLog = m.options.Store.SoleLog
	}
	log, err := openLog(p.name, p.id.Topic, topic.settings.log)
	p.mu.Lock()
	if err != nil {
		p.failLocked(err)
	} else {
		p.log, p.settings = log, topic.settings
		log.OnChange(p.logChanged)
	}
	p.mu.Unlock()

	m.mu.Lock()
	defer m.mu.Unlock()
	topic.partitions[p.id.Partition] = p
}

func (m *Manager) remove(topic *hostedTopic, p *Partition, isProven bool) {
	p.retire(errNotHosted)
	m.mu.Lock()
	topic.partitions[p.id.Partition] = nil
	delete(m.offline, p.id)
	m.mu.Unlock()
	if isProven {
		m.deleteLog(p.name, p.id.Topic)
	} else if err := m.options.Store.SetAside(p.name, "the metadata neither has it nor knows it to be deleted"); err != nil {
		m.options.Logger.Warn("cannot set a replica's files aside", zap.Stringer("partition", p.name), zap.Error(err))
	}
}

func (m *Manager) deleteLog(name protocol.TopicPartition, topicID protocol.UUID) {
	if err := m.options.Store.Delete(name, topicID); err != nil {
		m.options.Logger.Warn("cannot delete a replica's files", zap.Stringer("partition", name), zap.Error(err))
	}
}

// fetcherFor returns the fetcher that copies from a leader, started on first
// use, or nil if there is nobody to copy from.
func (m *Manager) fetcherFor(leader int32) *fetcher {
	if leader == metadata.NoLeader || leader == m.options.NodeID {
		return nil
	}
	if m.fetchers[leader] == nil {
		m.fetchers[leader] = startFetcher(m, leader)
	}
	return m.fetchers[leader]
}

// applyBrokers reacts to registrations that came, went or changed.
func (m *Manager) applyBrokers(change metadata.Change) {
	for id, f := range m.fetchers {
		switch before, after := change.Old.Broker(id), change.New.Broker(id); {
		case after == nil:
			f.stop()
			delete(m.fetchers, id)
		case before != nil && (before.Epoch != after.Epoch || before.Fenced != after.Fenced):
			f.reconnect()
		}
	}
	m.monitor.hurry.Notify() // a high watermark may be waiting for a broker that is gone

	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.newBrokers)
	m.newBrokers = make(chan struct{})
}
