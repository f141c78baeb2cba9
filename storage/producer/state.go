// Package producer is what a partition remembers of idempotent and transactional
// producers: Kafka's ProducerStateManager, without its files.
//
// A producer numbers its records, and the partition keeps the numbers of its last five
// batches. A batch that repeats one is a retry, and gets the first one's offsets; one
// that skips a number is refused (KIP-98). The oldest transaction that is not yet decided
// sets the last stable offset.
//
// A leader calls Check before it writes a batch. Every replica calls Apply after it, and
// so does recovery, starting from a Snapshot. Any replica can therefore take over.
//
// It is not offered to other programs.
package producer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/protocol/record"
)

// WindowBatches is how many batches a producer may have in flight, and so how
// many a retry can refer to.
const WindowBatches = 5

const (
	noOffset      = -1
	noSequence    = -1
	noTimestamp   = -1
	noCoordinator = -1
)

// entry is what a partition remembers of one producer id.
type entry struct {
	ID               int64
	Epoch            int16
	Batches          uint8 // how much of Window is in use, oldest first
	isShared         bool  // with a snapshot, so it is copied before any change
	CoordinatorEpoch int32
	LastTimestamp    int64
	TransactionStart int64 // noOffset unless a transaction is open
	Window           [WindowBatches]BatchMetadata
}

// BatchMetadata is what a retry of a batch is recognized by, and answered with.
type BatchMetadata struct {
	FirstSequence, LastSequence int32
	BaseOffset, LastOffset      int64
	Timestamp                   int64
}

// lastBatch returns the newest batch of the current epoch.
func (p *entry) lastBatch() BatchMetadata {
	if p.Batches == 0 {
		return BatchMetadata{noSequence, noSequence, noOffset, noOffset, noTimestamp}
	}
	return p.Window[p.Batches-1]
}

func (p *entry) remember(b record.Batch) {
	if p.Batches == WindowBatches {
		copy(p.Window[:], p.Window[1:])
		p.Batches--
	}
	p.Window[p.Batches] = BatchMetadata{
		b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.LastOffset(), b.MaxTimestamp(),
	}
	p.Batches++
}

// transaction holds back the last stable offset: it is open, or its marker is
// not yet below the high watermark.
type transaction struct {
	ProducerID   int64
	FirstOffset  int64
	MarkerOffset int64 // noOffset while open
}

// Abort is an aborted transaction, as a .txnindex file lists it.
type Abort struct {
	ProducerID, FirstOffset, MarkerOffset int64
	// LastStable bounds a search: no transaction that is aborted later starts below it.
	LastStable int64
}

// State is a pure function of the batches applied to it, apart from
// expiry and the verifications in progress. Its owner locks it. The zero value is empty.
type State struct {
	byID map[int64]*entry
	// unstable is by first offset. Only its first entry sets the last stable
	// offset, so stable ones behind that may linger until it has sweepAt entries.
	unstable []transaction
	sweepAt  int
	// The entries of unstable before firstOpen all have a marker.
	firstOpen     int
	verifications map[int64]*verification
}

// Apply takes a batch that is in the log, so it refuses nothing. A data batch
// needs only its header. It returns the transaction that the batch aborts.
func (s *State) Apply(b record.Batch) (a Abort, aborted bool) {
	if b.ProducerID() < 0 {
		return Abort{}, false
	}
	p := s.byID[b.ProducerID()]
	if p == nil {
		p = &entry{
			ID: b.ProducerID(), Epoch: b.ProducerEpoch(), CoordinatorEpoch: noCoordinator, TransactionStart: noOffset,
		}
		s.add(p)
	}
	p = s.own(p)
	if p.Epoch != b.ProducerEpoch() {
		p.Epoch, p.Batches, p.Window = b.ProducerEpoch(), 0, [WindowBatches]BatchMetadata{}
	}
	p.LastTimestamp = b.MaxTimestamp()
	if b.IsTransactional() {
		s.endVerification(b)
	}
	if b.IsControl() {
		return s.applyMarker(p, b)
	}
	p.remember(b)
	if b.IsTransactional() && p.TransactionStart == noOffset {
		p.TransactionStart = b.BaseOffset()
		s.unstable = append(s.unstable, transaction{p.ID, b.BaseOffset(), noOffset})
	}
	return Abort{}, false
}

