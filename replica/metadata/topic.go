package metadata

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// NoLeader is the Leader of a partition that has none.
const NoLeader int32 = -1

// Topic is a topic and its partitions. A partition that did not change keeps
// its pointer from one image to the next.
type Topic struct {
	Name       string
	ID         protocol.UUID
	Partitions []*Partition
}

// Partition returns a partition, or nil if it or the topic does not exist.
func (t *Topic) Partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}

// Partition says where a partition lives and which replicas can be trusted.
// An empty list is nil.
type Partition struct {
	Leader         int32
	LeaderEpoch    int32
	PartitionEpoch int32 // rises with every change

	Replicas []int32 // the first is the preferred leader

	// ISR holds the in-sync replicas. ELR holds the eligible leader replicas: those
	// outside the ISR that still have every committed record. LastKnownELR holds those
	// that would be in the ELR, had they not stopped uncleanly. The controller's
	// election.go explains the three.
	ISR          []int32
	ELR          []int32
	LastKnownELR []int32

	// Adding and Removing are the parts of Replicas that a reassignment is moving.
	Adding   []int32
	Removing []int32

	// Lost holds the replicas that were dropped from those three lists for having
	// lost their files, since the partition last had a leader. It needs Level2.
	Lost []LostCopy
	// LastLeader holds, while there is no leader, the one that there was. It is only for clients,
	// whom Kafka tells it under the name of the last known ELR. It needs Level2.
	LastLeader []int32
}

// LostCopy is a replica whose files are gone, and may return.
type LostCopy struct {
	Broker int32
	// Directories went missing, and one of them had the files. It is empty if
	// just the partition's folder did.
	Directories []protocol.UUID
	// Incarnation last had the Directories. One that it never used is an older copy.
	Incarnation protocol.UUID
	// IsBehind marks a replica that has its files, but was out of sync in the last entry that a rebuild
	// of the metadata could read. It may have caught up since, so it is in LastKnownELR, but never alone.
	IsBehind bool
}

func (c LostCopy) equal(other LostCopy) bool {
	return c.Broker == other.Broker && c.Incarnation == other.Incarnation && c.IsBehind == other.IsBehind &&
		slices.Equal(c.Directories, other.Directories)
}

// LostOn returns the entry in Lost of a broker whose files are gone, or nil.
func (p *Partition) LostOn(brokerID int32) *LostCopy {
	if at := slices.IndexFunc(p.Lost, func(c LostCopy) bool { return c.Broker == brokerID && !c.IsBehind }); at >= 0 {
		return &p.Lost[at]
	}
	return nil
}

// Behind returns the brokers whose entry in Lost has IsBehind.
func (p *Partition) Behind() (brokerIDs []int32) {
	for _, c := range p.Lost {
		if c.IsBehind {
			brokerIDs = append(brokerIDs, c.Broker)
		}
	}
	return brokerIDs
}

// IsTrusted reports whether a replica is in the ISR, the ELR or the last known ELR.
// Only then can the safety of an election rest on its files.
func (p *Partition) IsTrusted(brokerID int32) bool {
	return slices.Contains(p.ISR, brokerID) || slices.Contains(p.ELR, brokerID) ||
		slices.Contains(p.LastKnownELR, brokerID)
}

// IsLost reports whether no replica is trusted, because the last that were have lost their files.
func (p *Partition) IsLost() bool { return len(p.ISR)+len(p.ELR)+len(p.LastKnownELR) == 0 }

// IsReassigning reports whether a reassignment is under way.
func (p *Partition) IsReassigning() bool { return len(p.Adding) > 0 || len(p.Removing) > 0 }

// Equal reports whether every field is the same.
func (p *Partition) Equal(other *Partition) bool {
	return p.Leader == other.Leader && p.LeaderEpoch == other.LeaderEpoch && p.PartitionEpoch == other.PartitionEpoch &&
		slices.Equal(p.Replicas, other.Replicas) && slices.Equal(p.ISR, other.ISR) &&
		slices.Equal(p.ELR, other.ELR) && slices.Equal(p.LastKnownELR, other.LastKnownELR) &&
		slices.Equal(p.Adding, other.Adding) && slices.Equal(p.Removing, other.Removing) &&
		slices.Equal(p.LastLeader, other.LastLeader) && slices.EqualFunc(p.Lost, other.Lost, LostCopy.equal)
}

// TopicRecord creates a topic. Its PartitionRecords follow in the same entry.
type TopicRecord struct {
	Name string
	ID   protocol.UUID
}

