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

// producer is what a partition remembers of one producer id. A .producers file
// stores it as it is laid out here.
type producer struct {
	ID               int64
	Epoch            int16
	Batches          uint8 // how much of Window is in use, oldest first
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
	byID     map[int64]*producer
	unstable []transaction // by first offset
	// ended counts the entries of unstable that have a marker.
	ended         int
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
	for i := range s.unstable {
		switch t := &s.unstable[i]; {
		case t.MarkerOffset != noOffset:
		case t.ProducerID == p.ID:
			t.MarkerOffset = a.markerOffset
			s.ended++
		default:
			a.lastStable = min(a.lastStable, t.FirstOffset)
		}
	}
	return a, !marker.Commit
}

// settle forgets the transactions whose markers are below offset.
func (s *producerState) settle(offset int64) {
	if s.ended == 0 {
		return
	}
	before := len(s.unstable)
	s.unstable = slices.DeleteFunc(s.unstable, func(t transaction) bool {
		return t.MarkerOffset != noOffset && t.MarkerOffset < offset
	})
	s.ended -= before - len(s.unstable)
}

// forgetTransactions drops every transaction, open or not.
func (s *producerState) forgetTransactions() {
	for _, p := range s.byID {
		p.TransactionStart = noOffset
	}
	s.unstable, s.ended = nil, 0
}

// expire forgets the producers not heard from since beforeMs, except in mid-transaction.
func (s *producerState) expire(beforeMs int64) {
	maps.DeleteFunc(s.byID, func(_ int64, p *producer) bool {
		return p.TransactionStart == noOffset && p.LastTimestamp <= beforeMs
	})
	maps.DeleteFunc(s.verifications, func(_ int64, v *verification) bool { return v.startedMs <= beforeMs })
}

func (s *producerState) sorted() []producer {
	all := make([]producer, 0, len(s.byID))
	for _, p := range s.byID {
		all = append(all, *p)
	}
	slices.SortFunc(all, func(a, b producer) int { return cmp.Compare(a.ID, b.ID) })
	return all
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
	defer l.mu.Unlock()
	var infos []ProducerInfo
	for _, p := range l.producers.sorted() {
		infos = append(infos, ProducerInfo{p.ID, p.Epoch, p.lastBatch().LastSequence, p.LastTimestamp, p.CoordinatorEpoch, p.TransactionStart})
	}
	return infos
}
