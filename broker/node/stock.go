package node

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

// openWitness covers the log directories, and the metadata's if that is another.
func (n *Node) openWitness() (err error) {
	dirs := n.Settings.Dirs()
	if dir := n.ownMetadataDir(); dir != "" {
		dirs = append(slices.Clone(dirs), dir)
	}
	if n.witness, err = quorum.OpenWitness(n.FS, dirs); err == nil {
		n.onClose(n.witness.Close)
	}
	return err
}

// takeStock compares the node's directories with its last registration, and completes the next.
func (n *Node) takeStock(image *metadata.Image, r *controller.Registration) error {
	var earlier metadata.Broker
	if registered := image.Broker(n.id); registered != nil {
		earlier = *registered
	}
	// The first release signs no directory, but its clean stop proves as much.
	mayBeOlder := earlier.Incarnation != protocol.UUID{} && earlier.Epoch != r.CleanShutdownEpoch
	isOlderCopy := func(dir string, id protocol.UUID) bool {
		if slices.Contains(earlier.Directories, id) {
			return mayBeOlder && n.witness.Missed(dir, earlier.Incarnation)
		}
		// A witness keeps only the latest processes, so any of those who lost it will do.
		users := lastUsers(image, n.id, id)
		hasUsed := func(user protocol.UUID) bool { return !n.witness.Missed(dir, user) }
		return len(users) > 0 && !slices.ContainsFunc(users, hasUsed)
	}
	if err := n.store.Reconcile(earlier.Directories, isOlderCopy); err != nil {
		return err
	}
	// Where the one directory holds the only metadata too, nothing could contradict it.
	holdsEverything := n.Settings.HasRole("controller") && len(n.Settings.Voters()) == 1 &&
		len(n.Settings.Dirs()) == 1 && n.ownMetadataDir() == ""
	if !holdsEverything || n.witness.IsSigned() {
		n.witness.Sign(r.Incarnation, earlier.Incarnation)
	}
	return n.replicas.ReportLogs(image, r)
}

// lastUsers returns the processes that had a directory just before partitions began to wait for it.
func lastUsers(image *metadata.Image, nodeID int32, directory protocol.UUID) (incarnations []protocol.UUID) {
	for topic := range image.Topics() {
		for _, state := range topic.Partitions {
			lost := state.LostOn(nodeID)
			isAwaited := lost != nil && slices.Contains(lost.Directories, directory)
			if isAwaited && !slices.Contains(incarnations, lost.Incarnation) {
				incarnations = append(incarnations, lost.Incarnation)
			}
		}
	}
	return incarnations
}
