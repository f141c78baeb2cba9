package metadata

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// ReplicaFit is how far an internal topic has followed the growth of its cluster. Remembering
// that lets each growth take effect once, so what an admin reassigns afterwards stays.
// Kafka has no counterpart.
type ReplicaFit struct {
	// Replicas is the count that the topic was last fitted to, or zero.
	Replicas int32
	// DueMinISR, unless zero, becomes the topic's min.insync.replicas once the new replicas are in sync.
	DueMinISR int32
}

// ReplicaFit returns the zero value for a topic that has never been fitted.
func (m *Image) ReplicaFit(topicID protocol.UUID) ReplicaFit {
	return m.replicaFits.get(string(topicID[:]))
}

// ReplicaFitRecord replaces a topic's ReplicaFit. It needs Level2.
type ReplicaFitRecord struct {
	Topic protocol.UUID
	ReplicaFit
}

func (*ReplicaFitRecord) kind() kind { return kindReplicaFit }

func (r *ReplicaFitRecord) fields(c *codec.Codec, _ int16) { ReplicaFitFields(c, r) }

// ReplicaFitFields also serves the request for such a record.
func ReplicaFitFields(c *codec.Codec, r *ReplicaFitRecord) {
	codec.UUID(c, &r.Topic)
	codec.Int32(c, &r.Replicas)
	codec.Int32(c, &r.DueMinISR)
}

func (r *ReplicaFitRecord) apply(d *draft) error {
	d.replicaFits.put(string(r.Topic[:]), r.ReplicaFit, d.TopicByID(r.Topic) != nil)
	return nil
}

func (m *Image) appendReplicaFitRecords(records []Record) []Record {
	for id, fit := range m.replicaFits.from("") {
		records = append(records, &ReplicaFitRecord{m.topicsByID.get(id).ID, fit})
	}
	return records
}

// CanAddReplicas reports whether a topic can be brought to that many replicas now: no
// partition is on the move, and any that has fewer has a leader to copy from and
// enough running brokers to copy to.
func (m *Image) CanAddReplicas(topic *Topic, replicas int) bool {
	active := 0
	for _, broker := range m.brokers {
		if broker.IsActive() {
			active++
		}
	}
	return !slices.ContainsFunc(topic.Partitions, func(p *Partition) bool {
		return p.IsReassigning() || len(p.Replicas) < replicas && (p.Leader == NoLeader || active < replicas)
	})
}
