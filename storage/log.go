package storage

import (
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage/epoch"
	"github.com/klamm-io/klamm/storage/producer"
)

// Log is one partition's records on this node: Kafka's UnifiedLog. It is safe for
// concurrent use.
//
// A batch passes three marks on its way to a consumer:
//
//		start            high watermark      durable end          end
//		  |     committed      |   stored here    |    written     |
//
//	 1. Append writes it to the active segment's file and then, under the same lock, moves
//	    the end. It is now visible to followers, though only the page cache has it. Readers
//	    go by the end and not by the file's size, so none sees half a batch.
//	 2. If its producer waits for acks=all, it is promised a sync, and DurableEnd stays
//	    below it until it has had one. The sync runs without the lock, so later appends go
//	    on and share the next one (sync.go).
//	 3. The replica counts DurableEnd as its own progress. When all in-sync replicas have
//	    passed the batch, it calls SetHighWatermark. The batch is now committed: consumers
//	    may read it, and its producer is answered. The log itself never decides that.
//
// Followers may copy a batch before it is synced, so that the leader's sync and theirs
// overlap. That is safe because nothing above the high watermark has been promised to anybody.
//
// Log holds the state and does the appends. Each other job has a type: syncer,
// checkpointer, reader, truncation, retention, cleaner and recovery.
//
// A method whose name ends in Locked needs mu, and one that ends in InTurn needs turn.
// Recovery, which has the log to itself, goes without them.
type Log struct {
	store   *Store
	dir     *logDir
	tp      protocol.TopicPartition
	topicID protocol.UUID // zero if it could not be read
	folder  folder
	// listedCleaned is the cleaned offset in the directory's checkpoint at the
	// start. If the manifest is lost, it tells which gaps are compaction's.
	listedCleaned int64

	config   atomic.Pointer[Config]
	failure  atomic.Pointer[error]
	onChange atomic.Pointer[func()]
	// repair is nil unless a repair has dropped records that another replica may have.
	repair atomic.Pointer[repairNote]
	// loaded is false for a directory that nobody has asked for yet.
	loaded atomic.Bool
	// isDeleted is set by Store.Delete. The store knows the log until its directory is renamed.
	isDeleted atomic.Bool
	// isPrepared means that prepareFolder has succeeded.
	isPrepared atomic.Bool
	// These two change under mu, and are read without it.
	hasFiles      atomic.Bool
	highWatermark atomic.Int64

	// turn serializes all that syncs or removes files. Appends and reads never need it.
	turn         wait.Turn
	syncer       syncer
	checkpointer checkpointer

	mu struct {
		fencedMutex
		start, end int64
		segments   segmentList
		epochs     epoch.History
		producers  producer.State
		// truncations counts the times that records were cut from the end.
		truncations uint64
		// startMarker is the offset in the name of the .start file, 0 without one.
		startMarker int64
		// ownsFolder means that a failed attempt to create the folder has left it behind.
		ownsFolder bool

		sync     syncState
		manifest manifestState
		cleaner  cleanerState
	}
}

func newLog(dir *logDir, tp protocol.TopicPartition, topicID protocol.UUID) *Log {
	l := &Log{
		store: dir.store, dir: dir, tp: tp, topicID: topicID, turn: wait.NewTurn(),
		folder: folder{clock: dir.store.options.Clock, cache: dir.cache, path: dir.join(tp.String())},
	}
	l.syncer.log, l.checkpointer = l, checkpointer{log: l, manifestEnd: noOffset}
	l.mu.init()
	l.mu.cleaner.progress = neverCleaned
	return l
}

// Config returns the settings in force.
func (l *Log) Config() *Config { return l.config.Load() }

// SetConfig changes the settings from the next operation on.
func (l *Log) SetConfig(config *Config) {
	old := l.config.Swap(config)
	if config.FlushMessages < old.FlushMessages || config.FlushMs < old.FlushMs {
		l.dir.work.toSync.add(l)
	}
}

// OnChange sets the function that is called when the log start or the cleaned
// offset moves, when a background sync raises DurableEnd, and when the log
// fails. It is called from one of the store's goroutines, with no lock held.
func (l *Log) OnChange(fn func()) { l.onChange.Store(&fn) }

func (l *Log) tellOfChange() {
	if fn := l.onChange.Load(); fn != nil && *fn != nil {
		(*fn)()
	}
}

// Offsets are a log's bounds: Start <= LastStable <= HighWatermark <= End.
type Offsets struct {
	Start, LastStable, HighWatermark, End int64
}

// Offsets returns the log's bounds at one instant.
func (l *Log) Offsets() Offsets {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.offsetsLocked()
}

func (l *Log) offsetsLocked() Offsets {
	highWatermark := l.highWatermark.Load()
	lastStable := highWatermark
	if unstable, ok := l.mu.producers.FirstUnstableOffset(); ok {
		lastStable = max(l.mu.start, min(highWatermark, unstable))
	}
	return Offsets{l.mu.start, lastStable, highWatermark, l.mu.end}
}

// SetHighWatermark moves the high watermark, within the log's start and end.
func (l *Log) SetHighWatermark(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setHighWatermarkLocked(offset)
}

func (l *Log) setHighWatermarkLocked(offset int64) {
	offset = min(max(offset, l.mu.start), l.mu.end)
	if l.highWatermark.Swap(offset) != offset && !l.dir.highWatermarksMoved.Load() {
		l.dir.highWatermarksMoved.Store(true)
	}
	l.mu.producers.OnHighWatermark(offset)
}

// Size returns the bytes of records stored.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mu.segments.storedBytes()
}

// Validate checks a client's payload against the topic's settings. It takes no lock.
func (l *Log) Validate(data []byte, allowZstd bool) (record.Batch, error) {
	config := l.Config()
	rules := config.Rules
	rules.Compacted, rules.NowMs, rules.AllowZstd = config.Compact, l.folder.clock.NowMs(), allowZstd
	return record.Validate(data, rules)
}

// segmentLimitLocked returns the offset at which the range of segment i ends.
func (l *Log) segmentLimitLocked(i int) int64 {
	if i+1 < len(l.mu.segments.all) {
		return l.mu.segments.all[i+1].Base
	}
	return l.mu.end
}

func (l *Log) firstStoredOffsetLocked() int64 {
	if len(l.mu.segments.all) == 0 {
		return l.mu.end
	}
	return l.mu.segments.all[0].Base
}
