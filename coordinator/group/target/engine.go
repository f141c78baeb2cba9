// Package target is the engine of the groups whose coordinator assigns: consumer
// groups (KIP-848), share groups (KIP-932) and streams groups (KIP-1071). It keeps what
// Kafka calls the group epoch and the target assignment, and does not know what is
// being assigned.
//
// A change passes through three steps, each with records of its own:
//
//  1. Something that the assignment depends on changes, and the group epoch rises.
//     A member came, left or resubscribed ([Engine.Bump]), or the subscribed topics
//     changed, which shows in their metadata hash ([Engine.Refresh]).
//  2. The assignment epoch is now behind. An assignor computes the target for the
//     group epoch, and the assignment epoch catches up ([Engine.Update]). Changes
//     that come within one assignment interval share one target.
//  3. Each member moves to its part of the target, at its own heartbeats. That is
//     reconciliation. It differs between types of group, and is left to them.
//
// The group is valid between any two steps, and the next heartbeat takes up the
// work. So a new coordinator needs nothing but the log.
//
// A type of group brings a [Format] for its records and implements [Group]. Start
// reading at [Engine.Update].
//
// It is not offered to other programs.
package target

import (
	"iter"
	"time"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/replica/metadata"
)

// FirstEpoch is that of a group in which nobody has subscribed yet. It is above 0,
// the epoch with which a member asks to join.
const FirstEpoch = 1

// staleHash fits no topics.
const staleHash = -1

// Group is what the engine asks of the group whose target it keeps.
type Group[A any] interface {
	// AssignmentInterval returns the least time between two targets (KIP-1263).
	AssignmentInterval(*coordinator.Op) time.Duration
	// Assign runs the assignor. It returns each member's part, by member id, and the
	// hash of the topics that it worked from. A member that it leaves out keeps its part.
	Assign(*metadata.Image) (parts iter.Seq2[string, A], metadataHash int64)
	// HasReleasedAll reports whether the members have given up all they were assigned.
	HasReleasedAll() bool
}

// Metadata is what the record of a group's epoch holds.
type Metadata[X any] struct {
	Epoch int32
	// Hash sums up the subscribed topics. See [Hash].
	Hash int64
	// Extra is whatever else a type of group keeps in that record. The engine carries it along.
	Extra X
}

// NoExtra is the X of a group whose metadata is an epoch and a hash.
type NoExtra struct{}

// Engine holds the epochs and the target of one group. A is one member's part of
// the target, and is never modified.
//
// Like the rest of a shard it is used by one operation at a time, and what is stored
// changes only in [Engine.Apply]. A method that returns records has changed nothing:
// the group writes them, in one batch with its own.
type Engine[A, X any] struct {
	format  *Format[A, X]
	groupID string

	metadata        Metadata[X]
	assignmentEpoch int32
	assignedMs      int64        // when the target was computed; 0 if the next need not wait
	parts           map[string]A // by member id

	// The rest is not in the log.
	hashedAt   uint64 // one more than the index of the image that last fitted the hash, or 0
	isWithheld bool   // Withhold has emptied the target
}

// New returns the engine of a group that has no records yet.
func New[A, X any](format *Format[A, X], groupID string) Engine[A, X] {
	return Engine[A, X]{
		format: format, groupID: groupID, parts: map[string]A{},
		metadata: Metadata[X]{Epoch: FirstEpoch, Extra: format.DefaultExtra}, assignmentEpoch: FirstEpoch,
	}
}

// Metadata returns what the record of the group's epoch says.
func (e *Engine[A, X]) Metadata() Metadata[X] { return e.metadata }

// GroupEpoch counts the changes that called for a new target.
func (e *Engine[A, X]) GroupEpoch() int32 { return e.metadata.Epoch }

// AssignmentEpoch is the group epoch that the target was computed for.
func (e *Engine[A, X]) AssignmentEpoch() int32 { return e.assignmentEpoch }

// IsCurrent reports whether the target takes in every change that is known.
func (e *Engine[A, X]) IsCurrent() bool { return e.assignmentEpoch >= e.metadata.Epoch }

// Of returns a member's part of the target, which is the zero A if it has none.
func (e *Engine[A, X]) Of(memberID string) A { return e.parts[memberID] }

