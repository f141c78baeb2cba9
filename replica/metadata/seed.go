package metadata

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// Seed is what the cluster remembers of its seed file's work, where the result
// alone would not tell. Kafka has no counterpart.
type Seed struct {
	topics table[bool] // by id, so a topic that is made again under its name starts afresh
	acls   aclIndex    // those that it added, and that nobody has removed since
}

func (s Seed) fork() Seed { return Seed{s.topics.fork(), s.acls.fork(lessByResource)} }

// Seed returns what the seed file has done so far.
func (m *Image) Seed() *Seed { return &m.seed }

// HasFirstRecords reports whether a topic has been given its first records.
func (s *Seed) HasFirstRecords(topicID protocol.UUID) bool { return s.topics.get(string(topicID[:])) }

// ACLs returns those in force that a seed file added, as against those that were made by hand.
func (s *Seed) ACLs() (acls []ACL) {
	s.acls.scan(ACL{}, func(ACL) bool { return true }, func(acl ACL) bool {
		acls = append(acls, acl)
		return true
	})
	return acls
}

// SeedRecord adds to the Seed. It needs Level2; FirstRecordsWritten works at any level.
type SeedRecord struct {
	Topics []protocol.UUID // these have their first records; any that is deleted is skipped
	ACLs   []ACL           // the seed has added these, by ACLRecords in the same entry
}

func (*SeedRecord) kind() kind { return kindSeed }

func (r *SeedRecord) fields(c *codec.Codec, _ int16) {
	codec.List(c, &r.Topics, codec.UUID)
	codec.List(c, &r.ACLs, ACLFields)
}

func (r *SeedRecord) apply(d *draft) error {
	for _, id := range r.Topics {
		d.seed.topics.put(string(id[:]), true, d.TopicByID(id) != nil)
	}
	for _, acl := range r.ACLs {
		d.seed.acls.put(acl, true)
	}
	return nil
}

// FirstRecordsWritten returns the record that says so of a topic, in the form
// that the image's level allows.
func (m *Image) FirstRecordsWritten(topic *Topic) Record {
	if m.level < Level2 {
		return Level1SeedRecord(topic)
	}
	return &SeedRecord{Topics: []protocol.UUID{topic.ID}}
}

func (m *Image) appendSeedRecords(records []Record) []Record {
	for id := range m.seed.topics.from("") {
		records = append(records, m.FirstRecordsWritten(m.topicsByID.get(id)))
	}
	if acls := m.seed.ACLs(); len(acls) > 0 {
		records = append(records, &SeedRecord{ACLs: acls})
	}
	return records
}

// The first release has no SeedRecord. It stores the topic's id as a setting of a
// resource that is named for the topic, with a type that is none of Kafka's. Such a
// record is read into the Seed, and is still what a cluster at Level1 writes.
const (
	level1SeedType    kmsg.ConfigResourceType = 100
	level1SeedSetting                         = "topic.id"
)

// Level1SeedRecord is how the first release says that a topic has its first records.
func Level1SeedRecord(topic *Topic) *ConfigRecord {
	return &ConfigRecord{Resource{level1SeedType, topic.Name}, level1SeedSetting, new(topic.ID.String())}
}

// IsLevel1Seed reports whether r is the resource of a Level1SeedRecord.
func (r Resource) IsLevel1Seed() bool { return r.Type == level1SeedType }

// Level1SeedTopic returns the topic that a Level1SeedRecord is about, or nil if that has been deleted.
func (m *Image) Level1SeedTopic(r *ConfigRecord) *Topic {
	topic := m.Topic(r.Resource.Name)
	if topic == nil || r.Name != level1SeedSetting || r.Value == nil || *r.Value != topic.ID.String() {
		return nil
	}
	return topic
}

func (d *draft) applyLevel1Seed(r *ConfigRecord) {
	if topic := d.Level1SeedTopic(r); topic != nil {
		d.seed.topics.set(string(topic.ID[:]), true)
	}
}
