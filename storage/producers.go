package storage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/protocol/record"
)

// windowBatches is how many batches a producer may have in flight, and so how
// many a retry can refer to.
const windowBatches = 5

const (
	noOffset   = -1
	noSequence = -1
)

// producer is what a partition remembers of one producer id.
type producer struct {
	ID               int64
	Epoch            int16
	Batches          uint8 // how much of Window is in use, oldest first
	isShared         bool  // with a snapshot, so it is copied before any change
	CoordinatorEpoch int32
	LastTimestamp    int64
	TransactionStart int64 // noOffset unless a transaction is open
	Window           [windowBatches]sentBatch
}

type sentBatch struct {
	FirstSequence, LastSequence int32
	BaseOffset, LastOffset      int64
	Timestamp                   int64
}

// lastBatch returns the newest batch of the current epoch.
func (p *producer) lastBatch() sentBatch {
	if p.Batches == 0 {
		return sentBatch{noSequence, noSequence, noOffset, noOffset, noTimestamp}
	}
	return p.Window[p.Batches-1]
}

func (p *producer) remember(b record.Batch) {
	if p.Batches == windowBatches {
		copy(p.Window[:], p.Window[1:])
		p.Batches--
	}
	p.Window[p.Batches] = sentBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.LastOffset(), b.MaxTimestamp()}
	p.Batches++
}

// transaction holds back the last stable offset: it is open, or its marker is
// not yet below the high watermark.
type transaction struct {
	ProducerID   int64
	FirstOffset  int64
	MarkerOffset int64 // noOffset while open
}

// producerState is a pure function of the batches applied to it, apart from
// expiry and the verifications in progress.
type producerState struct {
	byID map[int64]*producer
	// unstable is by first offset. Only its first entry sets the last stable
	// offset, so settled ones behind that may linger until it has sweepAt entries.
	unstable []transaction
	sweepAt  int
	// The entries of unstable before firstOpen all have a marker.
	firstOpen     int
	verifications map[int64]*verification
}

// apply takes a batch that is in the log, so it refuses nothing. A data batch
// needs only its header. It returns the transaction that the batch aborts.
func (s *producerState) apply(b record.Batch) (a abort, aborted bool) {
	if b.ProducerID() < 0 {
		return abort{}, false
	}
	p := s.byID[b.ProducerID()]
	if p == nil {
		p = &producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch(), CoordinatorEpoch: noEpoch, TransactionStart: noOffset}
		s.add(p)
	}
	p = s.own(p)
	if p.Epoch != b.ProducerEpoch() {
		p.Epoch, p.Batches, p.Window = b.ProducerEpoch(), 0, [windowBatches]sentBatch{}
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
	return abort{}, false
}

func (s *producerState) add(p *producer) {
	if s.byID == nil {
		s.byID = map[int64]*producer{}
	}
	s.byID[p.ID] = p
}

// own returns the producer in a form that may be changed.
func (s *producerState) own(p *producer) *producer {
	if p.isShared {
		p = new(*p)
		p.isShared = false
		s.add(p)
	}
	return p
}

func (s *producerState) applyMarker(p *producer, b record.Batch) (a abort, aborted bool) {
	marker, err := b.Marker()
	if err != nil {
		// Compaction has emptied it, or it is no transaction marker.
		return abort{}, false
	}
	p.CoordinatorEpoch = marker.CoordinatorEpoch
	if p.TransactionStart == noOffset {
		return abort{}, false
	}
	a = abort{AbortedTransaction{p.ID, p.TransactionStart}, b.BaseOffset(), b.BaseOffset() + 1}
	p.TransactionStart = noOffset
	i, found := slices.BinarySearchFunc(s.unstable, a.FirstOffset, func(t transaction, first int64) int {
		return cmp.Compare(t.FirstOffset, first)
	})
	if found {
		s.unstable[i].MarkerOffset = a.markerOffset
	}
	for s.firstOpen < len(s.unstable) && s.unstable[s.firstOpen].MarkerOffset != noOffset {
		s.firstOpen++
	}
	if s.firstOpen < len(s.unstable) {
		a.lastStable = min(a.lastStable, s.unstable[s.firstOpen].FirstOffset)
	}
	return a, !marker.Commit
}

// settle forgets the transactions whose markers are below offset.
func (s *producerState) settle(offset int64) {
	isSettled := func(t transaction) bool { return t.MarkerOffset != noOffset && t.MarkerOffset < offset }
	for len(s.unstable) > 0 && isSettled(s.unstable[0]) {
		s.unstable, s.firstOpen = s.unstable[1:], max(s.firstOpen-1, 0)
	}
	if len(s.unstable) > s.sweepAt {
		s.unstable = slices.DeleteFunc(s.unstable, isSettled)
		s.firstOpen, s.sweepAt = 0, 2*len(s.unstable)
	}
}

// setTransactions replaces the transactions, open or not.
func (s *producerState) setTransactions(unstable []transaction) {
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

// expire forgets the producers not heard from since beforeMs, except in mid-transaction.
func (s *producerState) expire(beforeMs int64) {
	maps.DeleteFunc(s.byID, func(_ int64, p *producer) bool {
		return p.TransactionStart == noOffset && p.LastTimestamp <= beforeMs
	})
	maps.DeleteFunc(s.verifications, func(_ int64, v *verification) bool { return v.startedMs <= beforeMs })
}

// ProducerInfo describes an active producer. Absent values are -1.
type ProducerInfo struct {
	ProducerID       int64
	Epoch            int16
	LastSequence     int32
	LastTimestamp    int64
	CoordinatorEpoch int32
	// TransactionStart is the first offset of the open transaction.
	TransactionStart int64
}

// Producers lists the active producers by id.
func (l *Log) Producers() []ProducerInfo {
	l.mu.Lock()
	infos := slices.Grow([]ProducerInfo(nil), len(l.producers.byID))
	for _, p := range l.producers.byID {
		infos = append(infos, ProducerInfo{p.ID, p.Epoch, p.lastBatch().LastSequence, p.LastTimestamp, p.CoordinatorEpoch, p.TransactionStart})
	}
	l.mu.Unlock()
	slices.SortFunc(infos, func(a, b ProducerInfo) int { return cmp.Compare(a.ProducerID, b.ProducerID) })
	return infos
}
