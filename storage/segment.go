package storage

import (
	"encoding/binary"
	"math"

	"github.com/klamm-io/klamm/protocol/record"
)

const (
	noOffset    = -1
	noTimestamp = -1
	// maxOffset leaves room to add to any valid offset without overflow.
	maxOffset = math.MaxInt64 / 2
)

// segment is one .log file with its indexes. Log.mu guards it; a copy of the
// struct is a view that stays valid until segmentList.generation changes.
type segment struct {
	segmentSummary
	log                    *file
	offsets, times, aborts index

	createdMs int64
	jitterMs  int64
	verified  verifiedBytes
}

// segmentSummary is what a scan of the segment would tell. The manifest stores
// it as it is laid out here.
type segmentSummary struct {
	Base int64
	// End follows the last batch. After compaction it can be below the next Base.
	End  int64
	Size int64

	FirstTimestamp     int64 // the first batch's greatest
	MaxTimestamp       int64
	MaxTimestampOffset int64 // last offset of the first batch that has it
	ModifiedMs         int64

	UnindexedBytes   int64
	IndexedTimestamp int64
	Gaps             gapKind
}

func newSegment(base int64, log *file, nowMs int64) *segment {
	s := &segment{log: log, createdMs: nowMs}
	s.Base, s.ModifiedMs = base, s.createdMs
	s.empty()
	return s
}

// empty forgets every batch.
func (s *segment) empty() {
	s.segmentSummary = segmentSummary{
		Base: s.Base, End: s.Base, ModifiedMs: s.ModifiedMs,
		FirstTimestamp: noTimestamp, MaxTimestamp: noTimestamp, IndexedTimestamp: noTimestamp,
	}
	s.offsets, s.times = index{width: offsetEntryBytes}, index{width: timeEntryBytes}
	s.aborts = index{width: abortEntryBytes}
}

var indexSuffixes = [...]string{offsetIndexSuffix, timeIndexSuffix, abortIndexSuffix}

// indexes is in the order of indexSuffixes.
func (s *segment) indexes() [3]*index { return [...]*index{&s.offsets, &s.times, &s.aborts} }

func indexNames(base int64) []string {
	return []string{
		offsetName(base, offsetIndexSuffix), offsetName(base, timeIndexSuffix), offsetName(base, abortIndexSuffix),
	}
}

// note accounts for a batch that now follows the others in the file. The indexes are sparse,
// and their entries are Kafka's, with offsets relative to the base. Sizes are in bytes:
//
//	.index      | last offset of a batch 4 | its position 4 |
//	.timeindex  | greatest timestamp so far 8 | last offset of its batch 4 |
func (s *segment) note(header record.Batch, indexIntervalBytes int64) {
	position, followsGap := s.Size, header.BaseOffset() != s.End
	isIndexed := followsGap || s.UnindexedBytes > indexIntervalBytes
	if isIndexed {
		s.UnindexedBytes = 0
	}
	s.extend(header)
	if isIndexed {
		s.offsets.tail = binary.BigEndian.AppendUint32(s.offsets.tail, uint32(header.LastOffset()-s.Base))
		s.offsets.tail = binary.BigEndian.AppendUint32(s.offsets.tail, uint32(position))
		s.indexMaxTimestamp()
	}
	if followsGap && s.Gaps == noGaps {
		s.Gaps = indexedGaps
	}
	s.verified.add(&s.verified.written, verifiedRun{position, s.Size, nowMs()})
}

// extend is the part of note that leaves the indexes alone.
func (s *segment) extend(header record.Batch) {
	if s.Size == 0 {
		s.FirstTimestamp = header.MaxTimestamp()
	}
	if header.MaxTimestamp() > s.MaxTimestamp {
		s.MaxTimestamp, s.MaxTimestampOffset = header.MaxTimestamp(), header.LastOffset()
	}
	s.UnindexedBytes += int64(header.Size())
	s.Size += int64(header.Size())
	s.End = header.LastOffset() + 1
}

func (s *segment) indexMaxTimestamp() {
	if s.MaxTimestamp > s.IndexedTimestamp {
		s.times.tail = binary.BigEndian.AppendUint64(s.times.tail, uint64(s.MaxTimestamp))
		s.times.tail = binary.BigEndian.AppendUint32(s.times.tail, uint32(s.MaxTimestampOffset-s.Base))
		s.IndexedTimestamp = s.MaxTimestamp
	}
}

func (s *segment) offsetEntry(entry []byte) (lastOffset, position int64) {
	return s.Base + int64(binary.BigEndian.Uint32(entry)), int64(binary.BigEndian.Uint32(entry[4:]))
}

