package txn

import (
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// This file is the state machine. Each decision is a pure function of a
// transaction and a request. It returns the transaction to store, nil if there
// is no change, and the verdict.

// moment is what a decision may use besides its request.
type moment struct {
	nowMs int64
	// spareID is an unused producer id, or none. Getting one can mean asking the
	// controller, so it is fetched only after a decision has returned errNeedsID.
	spareID int64
}

type decision func(transaction, moment) (*transaction, error)

var (
	errNeedsID = errors.New("the decision needs a new producer id")
	// errCompleting asks for the decision to be made again once the markers are in.
	errCompleting = protocol.Errorf(kerr.ConcurrentTransactions,
		"the markers of the previous transaction are still being written")
)

// transitTo starts the next record of t.
func (t transaction) transitTo(state kmsg.TransactionState, m moment) *transaction {
	t.state, t.previousID, t.updatedMs = state, t.producer.ID, m.nowMs
	return &t
}

func (t transaction) wrongID(from Producer) error {
	return protocol.Errorf(kerr.InvalidProducerIDMapping, "producer %d does not hold this transactional id", from.ID)
}

func (t transaction) fenced(from Producer) error {
	return protocol.Errorf(kerr.ProducerFenced, "producer %d at epoch %d has given way to producer %d at epoch %d",
		from.ID, from.Epoch, t.producer.ID, t.producer.Epoch)
}

func (t transaction) cannotEnd(commit bool) error {
	verb := "abort"
	if commit {
		verb = "commit"
	}
	return protocol.Errorf(kerr.InvalidTxnState, "cannot %s a transaction in state %v", verb, t.state)
}

func (t transaction) checkCurrent(from Producer) error {
	switch {
	case !t.exists() || from.ID != t.producer.ID:
		return t.wrongID(from)
	case from.Epoch != t.producer.Epoch:
		return t.fenced(from)
	}
	return nil
}

// replaced reports whether from is the producer whose epochs have just run out.
func (t transaction) replaced(from Producer) bool {
	return from.ID == t.previousID && from.Epoch >= lastUsableEpoch
}

// initialize gives the id to a new producer, or, if from is not NoProducer, a new
// epoch to the one that holds it. An open transaction is aborted first.
func (t transaction) initialize(from Producer, timeoutMs int32, m moment) (*transaction, error) {
	isNew := from == NoProducer || !t.exists()
	switch {
	case !isNew && from.ID != t.producer.ID && !t.replaced(from):
		return nil, t.fenced(from)
	case t.isCompleting():
		return nil, errCompleting
	case t.state == ongoing && !isNew && from != t.producer:
		return nil, t.fenced(from) // a late request must not abort a later transaction
	case t.state == ongoing:
		next, err := t.prepare(false, V2, m)
		if err != nil {
			return nil, err
		}
		return next, errCompleting
	}

	next := t.transitTo(empty, m)
	next.timeoutMs, next.startMs = timeoutMs, none
	if !isNew && from != t.producer {
		if from.Epoch != t.previousEpoch {
			return nil, t.fenced(from)
		}
		if t.state != empty && t.protocol == Explicit {
			return nil, nil // the new epoch has been used, and its outcome may be asked for again
		}
		next.previousID = from.ID // a retry: the same answer, however often it comes
		return next, nil
	}
	if next.previousEpoch = t.producer.Epoch; isNew {
		next.previousEpoch = none
	}
	switch {
	case t.exists() && t.producer.Epoch < lastUsableEpoch:
		next.producer.Epoch++
	case m.spareID == none:
		return nil, errNeedsID
	default:
		next.producer = Producer{ID: m.spareID}
	}
	return next, nil
}

// add puts partitions into the open transaction, and opens one if need be.
func (t transaction) add(
	from Producer, partitions []protocol.TopicPartition, p Protocol, m moment,
) (*transaction, error) {
	if err := t.checkWritable(from); err != nil {
		return nil, err
	}
	isNew := func(tp protocol.TopicPartition) bool { return !t.includes(tp) }
	if t.state == ongoing && !slices.ContainsFunc(partitions, isNew) {
		return nil, nil
	}
	next := t.transitTo(ongoing, m)
	next.protocol, next.partitions = p, sortedSet(slices.Concat(t.partitions, partitions))
	if t.state != ongoing {
		next.startMs = m.nowMs
	}
	return next, nil
}

// checkWritable is the test that adding and verifying partitions share.
func (t transaction) checkWritable(from Producer) error {
	// A producer that was handed its next id is ahead of the record, not wrong.
	if t.isCompleting() && (from == t.producer || from == t.completedProducer()) {
		return errCompleting
	}
	return t.checkCurrent(from)
}

// verify does not wait for markers. A producer adds its partitions before it
// writes, so a write that meets them is late, and must not join the next transaction.
func (t transaction) verify(from Producer) error {
	err := t.checkWritable(from)
	if errors.Is(err, errCompleting) {
		return protocol.Errorf(kerr.ConcurrentTransactions,
			"the transaction has ended, and its markers are being written")
	}
	return err
}

// endExplicit ends a transaction under the older protocol, where a retry looks
// like the request itself.
func (t transaction) endExplicit(from Producer, commit bool, m moment) (*transaction, error) {
	if err := t.checkCurrent(from); err != nil {
		return nil, err
	}
	if t.state == ongoing {
		return t.prepare(commit, Explicit, m)
	}
	return nil, t.repeatEnd(commit)
}

// endV2 ends a transaction under KIP-890. Ending bumps the epoch, so a retry is
// the request that is one epoch behind. A producer cannot know whether its writes
// got as far as opening a transaction, so it may abort one that never began.
func (t transaction) endV2(from Producer, commit bool, m moment) (*transaction, error) {
	oneBehind := from.ID == t.producer.ID && int(from.Epoch)+1 == int(t.producer.Epoch)
	oneIDBehind := t.replaced(from) && from.Epoch == lastUsableEpoch && t.producer.Epoch == 0
	switch {
	case (oneBehind || oneIDBehind) && t.state != empty && t.state != ongoing && t.protocol == V2:
		return nil, t.repeatEnd(commit)
	case oneIDBehind:
		return nil, t.fenced(from)
	}
	if err := t.checkWritable(from); err != nil {
		return nil, err
	}
	if t.state != ongoing && commit {
		return nil, t.cannotEnd(commit)
	}
	return t.prepare(commit, V2, m)
}

// repeatEnd answers a request to end a transaction that is no longer open. It does
// not wait for markers: decided again after them, it could end the next transaction.
func (t transaction) repeatEnd(commit bool) error {
	if t.state == empty || t.commits() != commit {
		return t.cannotEnd(commit)
	}
	return nil
}

// prepare makes the outcome final. The coordinator's own aborts use V2 whatever
// the producer speaks, since its epoch bump is what fences the producer.
func (t transaction) prepare(commit bool, p Protocol, m moment) (*transaction, error) {
	next := t.transitTo(prepareAbort, m)
	if next.protocol = p; commit {
		next.state = prepareCommit
	}
	if t.state != ongoing {
		next.startMs = m.nowMs
	}
	if p == Explicit {
		return next, nil
	}
	if t.producer.Epoch >= lastUsableEpoch {
		if m.spareID == none {
			return nil, errNeedsID
		}
		next.nextID = m.spareID
	}
	next.previousEpoch = t.producer.Epoch
	next.producer.Epoch = int16(min(int(t.producer.Epoch)+1, math.MaxInt16))
	return next, nil
}

// timeOut aborts t if it is still the transaction that was open when its timer was set.
func (t transaction) timeOut(opened transaction, m moment) (*transaction, error) {
	if t.state != ongoing || t.producer != opened.producer || t.startMs != opened.startMs {
		return nil, nil
	}
	return t.prepare(false, V2, m)
}

// complete records that every partition has its marker.
func (t transaction) complete(m moment) *transaction {
	next := t.transitTo(completeAbort, m)
	if t.commits() {
		next.state = completeCommit
	}
	next.producer, next.nextID, next.partitions = t.completedProducer(), none, nil
	return next
}
