package storage

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Store is a node's log directories and the logs in them. It is safe for
// concurrent use. Entries of a directory that are not partitions are left alone.
type Store struct {
	options    Options
	fs         vfs.FS
	logger     *zap.Logger
	dirs       []*logDir
	cleanEpoch int64

	claims *claims
	// turn serializes what concerns all directories: Reconcile, the replacement notes and Close.
	turn wait.Turn
	// duplicates are second folders of partitions, until Reconcile chooses.
	duplicates []*Log

	// mu guards the two maps, and is never held across a call to the file system.
	mu        sync.Mutex
	logs      map[protocol.TopicPartition]*Log
	preferred map[protocol.TopicPartition]*logDir // for logs that are yet to be placed

	moves moves

	tuned        atomic.Pointer[Tuning] // nil until the first Tune
	onDirOffline atomic.Pointer[func()]
	background
}

func newStore(options Options) *Store {
	options = options.withDefaults()
	return &Store{
		options: options, fs: options.FS, logger: options.Logger,
		claims: newClaims(),
		turn:   wait.NewTurn(), logs: map[protocol.TopicPartition]*Log{},
		background: background{stop: make(chan struct{})},
	}
}

// Open creates and locks the log directories, and lists their partitions. It
// reads no records: each log is recovered when it is first asked for.
func Open(options Options) (*Store, error) {
	s, err := open(options)
	if err != nil {
		return nil, err
	}
	s.startBackground()
	return s, nil
}

func open(options Options) (*Store, error) {
	if len(options.Dirs) == 0 {
		return nil, errors.New("log.dirs names no directory")
	}
	s := newStore(options)
	for _, path := range options.Dirs {
		s.dirs = append(s.dirs, newLogDir(s, path))
	}
	// Nothing is changed until every directory has been found fit.
	for _, step := range []func(*logDir) error{s.claim, s.adopt} {
		for _, d := range s.dirs {
			if err := step(d); err != nil {
				s.unlock()
				return nil, dirError(d, err)
			}
		}
	}
	return s, nil
}

func dirError(d *logDir, err error) error {
	return fmt.Errorf("cannot use the data directory %s: %w", d.path, err)
}

func (s *Store) claim(d *logDir) error {
	earlier := s.dirs[:slices.Index(s.dirs, d)]
	if slices.ContainsFunc(earlier, func(other *logDir) bool { return other.path == d.path }) {
		return errors.New("log.dirs names it twice")
	}
	if err := d.claim(s.options.NodeID); err != nil {
		return err
	}
	for _, other := range earlier {
		a, b := d.identity, other.identity
		if a.directoryID == b.directoryID {
			return fmt.Errorf("it is a copy of %s; remove one of them from log.dirs", other.path)
		}
		if a.clusterID != b.clusterID && a.clusterID != "" && b.clusterID != "" {
			return fmt.Errorf(
				"it belongs to cluster %q, but %s to cluster %q; remove one of them from log.dirs",
				a.clusterID, other.path, b.clusterID)
		}
	}
	return nil
}

func (s *Store) adopt(d *logDir) error {
	if err := d.journal.replay(); err != nil {
		return err
	}
	found, err := d.takeInventory()
	if err != nil {
		return err
	}
	for _, l := range found.logs {
		s.adoptLog(l)
	}
	for _, name := range found.trash {
		d.reaper.folders.add(&folder{cache: d.cache, path: d.join(name)})
	}
	for _, name := range found.futures {
		if err := s.adoptFuture(d, name); err != nil {
			return err
		}
	}
	epoch, err := d.takeCleanShutdown()
	if !found.intact || d != s.dirs[0] && epoch != s.cleanEpoch {
		epoch = noBrokerEpoch
	}
	s.cleanEpoch = epoch
	return err
}

func (s *Store) adoptLog(l *Log) {
	l.syncer.createdAt = l.dir.nameChanges.Add(1)
	switch other := s.logs[l.tp]; {
	case other == nil:
	case other.hasFiles.Load() && l.hasFiles.Load():
		s.duplicates = append(s.duplicates, l)
		return
	case other.hasFiles.Load():
		// An operator has moved it between directories.
		other.syncer.recoveryPoint.Store(max(other.syncer.recoveryPoint.Load(), l.syncer.recoveryPoint.Load()))
		return
	default:
		l.syncer.recoveryPoint.Store(max(other.syncer.recoveryPoint.Load(), l.syncer.recoveryPoint.Load()))
		s.forget(other)
	}
	s.remember(l)
}

func (s *Store) unlock() {
	for _, d := range s.dirs {
		d.cache.close()
		if d.lock != nil {
			_ = d.lock.Close()
		}
	}
}

// ClusterID returns the cluster that the directories belong to, or "".
func (s *Store) ClusterID() string {
	for _, d := range s.dirs {
		d.identityMu.Lock()
		id := d.identity.clusterID
		d.identityMu.Unlock()
		if id != "" {
			return id
		}
	}
	return ""
}

