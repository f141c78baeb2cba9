package node

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

// directories are log.dirs and metadata.log.dir.
type directories struct {
	settings *config.Values
	fs       vfs.FS
}

// all returns the log directories, and the metadata's if that is another.
func (d directories) all() []string {
	if dir := d.ownMetadata(); dir != "" {
		return append(slices.Clone(d.settings.Dirs()), dir)
	}
	return d.settings.Dirs()
}

// isOnlyCopy reports whether one directory holds the data and the cluster's only metadata.
func (d directories) isOnlyCopy(image *metadata.Image) bool {
	return !d.settings.NamesOtherControllers() && len(image.Roster().Controllers) <= 1 && len(d.all()) == 1
}

// metadata returns the directory that holds the metadata log's. Among the log
// directories it is found wherever it is, so that their order does not matter.
func (d directories) metadata() string {
	if dir := d.ownMetadata(); dir != "" {
		return dir
	}
	dirs := slices.Clone(d.settings.Dirs())
	if at := d.namedLogDir(); at > 0 {
		dirs[0], dirs[at] = dirs[at], dirs[0]
	}
	return filepath.Dir(quorum.Locate(d.fs, dirs))
}

// identify returns the id of the directory in which Kafka's tools expect the metadata, and
// what ties all directories to a cluster.
func (d directories) identify(store *storage.Store) (id protocol.UUID, bindCluster func(string) error, err error) {
	if d.ownMetadata() == "" {
		return store.DirectoryIDs()[max(d.namedLogDir(), 0)], store.BindCluster, nil
	}
	own, err := storage.OpenBareDir(d.fs, d.ownMetadata(), d.settings.NodeID())
	if err != nil {
		return id, nil, err
	}
	return own.ID(), func(clusterID string) error {
		if err := store.BindCluster(clusterID); err != nil {
			return err
		}
		return own.BindCluster(clusterID)
	}, nil
}

// namedLogDir returns the place of metadata.log.dir in log.dirs, or -1.
func (d directories) namedLogDir() int {
	dir := config.MetadataLogDir.Get(d.settings)
	return slices.IndexFunc(d.settings.Dirs(), func(data string) bool { return dir != "" && isSamePath(data, dir) })
}

// ownMetadata returns metadata.log.dir, unless that is unset or one of log.dirs.
func (d directories) ownMetadata() string {
	if d.namedLogDir() >= 0 {
		return ""
	}
	return config.MetadataLogDir.Get(d.settings)
}

func (d directories) lockOwnMetadata() (io.Closer, error) {
	dir, setting := d.ownMetadata(), config.MetadataLogDir.Name()
	if err := d.fs.MkdirAll(dir); err != nil {
		return nil, fmt.Errorf("cannot create the metadata directory: %w; fix that, or change %s", err, setting)
	}
	lock, err := d.fs.Lock(filepath.Join(dir, ".lock"))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("another process is using %s; stop it, or change %s", dir, setting)
	} else if err != nil {
		return nil, fmt.Errorf("cannot lock the metadata directory: %w; fix that, or change %s", err, setting)
	}
	return lock, nil
}

func isSamePath(a, b string) bool {
	absoluteA, errA := filepath.Abs(a)
	absoluteB, errB := filepath.Abs(b)
	return errA == nil && errB == nil && absoluteA == absoluteB
}
