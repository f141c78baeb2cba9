package control

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

// NodeFiles is what a stopped node's log directories say.
type NodeFiles struct {
	NodeID    int32
	ClusterID string
	// Folders holds the topic id of each partition that has files.
	Folders map[protocol.TopicPartition]protocol.UUID
}

// Rebuild is a plan to go on from whatever a stopped controller can read of its log.
//
// The lost entries may have given out producer ids and epochs, and changed any ISR.
// One entry raises an epoch by one and takes one block of ids, so each counter skips
// as far as the index does, and every partition elects its longest log afresh.
type Rebuild struct {
	// Index is the last entry that could be read, and Topics counts those that it knows.
	Index  uint64
	Topics int
	// Adopted holds the partition count of each topic that is made or grown to take in folders.
	Adopted map[string]int
	// Unknown names the topics whose folders stay on disk without being served.
	Unknown []string

	stored *quorum.Stored
	files  NodeFiles
	image  *metadata.Image
}

// PlanRebuild changes nothing.
func PlanRebuild(stored *quorum.Stored, files NodeFiles) (*Rebuild, error) {
	m := newMachine()
	if err := stored.Replay(m); err != nil {
		return nil, err
	}
	image := m.state.get().image
	r := &Rebuild{
		Index: image.Index(), Topics: image.TopicCount(), Adopted: map[string]int{},
		stored: stored, files: files, image: image,
	}
	// Only where one node has every partition do its folders tell what a topic is.
	isOther := func(b *metadata.Broker) bool { return b.ID != files.NodeID }
	isAlone := stored.Voters() <= 1 && !slices.ContainsFunc(image.Brokers(), isOther)
	removals := image.RemovedAfter(0)
	for _, t := range files.topics() {
		known, last := image.TopicByID(t.id), protocol.PartitionID{Topic: t.id, Partition: int32(t.partitions - 1)}
		switch {
		case known.Partition(last.Partition) != nil || removals.Covers(last, files.NodeID):
		case !isAlone || protocol.IsInternalTopic(t.name) || known == nil && r.isTaken(t.name):
			// An internal topic is of use only with its exact partition count.
			r.Unknown = append(r.Unknown, t.name)
		default:
			if err := r.adopt(t); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

// storedTopic is a topic as its folders show it.
type storedTopic struct {
	name       string
	id         protocol.UUID
	partitions int // up to the last that has a folder
}

func (f NodeFiles) topics() []storedTopic {
	byID := map[protocol.UUID]storedTopic{}
	for tp, id := range f.Folders {
		byID[id] = storedTopic{tp.Topic, id, max(byID[id].partitions, int(tp.Partition)+1)}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b storedTopic) int {
		return cmp.Or(strings.Compare(a.name, b.name), slices.Compare(a.id[:], b.id[:]))
	})
}

// isTaken reports whether the topic that has a name has folders too. One without has been replaced.
func (r *Rebuild) isTaken(name string) bool {
	topic := r.image.Topic(name)
	for index := 0; topic != nil && index < len(topic.Partitions); index++ {
		if r.files.Folders[protocol.TopicPartition{Topic: name, Partition: int32(index)}] == topic.ID {
			return true
		}
	}
	return false
}

func (r *Rebuild) adopt(t storedTopic) (err error) {
	var records []metadata.Record
	first := 0
	if known := r.image.TopicByID(t.id); known != nil {
		first = len(known.Partitions)
	} else {
		if replaced := r.image.Topic(t.name); replaced != nil {
			records = append(records, &metadata.RemoveTopicRecord{ID: replaced.ID})
		}
		// Its settings are lost, so none of the defaults may delete its records.
		records = append(records, &metadata.TopicRecord{Name: t.name, ID: t.id})
		for _, name := range []string{"retention.ms", "retention.bytes"} {
			resource := metadata.TopicResource(t.name)
			records = append(records, &metadata.ConfigRecord{Resource: resource, Name: name, Value: new("-1")})
		}
	}
	for index := first; index < t.partitions; index++ {
		self := []int32{r.files.NodeID}
		records = append(records, &metadata.PartitionRecord{
			ID:    protocol.PartitionID{Topic: t.id, Partition: int32(index)},
			State: metadata.Partition{Replicas: self, ISR: self, LeaderEpoch: int32(min(r.Index, math.MaxInt32))},
		})
	}
	r.Adopted[t.name] = t.partitions
	r.image, err = r.image.Apply(r.Index, records)
	return err
}

// Write replaces the log.
func (r *Rebuild) Write() error {
	index := r.stored.RebuiltIndex()
	skipped := int64(index - r.Index)
	records := r.image.Records()
	for _, record := range records {
		switch record := record.(type) {
		case *metadata.ClusterRecord:
			record.ID = cmp.Or(record.ID, r.files.ClusterID)
		case *metadata.ProducerIDsRecord:
			record.Next += skipped * controller.ProducerIDBlockSize
		case *metadata.BrokerRecord:
			b := &record.Broker
			b.Fenced, b.Incarnation, b.Directories = true, protocol.UUID{}, nil
		case *metadata.RemovalsRecord:
			// A replica may have been moved back since. No topic id is ever used again.
			record.Removals = slices.DeleteFunc(record.Removals, func(r metadata.Removal) bool { return !r.IsTopic() })
		case *metadata.PartitionRecord:
			if err := forceRecovery(&record.State, skipped); err != nil {
				return err
			}
		}
	}
	return r.stored.Rebuild(r.files.NodeID, r.files.ClusterID, encodeSnapshot(index, nil, records))
}

// forceRecovery leaves a partition as if all its replicas had stopped uncleanly.
func forceRecovery(p *metadata.Partition, skipped int64) error {
	if int64(max(p.LeaderEpoch, p.PartitionEpoch))+skipped > math.MaxInt32/2 {
		return errors.New("the partitions' epochs are too high to skip those that may have been used")
	}
	p.LeaderEpoch += int32(skipped)
	p.PartitionEpoch += int32(skipped)
	if !p.IsLost() {
		p.Leader, p.ISR, p.ELR, p.LastKnownELR, p.Lost = metadata.NoLeader, nil, nil, p.Replicas, nil
	}
	return nil
}
