// Package metadata holds the cluster's state as an immutable Image, and the
// versioned records that lead from one image to the next. Nothing reachable
// from an Image is ever modified, so any goroutine may read one without a lock.
//
// Image is Kafka's MetadataImage, and Change its MetadataDelta. Start with image.go and
// topic.go. record.go says how to add a record, and level.go when it may be used.
//
// It is not offered to other programs.
package metadata

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Image is the cluster's state after one entry of the metadata log. Successive
// images share all that did not change between them.
type Image struct {
	index          uint64
	level          Level
	clusterID      string
	nextProducerID int64
	partitionCount int

	brokers      []*Broker      // ordered by id
	loads        map[int32]Load // by broker id, registered or not
	topicsByName table[*Topic]
	topicsByID   table[*Topic]
	lookalikes   table[string] // names with '.' or '_', by lookalikeKey
	configs      table[map[string]string]
	removals     *removalList
	seed         Seed
	roster       Roster
	replicaFits  table[ReplicaFit] // by topic id
	access

	steps []*step // the latest steps that led here, oldest first; never empty
}

// Resource is something that has settings. The broker named "" stands for the
// defaults of the whole cluster.
type Resource struct {
	Type kmsg.ConfigResourceType
	Name string
}

// TopicResource returns the resource that holds a topic's settings.
func TopicResource(name string) Resource {
	return Resource{Type: kmsg.ConfigResourceTypeTopic, Name: name}
}

func (r Resource) key() string { return string([]byte{byte(r.Type)}) + r.Name }

func resourceOf(key string) Resource {
	return Resource{Type: kmsg.ConfigResourceType(key[0]), Name: key[1:]}
}

// Load is what the assignments of all partitions ask of one broker.
type Load struct {
	Replicas  int
	Preferred int // partitions whose first replica it is
}

// Empty returns the image before the first record.
func Empty() *Image { return &Image{level: Level1, steps: []*step{{}}} }

// Index returns the Raft index of the last entry applied.
func (m *Image) Index() uint64 { return m.index }

// ClusterID returns the cluster's id, or "" before it has one.
func (m *Image) ClusterID() string { return m.clusterID }

// NextProducerID returns the lowest producer id not yet given to a broker.
func (m *Image) NextProducerID() int64 { return m.nextProducerID }

// Brokers returns every registered broker, fenced or not, ordered by id.
func (m *Image) Brokers() []*Broker { return m.brokers }

// Broker returns a registered broker, or nil.
func (m *Image) Broker(id int32) *Broker {
	if at, found := m.findBroker(id); found {
		return m.brokers[at]
	}
	return nil
}

func (m *Image) findBroker(id int32) (at int, found bool) {
	return slices.BinarySearchFunc(m.brokers, id, func(b *Broker, id int32) int { return cmp.Compare(b.ID, id) })
}

// Load returns what is assigned to a broker.
func (m *Image) Load(brokerID int32) Load { return m.loads[brokerID] }

// Topic returns the topic with that name, or nil.
func (m *Image) Topic(name string) *Topic { return m.topicsByName.get(name) }

// TopicByID returns the topic with that id, or nil.
func (m *Image) TopicByID(id protocol.UUID) *Topic { return m.topicsByID.get(string(id[:])) }

// Topics yields every topic in name order.
func (m *Image) Topics() iter.Seq[*Topic] { return m.TopicsFrom("") }

// TopicsFrom yields, in name order, the topics whose names are not below first.
func (m *Image) TopicsFrom(first string) iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		m.topicsByName.from(first)(func(_ string, topic *Topic) bool { return yield(topic) })
	}
}

// TopicCount returns the number of topics.
func (m *Image) TopicCount() int { return m.topicsByName.size() }

// PartitionCount returns the number of partitions of all topics.
func (m *Image) PartitionCount() int { return m.partitionCount }

// Partition returns a partition, or nil.
func (m *Image) Partition(id protocol.PartitionID) *Partition {
	return m.TopicByID(id.Topic).Partition(id.Partition)
}

// Lookalike returns the name of a topic that has a '.' or '_' and equals name
// once the two are taken as the same character. It returns "" if there is none.
func (m *Image) Lookalike(name string) string {
	prefix := lookalikePrefix(name)
	for key, other := range m.lookalikes.from(prefix) {
		if strings.HasPrefix(key, prefix) {
			return other
		}
		break
	}
	return ""
}

func lookalikePrefix(name string) string { return strings.ReplaceAll(name, ".", "_") + " " }

func lookalikeKey(name string) string { return lookalikePrefix(name) + name }

// Configs returns the settings stored for a resource; nil if it has none.
func (m *Image) Configs(r Resource) map[string]string { return m.configs.get(r.key()) }

// ConfigResources yields every resource that has settings, by type and then name.
func (m *Image) ConfigResources() iter.Seq[Resource] {
	return func(yield func(Resource) bool) {
		m.configs.from("")(func(key string, _ map[string]string) bool { return yield(resourceOf(key)) })
	}
}
