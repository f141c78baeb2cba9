package node

import (
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

func (n *Node) openStore() (err error) {
	n.store, err = storage.Open(storage.Options{
		FS:                          n.FS,
		Dirs:                        n.Settings.Dirs(),
		NodeID:                      n.id,
		Logger:                      n.Logger,
		Clock:                       n.Clock,
		MaxOpenFiles:                n.limits.openFiles(),
		RetentionCheckInterval:      config.LogRetentionCheckInterval.Get(n.Settings),
		CheckpointInterval:          config.LogCheckpointInterval.Get(n.Settings),
		ProducerExpiryCheckInterval: config.ProducerIDExpirationCheckInterval.Get(n.Settings),
		DisableCleaner:              !config.LogCleanerEnable.Get(n.Settings),
	})
	if err != nil {
		return err
	}
	n.cleanups = append(n.cleanups, n.closeStore)
	n.tuneStore(n.Settings)
	if id := config.ClusterID.Get(n.Settings); id != "" {
		if err := n.store.BindCluster(id); err != nil {
			return err
		}
	}
	dirs := n.directories()
	if dirs.ownMetadata() != "" { // the store's locks do not cover it
		lock, err := dirs.lockOwnMetadata()
		if err != nil {
			return err
		}
		n.cleanups = append(n.cleanups, lock.Close)
	}
	if n.witness, err = quorum.OpenWitness(n.FS, dirs.all()); err == nil {
		n.onClose(n.witness.Close)
	}
	return err
}

func (n *Node) directories() directories { return directories{n.Settings, n.FS} }

func (n *Node) closeStore() error {
	if n.hasCrashed.Load() {
		n.store.Abandon()
		return nil
	}
	return n.store.Close(n.epochToMark())
}

func (n *Node) tuneStore(settings *config.Values) {
	n.store.Tune(storage.Tuning{
		CleanerBackoff:     config.LogCleanerBackoff.Get(settings),
		CleanerBufferBytes: n.limits.cleanerBufferBytes(settings),
		ProducerExpiry:     config.ProducerIDExpiration.Get(settings),
	})
	n.store.Cordon(settings.CordonedDirs())
	n.store.SetMoveRate(config.AlterLogDirsRate.Get(settings))
}

// reportCordon has the controller told at once if it is wrong about this broker's directories.
func (n *Node) reportCordon(change metadata.Change) {
	if self := change.New.Broker(n.id); self != nil && self.IsCordoned != n.store.IsCordoned() {
		n.plane.heartbeat()
	}
}

// epochToMark is the broker epoch for the clean-shutdown marker. A node that
// never registered passes on the one that it found.
func (n *Node) epochToMark() int64 {
	if plane := n.plane.peek(); plane != nil && plane.BrokerEpoch() >= 0 {
		return plane.BrokerEpoch()
	}
	return n.store.CleanShutdownEpoch()
}