func (*TopicRecord) kind() kind { return kindTopic }

func (r *TopicRecord) fields(c *codec.Codec, _ int16) {
	codec.String(c, &r.Name)
	codec.UUID(c, &r.ID)
}

func (r *TopicRecord) apply(d *draft) error {
	if err := protocol.ValidateTopicName(r.Name); err != nil {
		return err
	}
	if d.Topic(r.Name) != nil || d.TopicByID(r.ID) != nil {
		return fmt.Errorf("a topic with name %q or id %s exists", r.Name, r.ID)
	}
	d.putTopic(&Topic{Name: r.Name, ID: r.ID})
	if strings.ContainsAny(r.Name, "._") {
		d.lookalikes.set(lookalikeKey(r.Name), r.Name)
	}
	return nil
}

// RemoveTopicRecord deletes a topic with its partitions and settings.
type RemoveTopicRecord struct{ ID protocol.UUID }

func (*RemoveTopicRecord) kind() kind { return kindRemoveTopic }

func (r *RemoveTopicRecord) fields(c *codec.Codec, _ int16) { codec.UUID(c, &r.ID) }

func (r *RemoveTopicRecord) apply(d *draft) error {
	topic := d.TopicByID(r.ID)
	if topic == nil {
		return fmt.Errorf("no topic has id %s", r.ID)
	}
	for _, partition := range topic.Partitions {
		d.count(partition, -1)
	}
	d.topicsByName.remove(topic.Name)
	d.topicsByID.remove(string(r.ID[:]))
	d.seed.topics.remove(string(r.ID[:]))
	d.lookalikes.remove(lookalikeKey(topic.Name))
	d.ownTopics[r.ID] = nil
	d.replicaFits.remove(string(r.ID[:]))
	d.remember(topicRemoval(r.ID))
	d.putConfigs(TopicResource(topic.Name), nil)
	return nil
}

// PartitionRecord replaces a partition's state, or adds a topic's next partition.
type PartitionRecord struct {
	ID    protocol.PartitionID
	State Partition
}

func (*PartitionRecord) kind() kind { return kindPartition }

func (r *PartitionRecord) fields(c *codec.Codec, version int16) {
	p := &r.State
	codec.PartitionID(c, &r.ID)
	codec.Int32(c, &p.Leader)
	codec.Int32(c, &p.LeaderEpoch)
	codec.Int32(c, &p.PartitionEpoch)
	for _, brokers := range [...]*[]int32{&p.Replicas, &p.ISR, &p.ELR, &p.LastKnownELR, &p.Adding, &p.Removing} {
		codec.List(c, brokers, codec.Int32)
	}
	if version >= 1 {
		codec.List(c, &p.Lost, func(c *codec.Codec, lost *LostCopy) {
			codec.Int32(c, &lost.Broker)
			codec.List(c, &lost.Directories, codec.UUID)
			codec.UUID(c, &lost.Incarnation)
			codec.Bool(c, &lost.IsBehind)
		})
		codec.List(c, &p.LastLeader, codec.Int32)
	}
}

func (r *PartitionRecord) version() int16 {
	if len(r.State.Lost) > 0 || len(r.State.LastLeader) > 0 {
		return 1
	}
	return 0
}

func (r *PartitionRecord) apply(d *draft) error {
	topic, index := d.writableTopic(r.ID.Topic), int(r.ID.Partition)
	switch {
	case topic == nil:
		return fmt.Errorf("no topic has id %s", r.ID.Topic)
	case index < 0 || index > len(topic.Partitions):
		return fmt.Errorf("partition %d does not follow the %d of topic %q", index, len(topic.Partitions), topic.Name)
	case len(r.State.Replicas) == 0:
		return fmt.Errorf("partition %d of topic %q has no replicas", index, topic.Name)
	}
	// Neighbours in the same state share it, as all of a lone node's do.
	state := topic.Partition(r.ID.Partition - 1)
	if state == nil || !state.Equal(&r.State) {
		state = new(r.State)
	}
	d.count(state, +1)
	if index == len(topic.Partitions) {
		topic.Partitions = append(topic.Partitions, state)
		return nil
	}
	for _, id := range topic.Partitions[index].Replicas {
		if !slices.Contains(state.Replicas, id) {
			d.remember(Removal{r.ID, id})
		}
	}
	d.count(topic.Partitions[index], -1)
	topic.Partitions[index] = state
	return nil
}
