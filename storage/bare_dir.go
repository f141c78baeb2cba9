package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

// BareDir is a directory outside the Store that still has a meta.properties. That is
// metadata.log.dir, in which Kafka's tools look for a controller's directory id.
type BareDir struct {
	fs       vfs.FS
	path     string
	identity identity
}

// OpenBareDir reads a directory's id, or chooses one. It changes nothing.
func OpenBareDir(fsys vfs.FS, dir string, nodeID int32) (*BareDir, error) {
	d := &BareDir{fsys, filepath.Join(dir, metaName), identity{nodeID: nodeID, directoryID: protocol.NewUUID()}}
	data, err := vfs.ReadFile(fsys, d.path)
	if err == nil {
		d.identity, err = parseIdentity(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot use the directory %s: %w", dir, err)
	}
	return d, nil
}

// ID returns the directory's id, which lasts once BindCluster has succeeded.
func (d *BareDir) ID() protocol.UUID { return d.identity.directoryID }

// BindCluster writes meta.properties, unless that names the cluster already.
func (d *BareDir) BindCluster(clusterID string) error {
	if d.identity.clusterID == clusterID {
		return nil
	}
	d.identity.clusterID = clusterID
	return vfs.WriteAtomic(d.fs, d.path, d.identity.encode())
}