// BindCluster durably marks the directories as a cluster's.
func (s *Store) BindCluster(id string) error {
	if bound := s.ClusterID(); bound != "" && bound != id {
		return dirError(s.dirs[0], fmt.Errorf(
			"it belongs to cluster %q, not to cluster %q; choose another directory or empty it", bound, id))
	}
	for _, d := range s.dirs {
		if err := d.format(id); err != nil {
			return dirError(d, err)
		}
	}
	return nil
}

// DirectoryIDs returns the directories' ids. A wiped directory gets a new one.
func (s *Store) DirectoryIDs() []protocol.UUID {
	ids := make([]protocol.UUID, len(s.dirs))
	for i, d := range s.dirs {
		ids[i] = d.identity.directoryID
	}
	return ids
}

// CleanShutdownEpoch returns the broker epoch given to the last Close, or -1
// if the last stop was unclean or data has been lost since.
func (s *Store) CleanShutdownEpoch() int64 { return s.cleanEpoch }

// DirInfo describes a log directory.
type DirInfo struct {
	Path string
	// Err is set, and the rest is not, if the directory is offline.
	Err error
	// These are -1 if unknown.
	TotalBytes, UsableBytes int64
	IsCordoned              bool
	Partitions              []PartitionInfo // by topic and number
}

// PartitionInfo describes a log that is in service.
type PartitionInfo struct {
	protocol.TopicPartition
	Bytes int64
	// IsFuture marks the copy that a move is making, which is OffsetLag behind the log.
	IsFuture  bool
	OffsetLag int64
}

// Describe returns the directories in the order of log.dirs, with absolute paths.
func (s *Store) Describe() []DirInfo {
	infos, logs := make([]DirInfo, len(s.dirs)), s.describeLogs()
	for i, d := range s.dirs {
		info := &infos[i]
		*info = DirInfo{Path: d.absolutePath(), Err: d.err(), TotalBytes: -1, UsableBytes: -1}
		if info.Err != nil {
			continue
		}
		if total, usable, err := s.fs.Space(d.path); err == nil {
			info.TotalBytes, info.UsableBytes = total, usable
		}
		info.IsCordoned, info.Partitions = d.isCordoned.Load(), logs[d]
		slices.SortFunc(info.Partitions, func(a, b PartitionInfo) int { return a.Compare(b.TopicPartition) })
	}
	return infos
}

// Close syncs everything and, if that succeeds, leaves the marker that lets the
// next start prove it lost nothing. A negative epoch, from a node that never
// registered, keeps the one found at Open.
func (s *Store) Close(brokerEpoch int64) error {
	s.turn.Take()
	defer s.turn.Give()
	if !s.claims.close() {
		return nil
	}
	s.stopBackground()
	defer s.unlock()

	logs := s.logsIn(nil)
	// After an unclean stop, a log that was never opened may still be unsynced.
	// A directory with no topic id will never be opened.
	unopened := func(l *Log) bool { return !l.loaded.Load() && l.Err() == nil && !l.topicID.IsZero() }
	clean := s.cleanEpoch != noBrokerEpoch || !slices.ContainsFunc(logs, unopened)
	errs := []error{inParallel(logs, (*Log).close)}
	// A log that has gone offline is not synced, though its records were acknowledged.
	unsynced := func(l *Log) bool { return l.loaded.Load() && l.syncer.recoveryPoint.Load() < l.Offsets().End }
	clean = clean && !slices.ContainsFunc(logs, unsynced)
	for _, d := range s.dirs {
		errs = append(errs, d.writeCheckpoints(), d.journal.close())
		d.reaper.reap()
	}
	if brokerEpoch < 0 {
		brokerEpoch = s.cleanEpoch
	}
	if err := errors.Join(errs...); err != nil || !clean || brokerEpoch < 0 {
		return err
	}
	marker := cleanShutdown{BrokerEpoch: brokerEpoch, Empty: s.emptyPartitions()}.encode()
	for _, d := range s.dirs {
		errs = append(errs, d.format(""), vfs.WriteAtomic(s.fs, d.join(cleanShutdownName), marker))
	}
	return errors.Join(errs...)
}

// Abandon closes the store as the death of its process would: nothing is flushed,
// and no checkpoint or clean-shutdown marker is written. Close then does nothing.
func (s *Store) Abandon() {
	s.turn.Take()
	defer s.turn.Give()
	if !s.claims.close() {
		return
	}
	s.stopBackground()
	for _, l := range s.logsIn(nil) {
		l.turn.Take()
		l.mu.lockForFiles()
		l.syncer.stopFlushTimerLocked()
		l.retire("is closed")
		l.mu.Unlock()
		l.turn.Give()
	}
	s.unlock()
}
