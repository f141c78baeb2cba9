package storage

import (
	"path/filepath"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/epoch"
	"github.com/klamm-io/klamm/storage/producer"
)

// turn is a lock that may be held across fsyncs. Waiting for it is a channel
// wait, which is first come, first served and which testing/synctest understands.
type turn chan struct{}

func newTurn() turn  { return make(turn, 1) }
func (t turn) take() { t <- struct{}{} }
func (t turn) give() { <-t }

// Log is one partition's records. It is safe for concurrent use. An append is
// visible to readers when Append returns.
type Log struct {
	store   *Store
	dir     *logDir
	tp      protocol.TopicPartition
	topicID protocol.UUID // zero if it could not be read
	folder  folder

	config   atomic.Pointer[Config]
	failure  atomic.Pointer[error]
	onChange atomic.Pointer[func()]
	// listedCleaned is the cleaned offset in the directory's checkpoint at the
	// start. If the manifest is lost, it tells which gaps are compaction's.
	listedCleaned int64
	// loaded is false for a directory that nobody has asked for yet.
	loaded atomic.Bool
	// durable means that the partition's directory survives a power loss, and so
	// is listed in the recovery checkpoint.
	durable atomic.Bool
	// awaitsSyncRetry is set from a failed sync until the next is asked for.
	awaitsSyncRetry atomic.Bool
	// isDeleted means that the log is only still known because its directory could not be renamed.
	isDeleted atomic.Bool
	// These change under mu.
	hasFiles      atomic.Bool
	highWatermark atomic.Int64
	synced        atomic.Int64 // the recovery point
	// promised is the end of the records that count only once they are synced.
	promised atomic.Int64
	// generation grows whenever stored batches or index entries move or go.
	generation atomic.Uint64

	// turn serializes all that syncs or removes files.
	turn        turn
	snapshots   []int64 // offsets, ascending
	manifestEnd int64   // noOffset without a manifest

	mu         sync.Mutex
	segments   []*segment // by base offset; the last takes appends
	start, end int64
	epochs     epoch.History
	producers  producer.State
	recent     recentBatches
	journaled  journaled
	catalog    catalog
	// repair is nil unless a repair has dropped records that another replica may have.
	repair *repairNote
	// startMarker is the offset in the name of the .start file, 0 without one.
	startMarker int64
	// truncations counts the times that records were cut from the end.
	truncations  uint64
	cleaning     cleaningState
	removalLimit int64
	// compacting keeps retention from deleting the segments that a pass is reading.
	compacting bool

	// ownsFolder means that a failed attempt to create the folder has left it behind.
	ownsFolder bool
	// createdAt is the directory's name change that made the folder.
	createdAt     uint64
	namesUnsynced bool
	// manifestStale asks for a checkpoint however few bytes have been appended.
	manifestStale      bool
	bytesSinceManifest int64
	flushTimer         *time.Timer
}

func newLog(dir *logDir, tp protocol.TopicPartition, topicID protocol.UUID) *Log {
	return &Log{
		store: dir.store, dir: dir, tp: tp, topicID: topicID,
		folder: folder{clock: dir.store.options.Clock, cache: dir.store.cache, path: filepath.Join(dir.path, tp.String())},
		turn:   newTurn(), manifestEnd: noOffset, cleaning: neverCleaned,
	}
}

// Config returns the settings in force.
func (l *Log) Config() *Config { return l.config.Load() }

// SetConfig changes the settings from the next operation on.
func (l *Log) SetConfig(config *Config) {
	old := l.config.Swap(config)
	if config.FlushMessages < old.FlushMessages || config.FlushMs < old.FlushMs {
		l.store.toSync.add(l)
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
	return l.offsets()
}

func (l *Log) offsets() Offsets {
	highWatermark := l.highWatermark.Load()
	lastStable := highWatermark
	if unstable, ok := l.producers.FirstUnstableOffset(); ok {
		lastStable = max(l.start, min(highWatermark, unstable))
	}
	return Offsets{l.start, lastStable, highWatermark, l.end}
}

// SetHighWatermark moves the high watermark, within the log's start and end.
func (l *Log) SetHighWatermark(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setHighWatermark(offset)
}

func (l *Log) setHighWatermark(offset int64) {
	offset = min(max(offset, l.start), l.end)
	if l.highWatermark.Swap(offset) != offset && !l.dir.highWatermarksMoved.Load() {
		l.dir.highWatermarksMoved.Store(true)
	}
	l.producers.OnHighWatermark(offset)
}

// Size returns the bytes of records stored.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.storedBytes()
}

func totalSize(segments []*segment) (bytes int64) {
	for _, s := range segments {
		bytes += s.Size
	}
	return bytes
}

// Validate checks a client's payload against the topic's settings. It takes no lock.
func (l *Log) Validate(data []byte, allowZstd bool) (record.Batch, error) {
	config := l.Config()
	rules := config.Rules
	rules.Compacted, rules.NowMs, rules.AllowZstd = config.Compact, l.folder.clock.NowMs(), allowZstd
	return record.Validate(data, rules)
}

// active returns the segment that takes appends, or nil.
func (l *Log) active() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

// segmentReaching returns the number of the first segment with a batch at or
// after offset, or the number of segments.
func (l *Log) segmentReaching(offset int64) int {
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].End > offset })
	for i < len(l.segments) && l.segments[i].Size == 0 {
		i++
	}
	return i
}

// segmentLimit returns the offset at which the range of segment i ends.
func (l *Log) segmentLimit(i int) int64 {
	if i+1 < len(l.segments) {
		return l.segments[i+1].Base
	}
	return l.end
}

func (l *Log) firstStoredOffset() int64 {
	if len(l.segments) == 0 {
		return l.end
	}
	return l.segments[0].Base
}
