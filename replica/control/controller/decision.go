package controller

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// decision gathers the records of one log entry. Later steps of a decision see
// what earlier ones did.
type decision struct {
	*Controller
	now time.Time

	// image is the committed image plus the records given to apply. Changed
	// partitions are kept beside it, one record each however often they change.
	image      *metadata.Image
	partitions map[protocol.PartitionID]*metadata.PartitionRecord
	records    []metadata.Record

	minISRs map[topicLeader]int // as of image
	quota   mutationQuota

	uncleanElections, recoveries, lostCopies tally
}

func (c *Controller) begin(image *metadata.Image, now time.Time) *decision {
	if !c.started {
		c.started = true
		c.nextRebalance = now.Add(c.options.LeaderRebalanceInterval)
	}
	c.watchlist.follow(image)
	d := &decision{
		Controller: c, now: now, image: image,
		partitions: map[protocol.PartitionID]*metadata.PartitionRecord{},
		minISRs:    map[topicLeader]int{},
	}
	d.matchSessions()
	return d
}

// emit adds records that the rest of the decision need not see.
func (d *decision) emit(records ...metadata.Record) { d.records = append(d.records, records...) }

// apply adds records about brokers or settings, and shows them in d.image.
func (d *decision) apply(records ...metadata.Record) {
	image, err := d.image.Apply(d.image.Index(), records)
	if err != nil {
		panic(fmt.Sprintf("the controller made a record that does not fit its image: %v", err))
	}
	d.image = image
	d.emit(records...)
	clear(d.minISRs)
}

func (d *decision) finish() []metadata.Record {
	if t := d.uncleanElections; t.count > 0 {
		d.options.Logger.Warn("electing out-of-sync leaders; acknowledged records may be lost", t.fields()...)
	}
	if t := d.recoveries; t.count > 0 {
		d.options.Logger.Warn("every in-sync replica stopped uncleanly; electing the most complete log", t.fields()...)
	}
	if t := d.lostCopies; t.count > 0 {
		d.options.Logger.Warn("a broker is without the files of the only complete copy of partitions", t.fields()...)
	}
	return d.records
}

// partition returns a partition's state as the decision has it so far.
func (d *decision) partition(topic *metadata.Topic, index int32) *metadata.Partition {
	if record := d.partitions[protocol.PartitionID{Topic: topic.ID, Partition: index}]; record != nil {
		return &record.State
	}
	return topic.Partition(index)
}

func (d *decision) putPartition(id protocol.PartitionID, state metadata.Partition) {
	record := d.partitions[id]
	if record == nil {
		record = &metadata.PartitionRecord{ID: id}
		d.partitions[id] = record
		d.emit(record)
	}
	record.State = state
}

// existingTopic returns the named topic if it has the partition.
func (d *decision) existingTopic(name string, index int32) (*metadata.Topic, error) {
	topic := d.image.Topic(name)
	if topic == nil {
		return nil, unknownTopic(name)
	}
	if topic.Partition(index) == nil {
		return nil, protocol.Errorf(kerr.UnknownTopicOrPartition, "topic %q has no partition %d", name, index)
	}
	return topic, nil
}

func unknownTopic(name string) error {
	return protocol.Errorf(kerr.UnknownTopicOrPartition, "there is no topic named %q", name)
}

// tally counts partitions for one log line, and names the first few.
type tally struct {
	count int
	names []string
}

func (t *tally) add(topic string, index int32) {
	const maxNames = 20
	if t.count++; t.count <= maxNames {
		t.names = append(t.names, protocol.TopicPartition{Topic: topic, Partition: index}.String())
	}
}

func (t *tally) fields() []zap.Field {
	return []zap.Field{zap.Int("count", t.count), zap.Strings("partitions", t.names)}
}
