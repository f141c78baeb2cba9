package storage

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/epoch"
)

const (
	// headerChunkBytes covers the gap between two index entries in one read.
	headerChunkBytes = 8 << 10
	scanChunkBytes   = 256 << 10

	checksumPosition = 17
	checkedFrom      = 21
)

var scanBuffers = sync.Pool{New: func() any { return new([scanChunkBytes]byte) }}

// scanner walks the batches of a segment file. It reports as Damage anything
// that this package could not have written, and allocates only for a batch
// whose checksum holds.
type scanner struct {
	file  *file
	limit int64
	// verify makes next check each batch's checksum and not only its header.
	verify bool

	position int64 // of the current batch
	size     int64
	header   record.Batch
	// minOffset is the least base offset that the next batch may have.
	minOffset int64
	endOffset int64
	// gapless requires each batch to start exactly at minOffset, once that is known.
	gapless, started bool
	// gaps and epochs, if set, vouch for the two fields that a batch's checksum leaves out.
	gaps   *gapCursor
	epochs epoch.History
	err    error

	headerBytes [record.HeaderSize]byte
	pooled      *[scanChunkBytes]byte
	window      []byte
	windowAt    int64
	large       []byte
}

// newScanner scans the bytes in [position, limit). The caller closes it.
func newScanner(f *file, position, limit, minOffset int64, verify bool) *scanner {
	return &scanner{
		file: f, position: position, limit: limit, minOffset: minOffset, verify: verify,
		endOffset: maxOffset, started: position == 0,
		pooled: scanBuffers.Get().(*[scanChunkBytes]byte),
	}
}

func (s *scanner) close() { scanBuffers.Put(s.pooled) }

// next moves to the following batch. It returns false at the limit, or with
// err set and position at the batch that is at fault.
func (s *scanner) next() bool {
	s.position += s.size
	s.size = 0
	if s.err != nil || s.position >= s.limit {
		return false
	}
	if s.err = s.readHeader(); s.err == nil && s.verify {
		s.err = s.checkBatch()
	}
	return s.err == nil
}

func (s *scanner) skipToLimit() error {
	for {
		if !s.next() {
			return s.err
		}
	}
}

func (s *scanner) damage(format string, args ...any) error {
	return s.file.damage(s.position, fmt.Sprintf(format, args...))
}

func (s *scanner) readHeader() error {
	left := s.limit - s.position
	if left < record.HeaderSize {
		return s.damage("the last %d bytes are too few for a batch", left)
	}
	data, err := s.read(s.position, record.HeaderSize)
	if err != nil {
		return err
	}
	s.headerBytes = [record.HeaderSize]byte(data)
	header := record.Batch(s.headerBytes[:])
	size := int64(header.Size())
	switch {
	case header.Magic() != 2:
		return s.damage("no batch starts here")
	case size < record.HeaderSize || size > left:
		return s.damage("a batch claims %d bytes where %d are left", size, left)
	case header.BaseOffset() < s.minOffset || header.LastOffset() < header.BaseOffset() ||
		header.LastOffset() >= s.endOffset,
		s.gapless && s.started && header.BaseOffset() != s.minOffset:
		return s.damage("a batch claims offsets %d to %d, which cannot be here", header.BaseOffset(),
			header.LastOffset())
	}
	if err := s.checkPlace(header); err != nil {
		return err
	}
	s.started = true
	s.header, s.size, s.minOffset = header, size, header.LastOffset()+1
	return nil
}

func (s *scanner) checkPlace(header record.Batch) error {
	if !s.epochs.Allows(header.LastOffset(), header.LeaderEpoch()) {
		return s.damage("the batch at offset %d claims leader epoch %d, but was written in %d",
			header.BaseOffset(), header.LeaderEpoch(), s.epochs.At(header.LastOffset()))
	}
	if s.gaps == nil {
		return nil
	}
	allowed, err := s.gaps.allows(s.position, header.LastOffset(), s.started && header.BaseOffset() != s.minOffset)
	if err == nil && !allowed {
		return s.damage("a batch claims offset %d, which its index contradicts", header.BaseOffset())
	}
	return err
}

// isOneBatch reports whether the bytes between two positions match the checksum
// in them, whatever their other fields say. It moves the scanner.
func (s *scanner) isOneBatch(from, to int64) (bool, error) {
	if to-from < record.HeaderSize {
		return false, nil
	}
	data, err := s.read(from, record.HeaderSize)
	if err != nil {
		return false, err
	}
	s.headerBytes = [record.HeaderSize]byte(data)
	s.position, s.size, s.header = from, to-from, s.headerBytes[:]
	if err = s.checkBatch(); isDamage(err) {
		return false, nil
	}
	return err == nil, err
}

// undecodable is for a batch whose checksum holds. Its bytes are those that were
// accepted, so a failure to decode them is this process's, and is no damage.
func (s *scanner) undecodable(cause error) error {
	return storageError("cannot decode the batch at offset %d in %s: %v", s.header.BaseOffset(), s.file.path(), cause)
}

func (s *scanner) checkBatch() error {
	var checksum uint32
	for at, end := s.position+checkedFrom, s.position+s.size; at < end; {
		size := min(end-at, scanChunkBytes)
		if buffered := s.windowAt + int64(len(s.window)) - at; buffered > 0 && s.size > scanChunkBytes {
			size = min(size, buffered) // a large batch is never needed in one piece here
		}
		data, err := s.read(at, size)
		if err != nil {
			return err
		}
		checksum = crc32.Update(checksum, castagnoli, data)
		at += int64(len(data))
	}
	if checksum != binary.BigEndian.Uint32(s.header[checksumPosition:]) {
		return s.damage("the batch at offset %d fails its checksum", s.header.BaseOffset())
	}
	return nil
}

// batch returns the whole current batch, checked, valid until the next call.
func (s *scanner) batch() (record.Batch, error) {
	if !s.verify {
		if err := s.checkBatch(); err != nil {
			return nil, err
		}
	}
	if s.size <= scanChunkBytes {
		return s.read(s.position, s.size)
	}
	if int64(cap(s.large)) < s.size {
		s.large = make([]byte, s.size)
	}
	return s.large[:s.size], s.file.readAt(s.large[:s.size], s.position)
}

// entry returns what the log's state needs of the current batch: the header,
// or all of a control batch.
func (s *scanner) entry() (record.Batch, error) {
	if s.header.IsControl() {
		return s.batch()
	}
	return s.header, nil
}

// read returns size bytes, at most scanChunkBytes, reading ahead.
func (s *scanner) read(at, size int64) ([]byte, error) {
	if at < s.windowAt || at+size > s.windowAt+int64(len(s.window)) {
		ahead := int64(headerChunkBytes)
		if s.verify {
			ahead = scanChunkBytes
		}
		s.window, s.windowAt = s.pooled[:min(max(size, ahead), s.limit-at)], at
		if err := s.file.readAt(s.window, at); err != nil {
			s.window = nil
			return nil, err
		}
	}
	return s.window[at-s.windowAt:][:size], nil
}
