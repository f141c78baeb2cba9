package metadata

import (
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/protocol"
)

// Apply returns the image that follows m by the records of the log entry at
// index. m stays as it was, also on an error. The result shares the records'
// slices, so the caller must not change them afterwards.
func (m *Image) Apply(index uint64, records []Record) (*Image, error) {
	next := *m
	next.index = index
	if len(records) == 0 {
		return &next, nil
	}
	d := newDraft(&next)
	for at, record := range records {
		err := d.checkLevel(record)
		if err == nil {
			err = record.apply(d)
		}
		if err != nil {
			return nil, fmt.Errorf("record %d of metadata entry %d (%T): %w", at, index, record, err)
		}
	}
	next.steps = withStep(m.steps, &step{
		topics:  slices.Collect(maps.Keys(d.ownTopics)),
		configs: slices.Collect(maps.Keys(d.ownConfigs)),
	})
	return &next, nil
}

// Records returns records that rebuild the image from Empty: a snapshot.
func (m *Image) Records() []Record {
	records := make([]Record, 0, 3+len(m.brokers)+m.TopicCount()+m.partitionCount)
	if m.level > Level1 {
		records = append(records, &LevelRecord{Level: m.level})
	}
	records = append(records, &ClusterRecord{ID: m.clusterID}, &ProducerIDsRecord{Next: m.nextProducerID})
	for _, broker := range m.brokers {
		records = append(records, &BrokerRecord{Broker: *broker})
	}
	for topic := range m.Topics() {
		records = append(records, &TopicRecord{Name: topic.Name, ID: topic.ID})
		for index, partition := range topic.Partitions {
			id := protocol.PartitionID{Topic: topic.ID, Partition: int32(index)}
			records = append(records, &PartitionRecord{ID: id, State: *partition})
		}
	}
	for resource := range m.ConfigResources() {
		configs := m.Configs(resource)
		for _, name := range slices.Sorted(maps.Keys(configs)) {
			records = append(records, &ConfigRecord{Resource: resource, Name: name, Value: new(configs[name])})
		}
	}
	records = m.appendRosterRecord(records)
	return m.appendAccessRecords(m.appendRemovalsRecord(m.appendSeedRecords(m.appendReplicaFitRecords(records))))
}

// draft is an image that nobody else can see yet. It copies each part that it
// shares with its predecessor once, before the first write to that part.
type draft struct {
	*Image
	ownsBrokers bool
	ownTopics   map[protocol.UUID]*Topic       // nil for a deleted topic
	ownConfigs  map[Resource]map[string]string // nil for a cleared resource
}

func newDraft(m *Image) *draft {
	m.topicsByName = m.topicsByName.fork()
	m.topicsByID = m.topicsByID.fork()
	m.lookalikes = m.lookalikes.fork()
	m.configs = m.configs.fork()
	m.seed = m.seed.fork()
	m.replicaFits = m.replicaFits.fork()
	m.access = m.forkAccess()
	m.loads = writableCopy(m.loads)
	m.removals = m.removals.trimmed()
	return &draft{Image: m, ownTopics: map[protocol.UUID]*Topic{}, ownConfigs: map[Resource]map[string]string{}}
}

func writableCopy[K comparable, V any](shared map[K]V) map[K]V {
	own := make(map[K]V, len(shared))
	maps.Copy(own, shared)
	return own
}

func (d *draft) writableBrokers() []*Broker {
	if !d.ownsBrokers {
		d.brokers, d.ownsBrokers = slices.Clone(d.brokers), true
	}
	return d.brokers
}

// writableTopic returns nil if there is no such topic.
func (d *draft) writableTopic(id protocol.UUID) *Topic {
	if topic, owned := d.ownTopics[id]; owned {
		return topic
	}
	shared := d.TopicByID(id)
	if shared == nil {
		return nil
	}
	topic := &Topic{Name: shared.Name, ID: id, Partitions: slices.Clone(shared.Partitions)}
	d.putTopic(topic)
	return topic
}

func (d *draft) putTopic(topic *Topic) {
	d.ownTopics[topic.ID] = topic
	d.topicsByName.set(topic.Name, topic)
	d.topicsByID.set(string(topic.ID[:]), topic)
}

// writableConfigs returns a map to change and then hand to putConfigs.
func (d *draft) writableConfigs(r Resource) map[string]string {
	if configs := d.ownConfigs[r]; configs != nil {
		return configs
	}
	return writableCopy(d.Configs(r))
}

func (d *draft) putConfigs(r Resource, configs map[string]string) {
	d.ownConfigs[r] = configs
	if len(configs) == 0 {
		d.configs.remove(r.key())
	} else {
		d.configs.set(r.key(), configs)
	}
}

// count adds a partition to the totals (sign +1) or takes it out (sign -1).
func (d *draft) count(p *Partition, sign int) {
	d.partitionCount += sign
	for position, id := range p.Replicas {
		load := d.loads[id]
		load.Replicas += sign
		if position == 0 {
			load.Preferred += sign
		}
		if load == (Load{}) {
			delete(d.loads, id)
		} else {
			d.loads[id] = load
		}
	}
}