func (s *segment) timeEntry(entry []byte) (timestamp, lastOffset int64) {
	return int64(binary.BigEndian.Uint64(entry)), s.Base + int64(binary.BigEndian.Uint32(entry[8:]))
}

// writeIndexes writes the indexes that have at least minBytes waiting. With 0
// it also creates the offset and time index of a segment that has no entries.
// The names of new files end in extraSuffix.
func (s *segment) writeIndexes(minBytes int, extraSuffix string) error {
	for i, x := range s.indexes() {
		hasWork := len(x.tail) > 0 || x.file == nil && x != &s.aborts
		if hasWork && len(x.tail) >= minBytes {
			if err := x.write(s.log.folder, offsetName(s.Base, indexSuffixes[i]+extraSuffix)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *segment) invalidateIndexes() {
	for _, x := range s.indexes() {
		if x.file != nil {
			x.file.invalidate()
		}
	}
}

// lastTimestamp is the time from which the segment's age counts.
func (s *segment) lastTimestamp() int64 {
	if s.MaxTimestamp >= 0 {
		return s.MaxTimestamp
	}
	return s.ModifiedMs
}

// scan walks the batches from a position, holding them to what is known of the segment.
func (s *segment) scan(position int64, verify bool) *scanner {
	scan := newScanner(s.log, position, s.Size, s.Base, verify)
	scan.endOffset, scan.gapless = s.End, s.Gaps == noGaps
	if s.Gaps == indexedGaps {
		scan.gaps = &gapCursor{segment: s}
	}
	return scan
}

// span is where one batch lies. The span past a segment's last batch has size 0.
type span struct {
	base, last     int64
	position, size int32
}

func (p span) start() int64 { return int64(p.position) }
func (p span) end() int64   { return int64(p.position) + int64(p.size) }

func (s *segment) endSpan() span { return span{base: s.End, last: s.End, position: int32(s.Size)} }

// find returns the first batch that reaches offset or extends past maxPosition.
func (s *segment) find(offset, maxPosition int64) (span, error) {
	if s.Size == 0 || offset >= s.End && maxPosition >= s.Size {
		return s.endSpan(), nil
	}
	var entry [offsetEntryBytes]byte
	_, err := s.offsets.search(func(entry []byte) bool {
		last, position := s.offsetEntry(entry)
		return last > offset || position > maxPosition
	}, entry[:])
	if err != nil {
		return span{}, err
	}
	indexed, position := s.offsetEntry(entry[:])
	scan := s.scan(position, false)
	defer scan.close()
	for scan.next() {
		if position > 0 && scan.position == position && scan.header.LastOffset() != indexed {
			return span{}, scan.damage("a batch that ended at offset %d now claims %d",
				indexed, scan.header.LastOffset())
		}
		if scan.header.LastOffset() >= offset || scan.position+scan.size > maxPosition {
			return span{scan.header.BaseOffset(), scan.header.LastOffset(), int32(scan.position), int32(scan.size)}, nil
		}
	}
	if scan.err != nil {
		return span{}, scan.err
	}
	return span{}, scan.damage("the batches end before offset %d", s.End)
}

// prefix returns the segment as it was when it held size bytes. It reads only
// the batches since the last index entry that remains.
func (s *segment) prefix(size int64) (segment, error) {
	kept := *s
	var offsetEntry [offsetEntryBytes]byte
	offsetCount, err := s.offsets.search(func(entry []byte) bool {
		_, position := s.offsetEntry(entry)
		return position >= size
	}, offsetEntry[:])
	if err != nil {
		return kept, err
	}
	indexedOffset, position := s.offsetEntry(offsetEntry[:])
	var timeEntry [timeEntryBytes]byte
	timeCount, err := s.times.search(func(entry []byte) bool {
		_, last := s.timeEntry(entry)
		return offsetCount == 0 || last > indexedOffset
	}, timeEntry[:])
	if err != nil {
		return kept, err
	}
	kept.End, kept.Size, kept.UnindexedBytes, kept.MaxTimestamp = s.Base, position, 0, noTimestamp
	if timeCount > 0 {
		kept.MaxTimestamp, kept.MaxTimestampOffset = s.timeEntry(timeEntry[:])
	}
	kept.IndexedTimestamp = kept.MaxTimestamp

	scan := s.scan(position, false)
	defer scan.close()
	for scan.limit = size; scan.next(); {
		kept.extend(scan.header)
	}
	if scan.err != nil {
		return kept, scan.err
	}
	abortCount, err := s.abortsBefore(kept.End)
	if err != nil {
		return kept, err
	}
	for i, count := range [...]int{offsetCount, timeCount, abortCount} {
		if err := kept.indexes()[i].keep(count); err != nil {
			return kept, err
		}
	}
	kept.verified = verifiedBytes{}
	return kept, nil
}
