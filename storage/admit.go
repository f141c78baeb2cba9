package storage

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

// verification is a coordinator check in progress.
type verification struct {
	guard     protocol.VerificationGuard
	startedMs int64
	epoch     int16
	// lowestSequence keeps a later batch from overtaking one still being verified,
	// while the producer has no sequence here to go by.
	lowestSequence int32
	v2             bool
}

// maxProducers bounds the producer ids that clients can make one partition remember.
const maxProducers = 1_000_000

var errTooManyProducers = protocol.Errorf(kerr.PolicyViolation,
	"the partition has its limit of %d producer ids; reuse producers, or lower producer.id.expiration.ms", maxProducers)

// TransactionGuard prepares a transactional write. If ongoing, the partition is
// already in the producer's transaction. Otherwise the caller confirms that at
// the coordinator and passes the guard to Append.
func (l *Log) TransactionGuard(producerID int64, epoch int16, firstSequence int32, v2 bool) (g protocol.VerificationGuard, ongoing bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.Err(); err != nil {
		return g, false, err
	}
	s := &l.producers
	p := s.byID[producerID]
	if err := p.checkEpoch(epoch); err != nil {
		return g, false, err
	}
	if p.inTransaction(epoch) {
		return g, true, nil
	}
	v := s.verifications[producerID]
	switch {
	case v == nil && len(s.verifications) >= maxProducers:
		return g, false, errTooManyProducers
	case v == nil:
		if s.verifications == nil {
			s.verifications = map[int64]*verification{}
		}
		v = &verification{
			guard: protocol.NewVerificationGuard(), startedMs: l.folder.clock.NowMs(),
			epoch: epoch, lowestSequence: firstSequence, v2: v2,
		}
		s.verifications[producerID] = v
	case epoch > v.epoch:
		v.epoch, v.lowestSequence, v.v2 = epoch, firstSequence, v2
	case epoch == v.epoch:
		v.lowestSequence = min(v.lowestSequence, firstSequence)
	}
	return v.guard, false, nil
}

// endVerification voids the producer's guard, unless the batch is a marker no
// newer than the epoch being verified: under protocol v2 such a marker ends an
// earlier transaction.
func (s *producerState) endVerification(b record.Batch) {
	v := s.verifications[b.ProducerID()]
	if v != nil && (!v.v2 || !b.IsControl() || v.epoch < b.ProducerEpoch()) {
		delete(s.verifications, b.ProducerID())
	}
}

// admit decides whether a leader may append a batch that has a producer id.
// For a retry it returns the original.
func (s *producerState) admit(b record.Batch, options AppendOptions) (original *sentBatch, err error) {
	p, v := s.byID[b.ProducerID()], s.verifications[b.ProducerID()]
	if err := p.checkEpoch(b.ProducerEpoch()); err != nil {
		return nil, err
	}
	if b.IsControl() {
		return nil, p.checkMarker(b, options.TransactionV2)
	}
	fromClient := options.Origin == FromClient
	if p == nil && fromClient && len(s.byID) >= maxProducers {
		return nil, errTooManyProducers
	}
	if original := p.original(b); original != nil && fromClient {
		return original, nil
	}
	needsGuard := b.IsTransactional() && !p.inTransaction(b.ProducerEpoch())
	if needsGuard && (v == nil || options.Guard != v.guard) {
		return nil, protocol.Errorf(kerr.InvalidTxnState, "producer %d has no open transaction that includes this partition", b.ProducerID())
	}
	if fromClient {
		if err := p.checkSequence(b, v); err != nil {
			return nil, err
		}
	}
	if p != nil && p.TransactionStart != noOffset && !b.IsTransactional() {
		return nil, protocol.Errorf(kerr.InvalidTxnState, "producer %d has an open transaction, but the batch is not transactional", p.ID)
	}
	return nil, nil
}

// The methods below accept a nil producer, which is one that is not known.

func (p *producer) inTransaction(epoch int16) bool {
	return p != nil && p.Epoch == epoch && p.TransactionStart != noOffset
}

func (p *producer) checkEpoch(epoch int16) error {
	if p != nil && epoch < p.Epoch {
		return protocol.Errorf(kerr.InvalidProducerEpoch, "producer %d used epoch %d, but epoch %d has replaced it", p.ID, epoch, p.Epoch)
	}
	return nil
}

func (p *producer) original(b record.Batch) *sentBatch {
	if p == nil || p.Epoch != b.ProducerEpoch() {
		return nil
	}
	for i := range p.Batches {
		if sent := &p.Window[i]; sent.FirstSequence == b.BaseSequence() && sent.LastSequence == b.LastSequence() {
			return sent
		}
	}
	return nil
}

func (p *producer) checkSequence(b record.Batch, v *verification) error {
	sequence := b.BaseSequence()
	expected := sequence
	switch {
	case p != nil && p.Epoch == b.ProducerEpoch():
		expected = (p.lastBatch().LastSequence + 1) & math.MaxInt32
	case p != nil || v != nil && v.v2:
		expected = 0
	case v != nil:
		expected = min(sequence, v.lowestSequence)
	}
	if sequence != expected {
		return protocol.Errorf(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d in epoch %d where %d comes next",
			b.ProducerID(), sequence, b.ProducerEpoch(), expected)
	}
	return nil
}

func (p *producer) checkMarker(b record.Batch, v2 bool) error {
	marker, err := b.Marker()
	if err != nil || p == nil {
		return err
	}
	// Under protocol v2 a marker raises the epoch. One that does not is a repeat,
	// which must not end the transaction that has begun since.
	if v2 && p.inTransaction(b.ProducerEpoch()) && p.Epoch != math.MaxInt16 {
		return protocol.Errorf(kerr.InvalidProducerEpoch, "the marker for epoch %d of producer %d belongs to an earlier transaction", p.Epoch, p.ID)
	}
	if marker.CoordinatorEpoch < p.CoordinatorEpoch {
		return protocol.Errorf(kerr.TransactionCoordinatorFenced, "the marker for producer %d is from coordinator epoch %d, but epoch %d has replaced it",
			p.ID, marker.CoordinatorEpoch, p.CoordinatorEpoch)
	}
	return nil
}
