package coordinatortest

import (
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// T is the part of a test that a Cluster needs.
type T interface {
	Helper()
	Fatal(args ...any)
}

// Cluster is metadata that a test changes step by step.
type Cluster struct {
	Image *metadata.Image
	// OnChange hears of each step, if it is set.
	OnChange func(metadata.Change)
	t        T
}

// NewCluster returns a cluster without topics.
func NewCluster(t T) *Cluster { return &Cluster{Image: metadata.Empty(), t: t} }

// Apply makes one step out of records.
func (c *Cluster) Apply(records ...metadata.Record) {
	c.t.Helper()
	next, err := c.Image.Apply(c.Image.Index()+1, records)
	if err != nil {
		c.t.Fatal(err)
	}
	change := metadata.Diff(c.Image, next)
	c.Image = next
	if c.OnChange != nil {
		c.OnChange(change)
	}
}

// SetTopic creates a topic or grows it to that many partitions, and returns its id.
func (c *Cluster) SetTopic(name string, partitions int) protocol.UUID {
	c.t.Helper()
	var records []metadata.Record
	topic := c.Image.Topic(name)
	if topic == nil {
		topic = &metadata.Topic{ID: protocol.NewUUID()}
		records = append(records, &metadata.TopicRecord{Name: name, ID: topic.ID})
	}
	for index := len(topic.Partitions); index < partitions; index++ {
		records = append(records, &metadata.PartitionRecord{
			ID:    protocol.PartitionID{Topic: topic.ID, Partition: int32(index)},
			State: metadata.Partition{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}},
		})
	}
	c.Apply(records...)
	return topic.ID
}

// DeleteTopic deletes a topic that exists.
func (c *Cluster) DeleteTopic(name string) {
	c.t.Helper()
	c.Apply(&metadata.RemoveTopicRecord{ID: c.Image.Topic(name).ID})
}
