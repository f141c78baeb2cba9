package control

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// TopicShape is what a topic's folders do not tell.
type TopicShape struct {
	Partitions int
	Settings   map[string]string
}

// adoptFolders takes in the topics and partitions that the metadata has forgotten.
func (r *Rebuild) adoptFolders() error {
	// Only where no other node has files do this one's folders tell what a topic is.
	isAlone := len(r.Others) == 0 && (r.stored.Voters() <= 1 || len(r.files.Lost) > 0)
	removals := r.image.RemovedAfter(0)
	for _, t := range r.files.topics() {
		known, last := r.image.TopicByID(t.id), protocol.PartitionID{Topic: t.id, Partition: int32(t.partitions - 1)}
		if known.Partition(last.Partition) != nil || removals.Covers(last, r.files.NodeID) {
			continue
		}
		var shape TopicShape
		var err error
		if isAlone && (known != nil || !r.isTaken(t.name)) {
			shape, err = r.shapeOf(t)
		}
		if err != nil {
			return err
		}
		if shape.Partitions == 0 {
			r.Unknown = append(r.Unknown, t.name)
		} else if err := r.adopt(t, shape); err != nil {
			return err
		}
	}
	return nil
}

// shapeOf returns no partitions for a topic that cannot be served.
func (r *Rebuild) shapeOf(t storedTopic) (TopicShape, error) {
	switch {
	case !protocol.IsInternalTopic(t.name):
		// Its settings are lost, so none of the defaults may delete its records.
		return TopicShape{t.partitions, map[string]string{"retention.ms": "-1", "retention.bytes": "-1"}}, nil
	case r.files.ShapeInternal == nil:
		return TopicShape{}, nil
	}
	return r.files.ShapeInternal(t.name)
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

func (r *Rebuild) adopt(t storedTopic, shape TopicShape) (err error) {
	var records []metadata.Record
	first := 0
	if known := r.image.TopicByID(t.id); known != nil {
		first = len(known.Partitions)
	} else {
		if replaced := r.image.Topic(t.name); replaced != nil {
			records = append(records, &metadata.RemoveTopicRecord{ID: replaced.ID})
		}
		records = append(records, &metadata.TopicRecord{Name: t.name, ID: t.id})
		for name, value := range shape.Settings {
			resource := metadata.TopicResource(t.name)
			records = append(records, &metadata.ConfigRecord{Resource: resource, Name: name, Value: &value})
		}
	}
	// The nodes that replace the lost ones then copy it unasked.
	replicas := slices.Concat([]int32{r.files.NodeID}, r.files.Lost[:min(len(r.files.Lost), 2)])
	for index := first; index < shape.Partitions; index++ {
		if r.files.Folders[protocol.TopicPartition{Topic: t.name, Partition: int32(index)}] != t.id {
			r.Empty[t.name] = append(r.Empty[t.name], int32(index))
		}
		records = append(records, &metadata.PartitionRecord{
			ID: protocol.PartitionID{Topic: t.id, Partition: int32(index)},
			State: metadata.Partition{
				Leader: replicas[0], Replicas: replicas, ISR: replicas[:1], LeaderEpoch: int32(min(r.Index, math.MaxInt32)),
			},
		})
	}
	r.Adopted[t.name] = shape.Partitions
	r.image, err = r.image.Apply(r.Index, records)
	return err
}
