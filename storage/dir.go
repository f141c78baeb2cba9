package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage/vfs"
)

// logDir is one entry of log.dirs.
type logDir struct {
	store *Store
	path  string
	given string // path, as log.dirs spells it
	lock  io.Closer
	cache *fileCache
	// Store.mu guards these two. deletions has the name change of each that may not be durable.
	logCount  int
	deletions map[protocol.TopicPartition]uint64

	// isNew says that it had no meta.properties at the start, and lastStop what marker it had.
	isNew       bool
	lastStop    cleanShutdown
	replacement replacementNotes

	watch               *writeWatch
	failure             atomic.Pointer[error]
	lastWarningMs       atomic.Int64
	highWatermarksMoved atomic.Bool
	isCordoned          atomic.Bool
	// These number the changes to the directory's entries, so that one fsync
	// serves many new partitions.
	nameChanges, syncedNames, lastDeletion atomic.Uint64

	journal *journal
	work    *dirWork
	reaper  *reaper

	// folderMu makes finding a name free and taking it one step.
	folderMu sync.Mutex

	// identity changes under both identityTurn and identityMu, so either is enough to read it.
	// The turn also guards meta.properties and the two fields that follow.
	identityTurn wait.Turn
	identityMu   sync.Mutex
	identity     identity
	// formatted is false until meta.properties exists. A new directory gets it
	// when it is bound to a cluster, which saves the start two fsyncs.
	formatted bool
	// createdDirs counts the directories on the path that this process made.
	createdDirs int

	// turn guards the checkpoint files.
	turn                                                      wait.Turn
	recoveryPoints, highWatermarks, logStarts, cleanedOffsets checkpointFile
}

func newLogDir(store *Store, path string) *logDir {
	d := &logDir{store: store, path: filepath.Clean(path), given: path}
	d.turn, d.identityTurn, d.replacement.turn = wait.NewTurn(), wait.NewTurn(), wait.NewTurn()
	// Closing a file can wait for its disk, so no directory evicts another's.
	d.cache = newFileCache(store.fs, max(store.options.MaxOpenFiles/len(store.options.Dirs), 1))
	d.work, d.reaper = newDirWork(), newReaper(d)
	d.watch = newWriteWatch(d)
	d.recoveryPoints.name, d.highWatermarks.name = recoveryPointsName, highWatermarksName
	d.logStarts.name, d.cleanedOffsets.name = logStartsName, cleanedOffsetsName
	d.journal = newJournal(d)
	return d
}

func (d *logDir) join(name string) string { return filepath.Join(d.path, name) }

// claim creates and locks the directory, and checks that it is this node's.
func (d *logDir) claim(nodeID int32) error {
	fsys := d.store.fs
	for path := d.path; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := fsys.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		d.createdDirs++
	}
	if err := fsys.MkdirAll(d.path); err != nil {
		return fmt.Errorf("%w; choose a directory that this user may write to", err)
	}
	if err := d.takeLock(); err != nil {
		return err
	}
	d.identity = identity{nodeID: nodeID, directoryID: protocol.NewUUID()}
	if err := d.readIdentity(); err != nil {
		return err
	}
	d.isNew = !d.formatted
	if d.identity.nodeID != nodeID {
		return fmt.Errorf(
			"it belongs to node %d, not node %d; set node.id=%[1]d or choose another directory",
			d.identity.nodeID, nodeID)
	}
	return nil
}

func (d *logDir) takeLock() (err error) {
	d.lock, err = d.store.fs.Lock(d.join(lockName))
	if errors.Is(err, vfs.ErrLocked) {
		return errors.New("another broker is using it; stop that one or choose another directory")
	}
	if err != nil {
		return fmt.Errorf("%w; choose a directory that this user may write to", err)
	}
	return nil
}

// replace swaps a file's content atomically and durably. Unlike
// vfs.WriteAtomic it leaves no doubt: after an error, either the old content
// stands or the directory is offline.
func (d *logDir) replace(path string, data []byte) error {
	fsys, temporary := d.store.fs, path+vfs.TempSuffix
	err := writeFile(fsys, temporary, data, true)
	if err == nil {
		err = fsys.Rename(temporary, path)
	}
	if err != nil {
		_ = fsys.Remove(temporary)
		return err
	}
	if err := d.cache.syncDir(filepath.Dir(path)); err != nil {
		return d.fail(err)
	}
	return nil
}

