package replica

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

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
	importSource      string
}

// transition is a replica that has to open, or to take in new state or settings.
type transition struct {
	partition *Partition
	state     *metadata.Partition
	topic     *hostedTopic
	isNew     bool
}

// Apply brings the replicas in line with committed, caught-up metadata. When it returns,
// new leaders serve and removed replicas are gone, except on a disk that hangs: see dirQueues.
func (m *Manager) Apply(change metadata.Change) {
	m.inTurn(func() { m.apply(change) })
	m.dirQueues.await(m.ctx)
}

func (m *Manager) apply(change metadata.Change) {
	isFirst := m.image.Swap(change.New).Index() == 0
	if isFirst {
		m.storedLogs.reconcile(change.New)
	}
	topics := change.Topics
	if isFirst || slices.ContainsFunc(change.Configs, isBrokerResource) {
		leaderRate, followerRate := m.options.ThrottleRates(change.New)
		m.leaderThrottle.setRate(leaderRate)
		m.followerThrottle.setRate(followerRate)
		topics = m.withHostedTopics(topics) // broker settings are topics' defaults
	}

	var transitions []transition
	removals := change.New.RemovedAfter(change.Old.Index())
	for _, id := range topics {
		m.removeUnassigned(change, id, removals)
		transitions = m.planTopic(transitions, change, id)
	}
	m.dirQueues.await(m.ctx) // so that a removed replica's name and room are free for a new one
	if isFirst {
		m.preload(transitions)
	}
	for _, t := range transitions {
		if t.isNew && m.mayStartDormant(t) {
			m.startDormant(t)
			continue
		}
		if t.isNew {
			m.open(t.partition, t.topic.settings, isFirst)
		}
		t.partition.applyState(t.state, t.topic.settings)
	}

	m.appliedIndex.Store(change.New.Index())
	m.followerPolls.imageChanged(change, transitions, m.options.NodeID, m.now())
	if change.Brokers {
		m.fetchers.brokersChanged(change)
		m.lagMonitor.hurry.Notify() // a high watermark may be waiting for a broker that is gone
		close(*m.brokersChanged.Swap(new(make(chan struct{}))))
	}
}

func isBrokerResource(r metadata.Resource) bool { return r.Type == kmsg.ConfigResourceTypeBroker }

func (m *Manager) withHostedTopics(changed []protocol.UUID) []protocol.UUID {
	isHosted := func(id protocol.UUID) bool { return m.table.topic(id) != nil }
	return slices.AppendSeq(slices.DeleteFunc(slices.Clone(changed), isHosted), m.table.topicIDs)
}

// removeUnassigned removes the topic's replicas that are no longer assigned here.
func (m *Manager) removeUnassigned(change metadata.Change, id protocol.UUID, removals metadata.Removals) {
	before, after := change.Old.TopicByID(id), change.New.TopicByID(id)
	for p := range m.table.topic(id).all {
		state := after.Partition(p.id.Partition)
		if state != before.Partition(p.id.Partition) && !m.options.isAssigned(state) {
			m.remove(p, removals.Covers(p.id, m.options.NodeID))
		}
	}
}

// planTopic appends a transition for each of the topic's replicas that is new or has changed.
func (m *Manager) planTopic(transitions []transition, change metadata.Change, id protocol.UUID) []transition {
	before, after := change.Old.TopicByID(id), change.New.TopicByID(id)
	if after == nil || !slices.ContainsFunc(after.Partitions, m.options.isAssigned) {
		m.table.removeTopic(id)
		return transitions
	}

	hosted := m.table.addTopic(after)
	settings := m.resolveSettings(change.New, after.Name)
	sameSettings := reflect.DeepEqual(settings, hosted.settings)
	if !sameSettings {
		hosted.settings = settings
	}
	for index, state := range after.Partitions {
		p := hosted.partition(int32(index))
		if p != nil && sameSettings && state == before.Partition(int32(index)) || !m.options.isAssigned(state) {
			continue
		}
		next := transition{partition: p, state: state, topic: hosted, isNew: p == nil}
		if next.isNew {
			next.partition = newPartition(m, protocol.PartitionID{Topic: id, Partition: int32(index)}, after.Name)
		}
		transitions = append(transitions, next)
	}
	return transitions
}

func (m *Manager) resolveSettings(image *metadata.Image, topic string) *topicSettings {
	settings := m.options.TopicSettings(image, topic)
	return &topicSettings{
		log:               settings.Log,
		minISR:            settings.MinISR,
		importSource:      settings.ImportSource,
		leaderThrottled:   parseThrottled(settings.LeaderThrottled, m.options.NodeID),
		followerThrottled: parseThrottled(settings.FollowerThrottled, m.options.NodeID),
	}
}

// preload spares a start the recovery of its logs one by one.
func (m *Manager) preload(transitions []transition) {
	var wanted []storage.Wanted
	for _, t := range transitions {
		p := t.partition
		if _, isStored := m.options.Store.DirIndexOf(p.name); isStored {
			wanted = append(wanted, storage.Wanted{Partition: p.name, TopicID: p.id.Topic, Config: t.topic.settings.log})
		}
	}
	m.options.Store.Preload(wanted)
}

// open gives a new replica its log and makes it known. A log without files needs no disk,
// and a start has to wait for its logs anyway. Any other is opened on its directory's queue.
func (m *Manager) open(p *Partition, settings *topicSettings, isStart bool) {
	defer m.table.put(p)
	openLog := m.logOpener(p, settings)
	// In this order, since an unfinished task may yet add a log to the store.
	if !m.dirQueues.hasTask(p.name) {
		if _, isStored := m.options.Store.DirIndexOf(p.name); isStart || !isStored {
			log, err := openLog()
			p.attachLog(log, settings, err)
			return
		}
	}
	m.dirQueues.add(p.name, func() {
		log, err := openLog()
		m.inTurn(func() {
			if current, _ := m.table.get(p.id); current == p {
				p.attachLog(log, settings, err)
				m.applyLatestState(p)
			}
		})
	})
}

// logOpener needs the turn, and the function that it returns does not.
func (m *Manager) logOpener(p *Partition, settings *topicSettings) func() (*storage.Log, error) {
	state := m.image.Load().Partition(p.id)
	return func() (*storage.Log, error) {
		if isSole(state) {
			return m.options.Store.SoleLog(p.name, p.id.Topic, settings.log)
		}
		return m.options.Store.Log(p.name, p.id.Topic, settings.log)
	}
}

// applyLatestState is for a replica in the table that was opened outside Apply. It needs the turn.
func (m *Manager) applyLatestState(p *Partition) {
	p.applyState(m.image.Load().Partition(p.id), m.table.topic(p.id.Topic).settings)
}

// remove deletes a replica's files only on proof that metadata has removed it.
func (m *Manager) remove(p *Partition, isProven bool) {
	p.stop(errNotHosted)
	m.table.remove(p.id)
	m.dirQueues.add(p.name, func() {
		if isProven {
			m.storedLogs.delete(p.name, p.id.Topic)
		} else {
			m.storedLogs.setAside(p.name)
		}
	})
}
