package node

import (
	"slices"
	"sync"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// directoryCheck finds out, before a broker registers, whether its log directories are as its
// last process left them. One may have been lost, replaced, or restored from an older copy,
// and the controller must not take such a directory's replicas for complete.
//
// The metadata remembers each registration's directories and its incarnation id, and each
// process signs its directories with that id (quorum.Witness). A known directory without the
// last signature is therefore an older copy.
type directoryCheck struct {
	dirs     directories
	store    *storage.Store
	witness  *quorum.Witness
	replicas *replica.Manager
}

// run compares the directories with the broker's last registration, and completes the next.
func (c directoryCheck) run(image *metadata.Image, r *controller.Registration) error {
	nodeID := c.dirs.settings.NodeID()
	var earlier metadata.Broker
	if registered := image.Broker(nodeID); registered != nil {
		earlier = *registered
	}
	// The first release signs no directory, but its clean stop proves as much.
	mayBeOlder := earlier.Incarnation != protocol.UUID{} && earlier.Epoch != r.CleanShutdownEpoch
	isOlderCopy := func(dir string, id protocol.UUID) bool {
		if slices.Contains(earlier.Directories, id) {
			return mayBeOlder && c.witness.Missed(dir, earlier.Incarnation)
		}
		// A witness keeps only the latest processes, so any of those who lost it will do.
		users := lastUsers(image, nodeID, id)
		hasUsed := func(user protocol.UUID) bool { return !c.witness.Missed(dir, user) }
		return len(users) > 0 && !slices.ContainsFunc(users, hasUsed)
	}
	isAwaited := func(tp protocol.TopicPartition, id protocol.UUID) bool {
		state := image.Topic(tp.Topic).Partition(tp.Partition)
		return state != nil && state.LostOn(nodeID) != nil && slices.Contains(state.LostOn(nodeID).Directories, id)
	}
	removals := sync.OnceValue(func() metadata.Removals { return image.RemovedAfter(0) })
	isDeleted := func(id protocol.PartitionID) bool {
		return image.TopicByID(id.Topic) == nil && removals().Covers(id, nodeID)
	}
	known := storage.KnownDirs{
		Registered: earlier.Directories, IsOlderCopy: isOlderCopy, IsAwaited: isAwaited, IsDeleted: isDeleted,
	}
	if err := c.store.Reconcile(known); err != nil {
		return err
	}
	// Nothing could contradict the only copy, so that need not be signed.
	if !c.dirs.isOnlyCopy(image) || c.witness.IsSigned() {
		if err := c.witness.Sign(r.Incarnation, earlier.Incarnation); err != nil {
			return err
		}
	}
	return c.replicas.ReportLogs(image, r)
}

// lastUsers returns the processes that had a directory just before partitions began to wait for it.
func lastUsers(image *metadata.Image, nodeID int32, directory protocol.UUID) (incarnations []protocol.UUID) {
	for topic := range image.Topics() {
		for _, state := range topic.Partitions {
			lost := state.LostOn(nodeID)
			// A rebuild of the metadata forgets the process.
			isAwaited := lost != nil && !lost.Incarnation.IsZero() && slices.Contains(lost.Directories, directory)
			if isAwaited && !slices.Contains(incarnations, lost.Incarnation) {
				incarnations = append(incarnations, lost.Incarnation)
			}
		}
	}
	return incarnations
}