// syncNames makes the directory's entries durable up to the given change.
func (d *logDir) syncNames(change uint64) error {
	if d.syncedNames.Load() >= change {
		return nil
	}
	covered := d.nameChanges.Load()
	if err := d.store.fs.SyncDir(d.path); err != nil {
		return err
	}
	// A racing store of a lower number only costs one more fsync.
	d.syncedNames.Store(covered)
	return nil
}

func (d *logDir) syncDeletions() error {
	if err := d.syncNames(d.lastDeletion.Load()); err != nil {
		return d.writeFailed(err)
	}
	synced := d.syncedNames.Load()
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	maps.DeleteFunc(d.deletions, func(_ protocol.TopicPartition, change uint64) bool { return change <= synced })
	return nil
}

// noteDeletion follows the renaming of a partition's folder.
func (d *logDir) noteDeletion(tp protocol.TopicPartition) {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	if d.deletions == nil {
		d.deletions = map[protocol.TopicPartition]uint64{}
	}
	d.deletions[tp] = d.nameChanges.Add(1)
	d.lastDeletion.Store(d.deletions[tp])
}

func (d *logDir) hasUnsyncedDeletion(tp protocol.TopicPartition) bool {
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	return d.deletions[tp] > d.syncedNames.Load()
}

// takeCleanShutdown reads the marker and durably removes it. The same fsync
// makes durable whatever the last process renamed here without syncing.
func (d *logDir) takeCleanShutdown() (brokerEpoch int64, err error) {
	if !d.formatted {
		return noBrokerEpoch, nil
	}
	data, err := vfs.ReadFile(d.store.fs, d.join(cleanShutdownName))
	if err == nil {
		err = d.store.fs.Remove(d.join(cleanShutdownName))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return noBrokerEpoch, err
	}
	d.lastStop = parseCleanShutdown(data)
	return d.lastStop.BrokerEpoch, d.store.fs.SyncDir(d.path)
}

// inventory is what a log directory holds.
type inventory struct {
	// logs are not loaded. One that is listed but missing has no files.
	logs []*Log
	// trash names the directories of deleted partitions, and futures those of unfinished moves.
	trash, futures []string
	// intact is false if a partition is missing, or if that cannot be told.
	intact bool
}

func (d *logDir) takeInventory() (found inventory, err error) {
	if found.intact, err = d.recoveryPoints.read(d); err != nil {
		return found, err
	}
	for _, file := range []*checkpointFile{&d.highWatermarks, &d.logStarts, &d.cleanedOffsets} {
		if _, err := file.read(d); err != nil {
			return found, err
		}
	}
	entries, err := d.store.fs.ReadDir(d.path)
	if err != nil {
		return found, err
	}
	// While a deleted partition's directory exists, the checkpoints may still
	// speak of that partition and not of a new one with its name.
	deleted := map[string]bool{}
	present := map[protocol.TopicPartition]bool{}
	for _, entry := range entries {
		d.replacement.read(entry.Name())
		if entry.Type().IsRegular() {
			continue
		}
		if stem, ok := parseAsideName(entry.Name(), deleteDirSuffix); ok {
			deleted[stem], found.trash = true, append(found.trash, entry.Name())
		} else if _, ok := parseAsideName(entry.Name(), futureDirSuffix); ok {
			found.futures = append(found.futures, entry.Name())
		} else if tp, ok := parseFolderName(entry.Name()); ok {
			l := newLog(d, tp, protocol.UUID{})
			l.folder.path = d.join(entry.Name())
			if l.topicID, err = l.folder.topicID(); err != nil {
				return found, err
			}
			l.hasFiles.Store(true)
			present[tp], found.logs = true, append(found.logs, l)
		}
	}
	for tp := range d.recoveryPoints.written {
		if !present[tp] && !deleted[asideStem(tp)] {
			found.intact, found.logs = false, append(found.logs, newLog(d, tp, protocol.UUID{}))
		}
	}
	for _, l := range found.logs {
		if len(deleted) == 0 || !deleted[asideStem(l.tp)] {
			recoveryPoint, listed := d.recoveryPoints.written[l.tp]
			l.syncer.recoveryPoint.Store(recoveryPoint)
			l.syncer.isFolderDurable.Store(listed)
			l.highWatermark.Store(d.highWatermarks.written[l.tp])
			l.listedCleaned = d.cleanedOffsets.written[l.tp]
		}
	}
	return found, nil
}
