package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/sealed"
	"github.com/klamm-io/klamm/storage/vfs"
)

// The format covers every file in a log directory. Format 2 is format 1 with a journal. A clean
// stop removes that, so the first release can still take over.
const plainFormat, formatVersion = 1, 2

// identity is the content of meta.properties.
type identity struct {
	nodeID      int32
	directoryID protocol.UUID
	clusterID   string
	hasJournal  bool
}

func (id identity) encode() []byte {
	format := plainFormat
	if id.hasJournal {
		format = formatVersion
	}
	return fmt.Appendf(nil, "version=1\nklamm.format=%d\nnode.id=%d\ndirectory.id=%v\ncluster.id=%s\n",
		format, id.nodeID, id.directoryID, id.clusterID)
}

func parseIdentity(data []byte) (identity, error) {
	values := map[string]string{}
	for line := range strings.Lines(string(data)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[name] = value
	}
	formatText, ours := values["klamm.format"]
	if !ours && values["version"] != "" {
		return identity{}, errors.New(
			"it belongs to Apache Kafka, whose metadata Klamm cannot read; choose an empty directory")
	}
	format, formatErr := strconv.Atoi(formatText)
	if format > formatVersion {
		return identity{}, fmt.Errorf("its format is %d and this release reads up to %d: %w",
			format, formatVersion, sealed.ErrNewer)
	}
	nodeID, nodeErr := strconv.ParseInt(values["node.id"], 10, 32)
	directoryID, directoryErr := protocol.ParseUUID(values["directory.id"])
	if errors.Join(formatErr, nodeErr, directoryErr) != nil || format < 1 {
		return identity{}, fmt.Errorf("its %s is damaged; restore that file, or empty the directory", metaName)
	}
	return identity{int32(nodeID), directoryID, values["cluster.id"], format > plainFormat}, nil
}

const noBrokerEpoch = -1

// cleanShutdown is the content of .kafka_cleanshutdown.
type cleanShutdown struct {
	Version     int   `json:"version"`
	BrokerEpoch int64 `json:"brokerEpoch"`
	// Empty names the partitions that have no records, if there are several log directories.
	Empty []string `json:"emptyPartitions,omitempty"`
}

func (c cleanShutdown) encode() []byte {
	data, _ := json.Marshal(c) // integers and strings always encode
	return data
}

func parseCleanShutdown(data []byte) cleanShutdown {
	marker := cleanShutdown{BrokerEpoch: noBrokerEpoch}
	if json.Unmarshal(data, &marker) != nil || marker.Version != 0 {
		return cleanShutdown{BrokerEpoch: noBrokerEpoch}
	}
	marker.BrokerEpoch = max(marker.BrokerEpoch, noBrokerEpoch)
	return marker
}

func (d *logDir) readIdentity() error {
	data, err := vfs.ReadFile(d.store.fs, d.join(metaName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		d.identity, err = parseIdentity(data)
	}
	d.formatted = err == nil
	return err
}

// format writes meta.properties if it is absent or lacks the cluster id given.
func (d *logDir) format(clusterID string) error {
	d.identityTurn.Take()
	defer d.identityTurn.Give()
	if d.formatted && (clusterID == "" || clusterID == d.identity.clusterID) {
		return nil
	}
	parent := d.path
	for range max(d.createdDirs, 1) {
		parent = filepath.Dir(parent)
		if err := d.store.fs.SyncDir(parent); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	bound := d.identity
	bound.clusterID = clusterID
	if err := vfs.WriteAtomic(d.store.fs, d.join(metaName), bound.encode()); err != nil {
		return err
	}
	d.identityMu.Lock()
	defer d.identityMu.Unlock()
	d.identity.clusterID, d.formatted = clusterID, true
	return nil
}

func (d *logDir) renewID() error {
	d.identityTurn.Take()
	defer d.identityTurn.Give()
	renewed := d.identity
	renewed.directoryID = protocol.NewUUID()
	if err := vfs.WriteAtomic(d.store.fs, d.join(metaName), renewed.encode()); err != nil {
		return err
	}
	d.identityMu.Lock()
	defer d.identityMu.Unlock()
	d.identity.directoryID = renewed.directoryID
	return nil
}

// setHasJournal records in meta.properties whether the journal's files count.
func (d *logDir) setHasJournal(hasJournal bool) error {
	if err := d.format(""); err != nil {
		return err
	}
	d.identityTurn.Take()
	defer d.identityTurn.Give()
	changed := d.identity
	changed.hasJournal = hasJournal
	if err := d.replace(d.join(metaName), changed.encode()); err != nil {
		return err
	}
	d.identityMu.Lock()
	defer d.identityMu.Unlock()
	d.identity.hasJournal = hasJournal
	return nil
}
