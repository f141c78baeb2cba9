package producer

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

// Write says how a batch came to the leader.
type Write struct {
	// IsFromClient is false for a coordinator's batches, which have no sequence.
	IsFromClient bool
	Guard        protocol.VerificationGuard
	// TransactionV2 says that a marker carries the producer's raised epoch.
	TransactionV2 bool
}

// verification is a check at the coordinator that is in progress (KIP-890). A transaction's
// first write must show its guard. A marker in between voids that, so a late write cannot
// open a transaction that nobody will end.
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

// StartVerification returns the guard for a transaction's first write, or reports that the
// transaction is ongoing here and needs none.
func (s *State) StartVerification(
	producerID int64, epoch int16, firstSequence int32, v2 bool, nowMs int64,
) (guard protocol.VerificationGuard, ongoing bool, err error) {
	p := s.byID[producerID]
	if err := p.checkEpoch(epoch); err != nil {
		return guard, false, err
	}
	if p.inTransaction(epoch) {
		return guard, true, nil
	}
	v := s.verifications[producerID]
	switch {
	case v == nil && len(s.verifications) >= maxProducers:
		return guard, false, errTooManyProducers
	case v == nil:
		if s.verifications == nil {
			s.verifications = map[int64]*verification{}
		}
		v = &verification{protocol.NewVerificationGuard(), nowMs, epoch, firstSequence, v2}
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
func (s *State) endVerification(b record.Batch) {
	v := s.verifications[b.ProducerID()]
	if v != nil && (!v.v2 || !b.IsControl() || v.epoch < b.ProducerEpoch()) {
		delete(s.verifications, b.ProducerID())
	}
}

// Check decides whether a leader may append a batch that has a producer id.
// For a retry it returns the original.
func (s *State) Check(b record.Batch, w Write) (original *BatchMetadata, err error) {
	p, v := s.byID[b.ProducerID()], s.verifications[b.ProducerID()]
	if err := p.checkEpoch(b.ProducerEpoch()); err != nil {
		return nil, err
	}
	if b.IsControl() {
		return nil, p.checkMarker(b, w.TransactionV2)
	}
	if p == nil && w.IsFromClient && len(s.byID) >= maxProducers {
		return nil, errTooManyProducers
	}
	if original := p.original(b); original != nil && w.IsFromClient {
		return original, nil
	}
	needsGuard := b.IsTransactional() && !p.inTransaction(b.ProducerEpoch())
	if needsGuard && (v == nil || w.Guard != v.guard) {
		return nil, protocol.Errorf(kerr.InvalidTxnState,
			"producer %d has no open transaction that includes this partition", b.ProducerID())
	}
	if w.IsFromClient {
		if err := p.checkSequence(b, v); err != nil {
			return nil, err
		}
	}
	if p != nil && p.TransactionStart != noOffset && !b.IsTransactional() {
		return nil, protocol.Errorf(kerr.InvalidTxnState,
			"producer %d has an open transaction, but the batch is not transactional", p.ID)
	}
	return nil, nil
}

// The methods below accept a nil producer, which is one that is not known.

func (p *entry) inTransaction(epoch int16) bool {
	return p != nil && p.Epoch == epoch && p.TransactionStart != noOffset
}

func (p *entry) checkEpoch(epoch int16) error {
	if p != nil && epoch < p.Epoch {
		return protocol.Errorf(kerr.InvalidProducerEpoch, "producer %d used epoch %d, but epoch %d has replaced it",
			p.ID, epoch, p.Epoch)
	}
	return nil
}

func (p *entry) original(b record.Batch) *BatchMetadata {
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

func (p *entry) checkSequence(b record.Batch, v *verification) error {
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
		return protocol.Errorf(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d where %d comes next",
			b.ProducerID(), sequence, b.ProducerEpoch(), expected)
	}
	return nil
}

func (p *entry) checkMarker(b record.Batch, v2 bool) error {
	marker, err := b.Marker()
	if err != nil || p == nil {
		return err
	}
	// Under protocol v2 a marker raises the epoch. One that does not is a repeat,
	// which must not end the transaction that has begun since.
	if v2 && p.inTransaction(b.ProducerEpoch()) && p.Epoch != math.MaxInt16 {
		return protocol.Errorf(kerr.InvalidProducerEpoch,
			"the marker for epoch %d of producer %d belongs to an earlier transaction", p.Epoch, p.ID)
	}
	if marker.CoordinatorEpoch < p.CoordinatorEpoch {
		return protocol.Errorf(kerr.TransactionCoordinatorFenced,
			"the marker for producer %d is from coordinator epoch %d, but epoch %d has replaced it",
			p.ID, marker.CoordinatorEpoch, p.CoordinatorEpoch)
	}
	return nil
}
