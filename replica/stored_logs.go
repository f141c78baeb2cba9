package replica

import (
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

// storedLogs holds the logs on this broker's disks against the metadata, at a start. A disk
// may have been wiped, moved or left unmounted meanwhile, and topics deleted. The controller
// hears what is here before it trusts a replica again, and files go only on proof.
type storedLogs struct {
	options *Options
	// reportedMissing passes from report to reconcile, which never run at the same time.
	reportedMissing map[protocol.PartitionID]bool
}

// ReportLogs fills in what a registration says about this broker's files. It comes
// before the first Apply, with an image that shows the broker's last registration.
func (m *Manager) ReportLogs(image *metadata.Image, r *controller.Registration) error {
	return m.storedLogs.report(image, r)
}

func (s *storedLogs) report(image *metadata.Image, r *controller.Registration) error {
	store, earlier := s.options.Store, image.Broker(s.options.NodeID)
	r.Directories, r.Copies, r.Missing = store.DirectoryIDs(), nil, nil
	isRegistered := func(id protocol.UUID) bool { return earlier != nil && slices.Contains(earlier.Directories, id) }
	isAsBefore := earlier != nil && slices.Equal(earlier.Directories, r.Directories)
	for name, at := range store.Locations() {
		id, state := s.assigned(image, name)
		switch {
		case state == nil || at.TopicID != id.Topic && !at.TopicID.IsZero():
		case isAsBefore && state.LostOn(s.options.NodeID) == nil:
		case at.IsMoved:
			r.Copies = append(r.Copies, controller.Copy{PartitionID: id})
		case earlier != nil && !isRegistered(at.Directory) && s.mayHaveMissedTombstones(image, name, state):
			if err := store.SetAside(name, "the other replicas have been compacted without it"); err != nil {
				return err
			}
		default:
			r.Copies = append(r.Copies, controller.Copy{PartitionID: id, Directory: at.Directory})
		}
	}
	if earlier != nil && !isAsBefore {
		for _, name := range s.unaffected(image, earlier) {
			if id, state := s.assigned(image, name); state != nil && state.IsTrusted(s.options.NodeID) {
				r.Copies = append(r.Copies, controller.Copy{PartitionID: id})
			}
		}
	}
	s.reportedMissing = map[protocol.PartitionID]bool{}
	for _, name := range store.Missing() {
		// Below Level2 it stays offline, since the controller could not tell when it is back.
		if id, state := s.assigned(image, name); state != nil && image.Level() >= metadata.Level2 {
			r.Missing, s.reportedMissing[id] = append(r.Missing, id), true
		}
	}
	if isAsBefore && !s.awaitsDirectory(image) {
		store.AdoptReplacements()
	}
	return nil
}

// unaffected returns partitions that are known to have had no records in a directory that is gone.
func (s *storedLogs) unaffected(image *metadata.Image, earlier *metadata.Broker) (names []protocol.TopicPartition) {
	affected, isKnown := s.options.Store.UsersOfGone(earlier.Directories)
	if !isKnown {
		return s.options.Store.EmptyAtStop(earlier.Epoch)
	}
	for topic := range image.Topics() {
		for index := range topic.Partitions {
			if name := (protocol.TopicPartition{Topic: topic.Name, Partition: int32(index)}); !affected[name] {
				names = append(names, name)
			}
		}
	}
	return names
}

func (s *storedLogs) awaitsDirectory(image *metadata.Image) bool {
	for topic := range image.Topics() {
		for _, state := range topic.Partitions {
			if lost := state.LostOn(s.options.NodeID); lost != nil && len(lost.Directories) > 0 {
				return true
			}
		}
	}
	return false
}

// assigned returns a partition if it has a replica on this broker.
func (s *storedLogs) assigned(
	image *metadata.Image, name protocol.TopicPartition,
) (protocol.PartitionID, *metadata.Partition) {
	topic := image.Topic(name.Topic)
	if state := topic.Partition(name.Partition); s.options.isAssigned(state) {
		return protocol.PartitionID{Topic: topic.ID, Partition: name.Partition}, state
	}
	return protocol.PartitionID{}, nil
}

// mayHaveMissedTombstones is for a folder that was away while this broker ran. The other
// replicas kept their tombstones only for the copy that the broker had meanwhile.
func (s *storedLogs) mayHaveMissedTombstones(
	image *metadata.Image, name protocol.TopicPartition, state *metadata.Partition,
) bool {
	isOther := func(id int32) bool { return id != s.options.NodeID }
	return slices.ContainsFunc(state.ISR, isOther) && s.options.TopicSettings(image, name.Topic).Log.Compact
}

// reconcile brings the files in line with the first image.
func (s *storedLogs) reconcile(image *metadata.Image) {
	s.deleteStrays(image)
	for _, name := range s.options.Store.Missing() {
		// A reported replica is trusted again only if an unclean election has followed at once.
		id, state := s.assigned(image, name)
		if state == nil || !state.IsTrusted(s.options.NodeID) || s.reportedMissing[id] {
			if err := s.options.Store.ForgetMissing(name); err != nil {
				s.options.Logger.Warn("cannot replace a missing replica",
					zap.Stringer("partition", name), zap.Error(err))
			}
		}
	}
	var lost []protocol.TopicPartition
	for topic := range image.Topics() {
		for index, state := range topic.Partitions {
			if state.IsLost() && s.options.isAssigned(state) {
				lost = append(lost, protocol.TopicPartition{Topic: topic.Name, Partition: int32(index)})
			}
		}
	}
	s.warnOf(lost, "partitions have no leader, because their only complete copy is gone; "+
		"give the broker its files back and restart it, or run `klamm accept-loss`")
}

// deleteStrays deletes what was removed from this broker while it was down.
func (s *storedLogs) deleteStrays(image *metadata.Image) {
	var unknown []protocol.TopicPartition
	removals := image.RemovedAfter(0)
	for name, topicID := range s.options.Store.Stored() {
		id := protocol.PartitionID{Topic: topicID, Partition: name.Partition}
		switch state := image.Partition(id); {
		case !s.options.isAssigned(state) && !removals.Covers(id, s.options.NodeID):
			unknown = append(unknown, name)
			continue
		case !s.options.isAssigned(state):
			s.options.Logger.Info("deleting a replica that is no longer assigned to this broker",
				zap.Stringer("partition", name))
		case s.isBeingAdded(state) && s.options.TopicSettings(image, name.Topic).Log.Compact:
			// The files may be from an earlier assignment, and tombstones were
			// not kept for them in between.
			s.options.Logger.Info("copying a compacted replica afresh, since it is being added to this broker",
				zap.Stringer("partition", name))
		default:
			continue
		}
		s.delete(name, topicID)
	}
	s.warnOf(unknown, "keeping folders that the metadata neither assigns to this broker nor knows to be deleted; "+
		"if the metadata is not an older copy, stop the node and delete them")
}

// isBeingAdded reports whether a reassignment is moving a replica here, and no
// election can depend on it yet.
func (s *storedLogs) isBeingAdded(state *metadata.Partition) bool {
	return slices.Contains(state.Adding, s.options.NodeID) && !state.IsTrusted(s.options.NodeID)
}

func (s *storedLogs) warnOf(partitions []protocol.TopicPartition, message string) {
	const maxNames = 100
	if len(partitions) > 0 {
		s.options.Logger.Warn(message, zap.Int("count", len(partitions)),
			zap.Stringers("partitions", partitions[:min(len(partitions), maxNames)]))
	}
}

func (s *storedLogs) delete(name protocol.TopicPartition, topicID protocol.UUID) {
	if err := s.options.Store.Delete(name, topicID); err != nil {
		s.options.Logger.Warn("cannot delete a replica's files", zap.Stringer("partition", name), zap.Error(err))
	}
}

func (s *storedLogs) setAside(name protocol.TopicPartition) {
	if err := s.options.Store.SetAside(name, "the metadata neither has it nor knows it to be deleted"); err != nil {
		s.options.Logger.Warn("cannot set a replica's files aside", zap.Stringer("partition", name), zap.Error(err))
	}
}
