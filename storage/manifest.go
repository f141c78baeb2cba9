package storage

import (
	"math"
	"slices"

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

// describe needs l.mu.
func (l *Log) describe() *manifest {
	m := &manifest{
		manifestHeader: manifestHeader{l.topicID, l.start, l.end, l.cleaning},
		epochs:         slices.Clone(l.epochs.Below(l.end)),
	}
	for _, s := range l.segments {
		m.segments = append(m.segments, s.describe())
	}
	return m
}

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
