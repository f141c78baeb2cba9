package storage

import (
	"math"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/epoch"
	"github.com/klamm-io/klamm/storage/sealed"
)

// manifest describes the synced part of a log, so that opening it needs no
// scan, and so that a missing or shortened file is noticed.
type manifest struct {
	manifestHeader
	epochs   epoch.History
	segments []manifestSegment
}

type manifestHeader struct {
	TopicID    protocol.UUID
	Start, End int64
	Cleaning   cleaningState
}

// cleaningState is how far compaction has come, and what it has left for later.
type cleaningState struct {
	// Below CleanedOffset, each key has one record at most.
	CleanedOffset int64
	// NextHorizonMs is when the next tombstone or marker may be removed.
	NextHorizonMs int64
	// HeldOffset is the lowest one that only the removal limit has kept.
	HeldOffset int64
	// Swaps numbers the compacted segments that have been committed.
	Swaps int64
}

var neverCleaned = cleaningState{NextHorizonMs: math.MaxInt64, HeldOffset: math.MaxInt64}

type manifestSegment struct {
	Summary segmentSummary
	Indexes [len(indexSuffixes)]struct {
		Bytes    int64
		Checksum uint32
	}
}

// describe needs the segment's indexes to have been written.
func (s *segment) describe() manifestSegment {
	m := manifestSegment{Summary: s.segmentSummary}
	for i, x := range s.indexes() {
		m.Indexes[i].Bytes, m.Indexes[i].Checksum = x.stored, x.checksum
	}
	return m
}

func (m *manifestSegment) open(dir *folder) *segment {
	s := newSegment(m.Summary.Base, dir.file(offsetName(m.Summary.Base, logSuffix)), dir.clock.NowMs())
	s.segmentSummary = m.Summary
	for i, x := range s.indexes() {
		x.stored, x.checksum = m.Indexes[i].Bytes, m.Indexes[i].Checksum
		if x.stored > 0 || x != &s.aborts {
			x.file = dir.file(offsetName(s.Base, indexSuffixes[i]))
		}
	}
	return s
}

// encode returns the content of klamm.manifest, which is sealed. Sizes are in bytes:
//
//	body      | topic id 16 | start 8 | end 8 | cleaning | count 4 | epochs | count 4 | segments |
//	cleaning  | cleaned offset 8 | next horizon 8 | held offset 8 | swaps 8 |
//	epoch     | leader epoch 4 | start offset 8 |
//	segment   | base 8 | end 8 | size 8 | first timestamp 8 | max timestamp 8 | its offset 8 |
//	          | modified 8 | unindexed bytes 8 | indexed timestamp 8 | gaps 1 | three indexes |
//	index     | bytes 8 | CRC-32C 4 |      (offset, time and abort index)
func (m *manifest) encode() []byte {
	return sealed.Encode(m.manifestHeader, int32(len(m.epochs)), m.epochs, int32(len(m.segments)), m.segments)
}

func parseManifest(data []byte) (*manifest, error) {
	u, m := sealed.Decode(data), new(manifest)
	u.Read(&m.manifestHeader)
	u.Require(0 <= m.Start && m.Start <= m.End && m.End <= maxOffset+1)
	m.epochs = sealed.ReadList[epoch.Entry](u)
	m.segments = sealed.ReadList[manifestSegment](u)
	var end int64
	for _, s := range m.segments {
		summary := s.Summary
		u.Require(end <= summary.Base && summary.Base <= summary.End && summary.End <= m.End)
		u.Require(0 <= summary.Size && summary.Size <= math.MaxInt32)
		for i, width := range [...]int64{offsetEntryBytes, timeEntryBytes, abortEntryBytes} {
			u.Require(0 <= s.Indexes[i].Bytes && s.Indexes[i].Bytes <= summary.Size && s.Indexes[i].Bytes%width == 0)
		}
		end = summary.End
	}
	return m, u.Finish()
}
