package node

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

func (n *Node) openStore() (err error) {
	n.store, err = storage.Open(storage.Options{
		FS:                          n.FS,
		Dirs:                        n.Settings.Dirs(),
		NodeID:                      n.id,
		Logger:                      n.Logger,
		Clock:                       n.Clock,
		MaxOpenFiles:                max(n.shareOf(vfs.Descriptors().CachedFiles), 8),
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
	if err := n.lockMetadataDir(); err != nil {
		return err
	}
	return n.openWitness()
}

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
		CleanerBufferBytes: n.cleanerBufferBytes(settings),
		ProducerExpiry:     config.ProducerIDExpiration.Get(settings),
	})
}

// epochToMark is the broker epoch for the clean-shutdown marker. A node that
// never registered passes on the one that it found.
func (n *Node) epochToMark() int64 {
	if n.plane != nil && n.plane.BrokerEpoch() >= 0 {
		return n.plane.BrokerEpoch()
	}
	return n.store.CleanShutdownEpoch()
}

// metadataDir returns the directory that holds the metadata log's. Among the log
// directories it is found wherever it is, so that their order does not matter.
func (n *Node) metadataDir() string {
	if dir := n.ownMetadataDir(); dir != "" {
		return dir
	}
	dirs := slices.Clone(n.Settings.Dirs())
	if at := n.namedLogDir(); at > 0 {
		dirs[0], dirs[at] = dirs[at], dirs[0]
	}
	return filepath.Dir(quorum.Locate(n.FS, dirs))
}

// namedLogDir returns the place of metadata.log.dir in log.dirs, or -1.
func (n *Node) namedLogDir() int {
	dir := config.MetadataLogDir.Get(n.Settings)
	return slices.IndexFunc(n.Settings.Dirs(), func(data string) bool { return dir != "" && isSamePath(data, dir) })
}

// ownMetadataDir returns metadata.log.dir, unless that is unset or one of log.dirs.
func (n *Node) ownMetadataDir() string {
	if n.namedLogDir() >= 0 {
		return ""
	}
	return config.MetadataLogDir.Get(n.Settings)
}

// lockMetadataDir guards a metadata directory that the store's locks do not cover.
func (n *Node) lockMetadataDir() error {
	dir := n.ownMetadataDir()
	if dir == "" {
		return nil
	}
	if err := n.FS.MkdirAll(dir); err != nil {
		return fmt.Errorf("cannot create the metadata directory: %w; fix that, or change %s", err, config.MetadataLogDir.Name())
	}
	lock, err := n.FS.Lock(filepath.Join(dir, ".lock"))
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("another process is using %s; stop it, or change %s", dir, config.MetadataLogDir.Name())
	} else if err != nil {
		return fmt.Errorf("cannot lock the metadata directory: %w; fix that, or change %s", err, config.MetadataLogDir.Name())
	}
	n.cleanups = append(n.cleanups, lock.Close)
	return nil
}

func isSamePath(a, b string) bool {
	absoluteA, errA := filepath.Abs(a)
	absoluteB, errB := filepath.Abs(b)
	return errA == nil && errB == nil && absoluteA == absoluteB
}
