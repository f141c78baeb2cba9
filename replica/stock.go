package replica

import (
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

// ReportLogs fills in what a registration says about this broker's files. It comes
// before the first Apply, with an image that shows the broker's last registration.
func (m *Manager) ReportLogs(image *metadata.Image, r *controller.Registration) error {
	store, earlier := m.options.Store, image.Broker(m.options.NodeID)
	r.Directories, r.Copies, r.Missing = store.DirectoryIDs(), nil, nil
	isRegistered := func(id protocol.UUID) bool { return earlier != nil && slices.Contains(earlier.Directories, id) }
	isAsBefore := earlier != nil && slices.Equal(earlier.Directories, r.Directories)
	for name, at := range store.Locations() {
		id, state := m.assigned(image, name)
		switch {
		case state == nil || at.TopicID != id.Topic && !at.TopicID.IsZero():
		case isAsBefore && state.LostOn(m.options.NodeID) == nil:
		case at.IsMoved:
			r.Copies = append(r.Copies, controller.Copy{PartitionID: id})
		case earlier != nil && !isRegistered(at.Directory) && m.mayHaveMissedTombstones(image, name, state):
			if err := store.SetAside(name, "the other replicas have been compacted without it"); err != nil {
				return err
			}
		default:
			r.Copies = append(r.Copies, controller.Copy{PartitionID: id, Directory: at.Directory})
		}
	}
	if earlier != nil && !isAsBefore {
		for _, name := range m.unaffected(image, earlier) {
			if id, state := m.assigned(image, name); state != nil && state.IsTrusted(m.options.NodeID) {
				r.Copies = append(r.Copies, controller.Copy{PartitionID: id})
			}
		}
	}
	m.reportedMissing = map[protocol.PartitionID]bool{}
	for _, name := range store.Missing() {
		// Below Level2 it stays offline, since the controller could not tell when it is back.
		if id, state := m.assigned(image, name); state != nil && image.Level() >= metadata.Level2 {
			r.Missing, m.reportedMissing[id] = append(r.Missing, id), true
		}
	}
	if isAsBefore && !m.awaitsDirectory(image) {
		store.AdoptStandIns()
	}
	return nil
}

// unaffected returns partitions that are known to have had no records in a directory that is gone.
func (m *Manager) unaffected(image *metadata.Image, earlier *metadata.Broker) (names []protocol.TopicPartition) {
	if !m.options.Store.LacksOnlyUnused(earlier.Directories) {
		return m.options.Store.EmptyAtStop(earlier.Epoch)
	}
	for topic := range image.Topics() {
		for index := range topic.Partitions {
			names = append(names, protocol.TopicPartition{Topic: topic.Name, Partition: int32(index)})
		}
	}
	return names
}

func (m *Manager) awaitsDirectory(image *metadata.Image) bool {
	for topic := range image.Topics() {
		for _, state := range topic.Partitions {
			if lost := state.LostOn(m.options.NodeID); lost != nil && len(lost.Directories) > 0 {
				return true
			}
		}
	}
	return false
}

// assigned returns a partition if it has a replica on this broker.
func (m *Manager) assigned(image *metadata.Image, name protocol.TopicPartition) (protocol.PartitionID, *metadata.Partition) {
	topic := image.Topic(name.Topic)
	if state := topic.Partition(name.Partition); m.isAssigned(state) {
		return protocol.PartitionID{Topic: topic.ID, Partition: name.Partition}, state
	}
	return protocol.PartitionID{}, nil
}

// mayHaveMissedTombstones is for a folder that was away while this broker ran. The other
// replicas kept their tombstones only for the copy that the broker had meanwhile.
func (m *Manager) mayHaveMissedTombstones(image *metadata.Image, name protocol.TopicPartition, state *metadata.Partition) bool {
	isOther := func(id int32) bool { return id != m.options.NodeID }
	return slices.ContainsFunc(state.ISR, isOther) && m.options.TopicSettings(image, name.Topic).Log.Compact
}

// settleFiles brings the files in line with the first image.
func (m *Manager) settleFiles(image *metadata.Image) {
	m.deleteStrays(image)
	for _, name := range m.options.Store.Missing() {
		// A reported replica is trusted again only if an unclean election has followed at once.
		id, state := m.assigned(image, name)
		if state == nil || !state.IsTrusted(m.options.NodeID) || m.reportedMissing[id] {
			if err := m.options.Store.ForgetMissing(name); err != nil {
				m.options.Logger.Warn("cannot replace a missing replica", zap.Stringer("partition", name), zap.Error(err))
			}
		}
	}
	var lost []protocol.TopicPartition
	for topic := range image.Topics() {
		for index, state := range topic.Partitions {
			if state.IsLost() && m.isAssigned(state) {
				lost = append(lost, protocol.TopicPartition{Topic: topic.Name, Partition: int32(index)})
			}
		}
	}
	m.warnOf(lost, "partitions have no leader, because their only complete copy is gone; "+
		"give the broker its files back and restart it, or run `klamm accept-loss`")
}

// deleteStrays deletes what was removed from this broker while it was down.
func (m *Manager) deleteStrays(image *metadata.Image) {
	var unknown []protocol.TopicPartition
	removals := image.RemovedAfter(0)
	for name, topicID := range m.options.Store.Stored() {
		id := protocol.PartitionID{Topic: topicID, Partition: name.Partition}
		switch state := image.Partition(id); {
		case !m.isAssigned(state) && !removals.Covers(id, m.options.NodeID):
			unknown = append(unknown, name)
			continue
		case !m.isAssigned(state):
			m.options.Logger.Info("deleting a replica that is no longer assigned to this broker",
				zap.Stringer("partition", name))
		case m.isBeingAdded(state) && m.options.TopicSettings(image, name.Topic).Log.Compact:
			// The files may be from an earlier assignment, and tombstones were
			// not kept for them in between.
			m.options.Logger.Info("copying a compacted replica afresh, since it is being added to this broker",
				zap.Stringer("partition", name))
		default:
			continue
		}
		m.deleteLog(name, topicID)
	}
	m.warnOf(unknown, "keeping folders that the metadata neither assigns to this broker nor knows to be deleted; "+
		"if the metadata is not an older copy, stop the node and delete them")
}

// isBeingAdded reports whether a reassignment is moving a replica here, and no
// election can depend on it yet.
func (m *Manager) isBeingAdded(state *metadata.Partition) bool {
	return slices.Contains(state.Adding, m.options.NodeID) && !state.IsTrusted(m.options.NodeID)
}

func (m *Manager) warnOf(partitions []protocol.TopicPartition, message string) {
	const maxNames = 100
	if len(partitions) > 0 {
		m.options.Logger.Warn(message, zap.Int("count", len(partitions)),
			zap.Stringers("partitions", partitions[:min(len(partitions), maxNames)]))
	}
}