func (s *State) add(p *entry) {
	if s.byID == nil {
		s.byID = map[int64]*entry{}
	}
	s.byID[p.ID] = p
}

// own returns the producer in a form that may be changed.
func (s *State) own(p *entry) *entry {
	if p.isShared {
		p = new(*p)
		p.isShared = false
		s.add(p)
	}
	return p
}

func (s *State) applyMarker(p *entry, b record.Batch) (a Abort, aborted bool) {
	marker, err := b.Marker()
	if err != nil {
		// Compaction has emptied it, or it is no transaction marker.
		return Abort{}, false
	}
	p.CoordinatorEpoch = marker.CoordinatorEpoch
	if p.TransactionStart == noOffset {
		return Abort{}, false
	}
	a = Abort{p.ID, p.TransactionStart, b.BaseOffset(), b.BaseOffset() + 1}
	p.TransactionStart = noOffset
	i, found := slices.BinarySearchFunc(s.unstable, a.FirstOffset, func(t transaction, first int64) int {
		return cmp.Compare(t.FirstOffset, first)
	})
	if found {
		s.unstable[i].MarkerOffset = a.MarkerOffset
	}
	for s.firstOpen < len(s.unstable) && s.unstable[s.firstOpen].MarkerOffset != noOffset {
		s.firstOpen++
	}
	if s.firstOpen < len(s.unstable) {
		a.LastStable = min(a.LastStable, s.unstable[s.firstOpen].FirstOffset)
	}
	return a, !marker.Commit
}

// OnHighWatermark forgets the transactions whose markers are below offset.
func (s *State) OnHighWatermark(offset int64) {
	isStable := func(t transaction) bool { return t.MarkerOffset != noOffset && t.MarkerOffset < offset }
	for len(s.unstable) > 0 && isStable(s.unstable[0]) {
		s.unstable, s.firstOpen = s.unstable[1:], max(s.firstOpen-1, 0)
	}
	if len(s.unstable) > s.sweepAt {
		s.unstable = slices.DeleteFunc(s.unstable, isStable)
		s.firstOpen, s.sweepAt = 0, 2*len(s.unstable)
	}
}

// FirstUnstableOffset returns where the oldest transaction begins that holds back the
// last stable offset.
func (s *State) FirstUnstableOffset() (offset int64, ok bool) {
	if len(s.unstable) == 0 {
		return 0, false
	}
	return s.unstable[0].FirstOffset, true
}

// TakeTransactions replaces the transactions by those of another state, and adds the
// producers that they need.
func (s *State) TakeTransactions(from State) {
	for _, t := range from.unstable {
		if s.byID[t.ProducerID] == nil {
			s.add(from.byID[t.ProducerID])
		}
	}
	s.setTransactions(from.unstable)
}

// HandOver returns the state for another owner. What stays behind only tells the first unstable offset.
func (s *State) HandOver() State {
	whole := *s
	*s = State{unstable: slices.Clone(whole.unstable)}
	return whole
}

// ForgetTransactions takes them all for decided.
func (s *State) ForgetTransactions() { s.setTransactions(nil) }

// setTransactions replaces the transactions, open or not.
func (s *State) setTransactions(unstable []transaction) {
	for _, p := range s.byID {
		if p.TransactionStart != noOffset {
			s.own(p).TransactionStart = noOffset
		}
	}
	for _, t := range unstable {
		if p := s.byID[t.ProducerID]; p != nil && t.MarkerOffset == noOffset {
			s.own(p).TransactionStart = t.FirstOffset
		}
	}
	s.unstable, s.firstOpen = unstable, 0
}

// Expire forgets the producers not heard from since beforeMs, except in mid-transaction.
func (s *State) Expire(beforeMs int64) {
	maps.DeleteFunc(s.byID, func(_ int64, p *entry) bool {
		return p.TransactionStart == noOffset && p.LastTimestamp <= beforeMs
	})
	maps.DeleteFunc(s.verifications, func(_ int64, v *verification) bool { return v.startedMs <= beforeMs })
}