// Bump returns the record that raises the group epoch. A group that has not worked
// out the new hash passes the old one, and Update puts it right.
func (e *Engine[A, X]) Bump(metadataHash int64) coordinator.Record {
	return e.epochRecord(e.metadata.Epoch+1, metadataHash)
}

// BumpEmpty returns the records that raise both epochs, for a group that is left
// without members. No heartbeat would come to compute its target.
func (e *Engine[A, X]) BumpEmpty() []coordinator.Record { return e.Adopt(e.metadata.Epoch+1, 0) }

// Adopt returns the records that declare the members' parts, as they stand, to be
// the target for an epoch. No assignor runs.
func (e *Engine[A, X]) Adopt(epoch int32, metadataHash int64) []coordinator.Record {
	return []coordinator.Record{e.epochRecord(epoch, metadataHash), e.AssignmentEpochRecord(epoch, 0)}
}

// Refresh writes records, and raises the group epoch with them if they change a
// subscription or if the subscribed topics have changed. hash returns their hash as
// it will be after the records. A heartbeat that brings nothing new does not call it.
func (e *Engine[A, X]) Refresh(
	op *coordinator.Op, resubscribed bool, hash func() int64, records ...coordinator.Record,
) error {
	at := op.Image().Index() + 1
	if resubscribed || e.hashedAt != at {
		if next := hash(); resubscribed || next != e.metadata.Hash {
			records = append(records, e.Bump(next))
		}
	}
	if err := op.Write(records...); err != nil {
		return err
	}
	e.hashedAt = at
	return nil
}

// ExpireHash makes the next Refresh work out the hash. It is for a group whose hash
// depends on more than its subscriptions and the image.
func (e *Engine[A, X]) ExpireHash() { e.hashedAt = 0 }

// Update computes the target for the group epoch if that is due, and reports whether
// it did. Only the parts that change are written.
func (e *Engine[A, X]) Update(op *coordinator.Op, g Group[A]) (computed bool, err error) {
	if e.IsCurrent() || e.IsWithheld(g) {
		return false, nil
	}
	// The age is negative if an earlier coordinator's clock was ahead of ours.
	ageMs := op.NowMs - e.assignedMs
	if e.assignedMs != 0 && ageMs >= 0 && ageMs < g.AssignmentInterval(op).Milliseconds() {
		return false, nil
	}
	parts, hash := g.Assign(op.Image())
	var records []coordinator.Record
	for memberID, part := range parts {
		if previous, has := e.parts[memberID]; !has || !e.format.Equal(previous, part) {
			records = append(records, e.MemberRecord(memberID, part))
		}
	}
	if hash != e.metadata.Hash {
		records = append(records, e.epochRecord(e.metadata.Epoch, hash))
	}
	// A large target takes several batches. Its epoch comes last, so one that is cut
	// short is computed again.
	if err := op.WriteMany(append(records, e.AssignmentEpochRecord(e.metadata.Epoch, op.NowMs))...); err != nil {
		return false, err
	}
	e.hashedAt = op.Image().Index() + 1
	return true, nil
}

// Withhold forces a full rebalance. Assignors leave everything where it is, so the
// members first get an empty target, and a real one once all have let go. The empty
// one is stored with a hash that fits no topics, so this coordinator or any later
// one assigns again.
func (e *Engine[A, X]) Withhold(op *coordinator.Op, memberIDs []string) error {
	records := []coordinator.Record{e.Bump(staleHash)}
	var nothing A
	for _, id := range memberIDs {
		records = append(records, e.MemberRecord(id, nothing))
	}
	// Without the whole empty target nobody would let go, and the next would wait for ever.
	err := op.WriteMany(append(records, e.AssignmentEpochRecord(e.metadata.Epoch+1, 0))...)
	e.hashedAt, e.isWithheld = 0, e.isWithheld || err == nil
	return err
}

// IsWithheld reports whether the next target still waits for a member to let go.
// Once all have, it is false until the next Withhold.
func (e *Engine[A, X]) IsWithheld(g Group[A]) bool {
	e.isWithheld = e.isWithheld && !g.HasReleasedAll()
	return e.isWithheld
}
