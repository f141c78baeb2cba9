package control

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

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
	// Lost lists the other brokers whose files the operator has given up.
	Lost []int32
	// ShapeInternal says how the folders of an internal topic can be served. It may be nil.
	ShapeInternal func(topic string) (TopicShape, error)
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
	// Empty holds, by topic, the adopted partitions that have no folder. Gone holds those whose
	// replicas were all on lost brokers, and Behind those whose surviving ones were out of sync.
	Empty, Gone, Behind map[string][]int32
	// Others lists the brokers that the elections will wait for.
	Others []int32

	stored *quorum.Stored
	files  NodeFiles
	image  *metadata.Image
}

// PlanRebuild changes nothing.
func PlanRebuild(stored *quorum.Stored, files NodeFiles) (*Rebuild, error) {
	files.Lost = slices.Compact(slices.Sorted(slices.Values(files.Lost)))
	m := newMachine()
	if err := stored.Replay(m); err != nil {
		return nil, err
	}
	image := m.state.get().image
	r := &Rebuild{
		Index: image.Index(), Topics: image.TopicCount(), Adopted: map[string]int{},
		stored: stored, files: files, image: image,
		Empty: map[string][]int32{}, Gone: map[string][]int32{}, Behind: map[string][]int32{},
	}
	for _, id := range files.Lost {
		if id < 0 || id == files.NodeID || len(image.Brokers()) > 0 && image.Broker(id) == nil {
			return nil, fmt.Errorf("node %d cannot be lost: it is not one of this cluster's other brokers", id)
		}
	}
	for _, b := range image.Brokers() {
		if b.ID != files.NodeID && !slices.Contains(files.Lost, b.ID) {
			r.Others = append(r.Others, b.ID)
		}
	}
	if err := r.adoptFolders(); err != nil {
		return nil, err
	}
	r.weighLosses()
	return r, nil
}

// weighLosses finds the partitions that the lost disks have taken records of.
func (r *Rebuild) weighLosses() {
	for topic := range r.image.Topics() {
		for index, p := range topic.Partitions {
			switch survivors := r.survivors(p); {
			case len(survivors) == len(p.Replicas):
			case len(survivors) == 0:
				r.Gone[topic.Name] = append(r.Gone[topic.Name], int32(index))
			case !slices.ContainsFunc(survivors, p.IsTrusted):
				r.Behind[topic.Name] = append(r.Behind[topic.Name], int32(index))
			}
		}
	}
}

func (r *Rebuild) survivors(p *metadata.Partition) []int32 {
	return slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(r.files.Lost, id) })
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
			// It keeps its directories, by which the controller tells an empty replacement from the broker itself.
			record.Broker.Fenced, record.Broker.Incarnation = true, protocol.UUID{}
		case *metadata.RemovalsRecord:
			// A replica may have been moved back since. No topic id is ever used again.
			record.Removals = slices.DeleteFunc(record.Removals, func(r metadata.Removal) bool { return !r.IsTopic() })
		case *metadata.PartitionRecord:
			if err := r.forceRecovery(&record.State, skipped); err != nil {
				return err
			}
		}
	}
	return r.stored.Rebuild(r.files.NodeID, r.files.ClusterID, encodeSnapshot(index, nil, records))
}

// forceRecovery leaves a partition as if its surviving replicas had stopped uncleanly. With
// none it is lost, so that no empty replica leads before the operator has accepted that.
func (r *Rebuild) forceRecovery(p *metadata.Partition, skipped int64) error {
	if int64(max(p.LeaderEpoch, p.PartitionEpoch))+skipped > math.MaxInt32/2 {
		return errors.New("the partitions' epochs are too high to skip those that may have been used")
	}
	p.LeaderEpoch += int32(skipped)
	p.PartitionEpoch += int32(skipped)
	if p.IsLost() {
		return nil
	}
	survivors := r.survivors(p)
	var behind []metadata.LostCopy
	for _, id := range survivors {
		if !p.IsTrusted(id) || slices.Contains(p.Behind(), id) {
			behind = append(behind, metadata.LostCopy{Broker: id, IsBehind: true})
		}
	}
	// If all are behind, the operator has been told so and has agreed. Below Level2 there is no place for it.
	if len(behind) == len(survivors) || r.image.Level() < metadata.Level2 {
		behind = nil
	}
	p.Leader, p.ISR, p.ELR, p.LastKnownELR, p.Lost = metadata.NoLeader, nil, nil, survivors, behind
	return nil
}
