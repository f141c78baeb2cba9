package storage

import (
	"errors"
	"math"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/epoch"
	"github.com/klamm-io/klamm/storage/producer"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Origin says who wrote a batch.
type Origin uint8

const (
	// FromClient batches are checked for retries, sequence and transaction.
	FromClient Origin = iota
	// FromCoordinator batches have no sequence to check, and may be markers.
	FromCoordinator
)

// AppendOptions accompany a leader's append.
type AppendOptions struct {
	LeaderEpoch int32
	Origin      Origin
	Guard       protocol.VerificationGuard
	// TransactionV2 says that a marker carries the producer's raised epoch.
	TransactionV2 bool
	// AcksAll promises the batch a sync, if sync.before.ack is on: see DurableEnd.
	AcksAll bool
}

// Appended tells where a batch is.
type Appended struct {
	BaseOffset, EndOffset int64
	// LogAppendTimeMs is -1 unless the broker set the time. As in Kafka, a
	// duplicate reports the original's timestamp whoever set it.
	LogAppendTimeMs int64
	// Duplicate means that the batch was a retry, and nothing was written.
	Duplicate bool
}

// Append gives a validated batch its offsets, in place, and writes it.
func (l *Log) Append(b record.Batch, options AppendOptions) (Appended, error) {
	config := l.Config()
	if err := checkSize(b, config); err != nil {
		return Appended{}, err
	}
	if err := l.prepareFolder(); err != nil {
		return Appended{}, err
	}
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	if err := l.checkLeaderEpochLocked(options.LeaderEpoch); err != nil {
		return Appended{}, err
	}
	if b.ProducerID() >= 0 {
		original, err := l.mu.producers.Check(b, producer.Write{
			IsFromClient: options.Origin == FromClient, Guard: options.Guard, TransactionV2: options.TransactionV2,
		})
		if err != nil {
			return Appended{}, err
		}
		if original != nil {
			if options.AcksAll {
				l.syncer.promiseLocked(original.LastOffset + 1)
			}
			return Appended{original.BaseOffset, original.LastOffset + 1, original.Timestamp, true}, nil
		}
	}
	b.Stamp(l.mu.end, options.LeaderEpoch)
	if _, err := l.writeLocked(b, config); err != nil {
		return Appended{}, err
	}
	if options.AcksAll {
		l.syncer.promiseLocked(l.mu.end)
	}
	appended := Appended{BaseOffset: b.BaseOffset(), EndOffset: l.mu.end, LogAppendTimeMs: noTimestamp}
	if b.IsLogAppendTime() {
		appended.LogAppendTimeMs = b.MaxTimestamp()
	}
	return appended, nil
}

func checkSize(b record.Batch, config *Config) error {
	switch {
	case b.IsControl():
		// Refusing a marker would leave its transaction open for ever.
	case int64(len(b)) > config.SegmentBytes:
		return protocol.Errorf(kerr.RecordListTooLarge, "the batch has %d bytes, but segment.bytes is %d",
			len(b), config.SegmentBytes)
	}
	return nil
}

// AppendReplicated writes a leader's batches as they are. Offsets may have gaps,
// and an incomplete last batch is ignored. If the disk fills up, some of the
// batches may have been appended. Nothing says which were sent with acks=all, so
// all are promised a sync.
func (l *Log) AppendReplicated(batches []byte) error {
	batches, err := wholeBatches(batches)
	if err != nil || len(batches) == 0 {
		return err
	}
	if err := l.prepareFolder(); err != nil {
		return err
	}
	config := l.Config()
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	first := record.Batch(batches)
	// A leader's log start can lie inside its first batch.
	straddlesStart := len(l.mu.segments.all) == 0 && first.LastOffset() >= l.mu.end
	if first.BaseOffset() < l.mu.end && !straddlesStart || first.LeaderEpoch() < l.mu.epochs.At(l.mu.end-1) {
		return protocol.Errorf(kerr.InvalidRecord,
			"a batch at offset %d of leader epoch %d cannot follow the end of %v, offset %d of epoch %d",
			first.BaseOffset(), first.LeaderEpoch(), l.tp, l.mu.end, l.mu.epochs.At(l.mu.end-1))
	}
	// An epoch that this replica led without a record is not in the leader's history.
	l.mu.epochs.TruncateFromEnd(l.mu.end)
	for len(batches) > 0 {
		written, err := l.writeLocked(batches, config)
		if err != nil {
			return err
		}
		l.syncer.promiseLocked(l.mu.end)
		batches = batches[written:]
	}
	return nil
}

// wholeBatches checks a run of batches and cuts off an incomplete last one.
func wholeBatches(data []byte) ([]byte, error) {
	end, leaderEpoch := int64(0), int32(epoch.None)
	for rest := data; len(rest) > 0; {
		b, after, err := record.Next(rest)
		if errors.Is(err, record.ErrShort) {
			return data[:len(data)-len(rest)], nil
		}
		if err == nil {
			err = b.CheckCRC()
		}
		if err != nil {
			return nil, err
		}
		if b.Magic() != 2 || b.BaseOffset() < end || b.LastOffset() < b.BaseOffset() || b.LastOffset() >= maxOffset ||
			b.LeaderEpoch() < leaderEpoch {
			return nil, protocol.Errorf(kerr.InvalidRecord, "the batch at offset %d of leader epoch %d is out of order",
				b.BaseOffset(), b.LeaderEpoch())
		}
		rest, end, leaderEpoch = after, b.LastOffset()+1, b.LeaderEpoch()
	}
	return data, nil
}

// writeLocked appends, in one call, as many of the batches as fit in one segment, and
// returns their size. Memory changes only after the file has.
func (l *Log) writeLocked(batches []byte, config *Config) (int, error) {
	if err := l.syncer.checkNoUndo(); err != nil {
		return 0, err
	}
	now := l.folder.clock.NowMs()
	first := record.Batch(batches)
	s := l.mu.segments.active()
	if s == nil || s.isFull(first, config, now) {
		var err error
		if s, err = l.rollLocked(l.nextBaseLocked(first), config); err != nil {
			return 0, l.dir.writeFailed(err)
		}
	}
	size := first.Size()
	for size < len(batches) && s.fits(batches[size:], int64(size), config) {
		size += record.Batch(batches[size:]).Size()
	}
	if err := s.log.writeAt(batches[:size], s.Size); err != nil {
		return 0, l.undoWriteLocked(s, err)
	}
	for rest := batches[:size]; len(rest) > 0; {
		b := record.Batch(rest[:record.Batch(rest).Size()])
		l.mu.segments.recent.add(span{b.BaseOffset(), b.LastOffset(), int32(s.Size), int32(len(b))})
		l.applyLocked(s, b, config)
		rest = rest[len(b):]
	}
	s.ModifiedMs = now
	// Entries that cannot be written stay in memory. The next checkpoint tries
	// again and deals with the cause.
	_ = s.writeIndexes(pageBytes, "")
	l.syncer.scheduleFlushLocked(config)
	return size, nil
}

// undoWriteLocked cuts off whatever a failed write has left, and returns the client's error.
func (l *Log) undoWriteLocked(s *segment, cause error) error {
	if !vfs.IsOutOfDescriptors(cause) {
		marker, err := s.log.beginCut(s.Size)
		if err != nil {
			return l.dir.fail(errors.Join(cause, err))
		}
		l.syncer.undo.Store(&undoneWrite{s.log, marker, cause})
		l.dir.work.toSync.add(l)
	}
	return l.dir.writeFailed(cause)
}

// applyLocked accounts for a batch that is at the end of the segment's file. Appends
// and recovery share it.
func (l *Log) applyLocked(s *segment, b record.Batch, config *Config) {
	s.note(b, config.IndexIntervalBytes)
	l.mu.end = s.End
	l.mu.manifest.bytesSince += int64(b.Size())
	l.mu.epochs.Assign(b.LeaderEpoch(), max(b.BaseOffset(), l.mu.start))
	if a, aborted := l.mu.producers.Apply(b); aborted {
		s.noteAbort(a)
	}
}

// fits reports whether a batch can go after the segment's bytes and pending more.
func (s *segment) fits(b record.Batch, pending int64, config *Config) bool {
	size := s.Size + pending
	withinSize := size == 0 || size+int64(b.Size()) <= min(config.SegmentBytes, math.MaxInt32)
	return withinSize && b.LastOffset()-s.Base <= math.MaxInt32
}

func (s *segment) isFull(next record.Batch, config *Config, now int64) bool {
	if fits := s.fits(next, 0, config); !fits || s.Size == 0 {
		return !fits
	}
	// Age goes by the records' own time, so old data that is being copied rolls
	// as it did when it was new.
	ageMs := now - s.createdMs
	if s.FirstTimestamp >= 0 {
		ageMs = max(next.MaxTimestamp(), noTimestamp) - s.FirstTimestamp
	}
	limitMs := config.SegmentMs
	if config.Compact {
		limitMs = min(limitMs, config.MaxCompactionLagMs)
	}
	return ageMs > limitMs-min(s.jitterMs, limitMs) ||
		int64(s.offsets.count()+1)*offsetEntryBytes > config.SegmentIndexBytes ||
		int64(s.times.count()+2)*timeEntryBytes > config.SegmentIndexBytes
}

// nextBaseLocked returns the base offset of a segment that starts with b. It is the
// log end wherever possible, which lets recovery tell a gap from a lost tail.
func (l *Log) nextBaseLocked(b record.Batch) int64 {
	if b.BaseOffset() < l.mu.end || b.LastOffset()-l.mu.end > math.MaxInt32 {
		return b.BaseOffset()
	}
	return l.mu.end
}

// rollLocked starts a new segment. The store's flusher then syncs the old one.
func (l *Log) rollLocked(base int64, config *Config) (*segment, error) {
	if err := l.createFolderLocked(); err != nil {
		return nil, err
	}
	if base > l.mu.end {
		// Recovery cannot tell whether records are missing before a gap.
		work := l.syncer.workLocked()
		work.names = true
		if err := l.mu.behindFence(func() error { return l.syncer.syncFiles(work) }); err != nil {
			return nil, l.dir.fail(err)
		}
	}
	log, err := l.folder.create(offsetName(base, logSuffix))
	if err != nil {
		return nil, err
	}
	if previous := l.mu.segments.active(); previous != nil {
		previous.indexMaxTimestamp()
		l.mu.manifest.isStale = true
		l.dir.work.toSync.add(l)
	}
	s := newSegment(base, log, l.folder.clock.NowMs())
	if config.SegmentJitterMs > 0 {
		s.jitterMs = rand.Int64N(max(min(config.SegmentJitterMs, config.SegmentMs), 1))
	}
	l.mu.segments.all = append(l.mu.segments.all, s)
	l.mu.end = max(l.mu.end, base)
	l.mu.segments.recent, l.mu.sync.hasNewNames = l.mu.segments.recent[:0], true
	return s, nil
}

// Prepare does the syncs that must come before an append: those before the log's first record,
// and the one that completes the undoing of a failed write. Otherwise it costs two atomic loads.
//
// A caller that appends under a lock of its own calls it first, each time. The append then syncs
// nothing, unless it skips about 2³¹ offsets, which only a follower's can.
func (l *Log) Prepare() error {
	if l.syncer.undo.Load() != nil {
		return l.Sync()
	}
	return l.prepareFolder()
}

func (l *Log) prepareFolder() error {
	if l.hasFiles.Load() || l.isPrepared.Load() {
		return nil
	}
	if err := l.Err(); err != nil {
		return err
	}
	if err := l.store.prepareFolder(l.dir, l.tp); err != nil {
		return l.dir.writeFailed(err)
	}
	l.isPrepared.Store(true)
	return nil
}

// createFolderLocked gives the partition its directory, after prepareFolder. The topic id
// is written before any record, and synced before any record counts as durable.
func (l *Log) createFolderLocked() error {
	if l.hasFiles.Load() {
		return nil
	}
	if !l.mu.ownsFolder {
		if err := l.makeFolder(); err != nil {
			return err
		}
	}
	if err := l.folder.writeFile(topicIDName, encodeTopicID(l.topicID), false); err != nil {
		undoErr := l.store.fs.RemoveAll(l.folder.join(""))
		l.mu.ownsFolder = undoErr != nil
		return errors.Join(err, undoErr)
	}
	l.syncer.createdAt, l.mu.sync.hasNewNames = l.dir.nameChanges.Add(1), true
	l.hasFiles.Store(true)
	return nil
}
