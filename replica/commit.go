package replica

import (
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// How a record is committed.
//
// A record is committed once every replica that could be elected has it. The high
// watermark is the offset below which that holds. Consumers read only below it, and a
// write with acks=all is answered when it has passed the write's last record.
//
// Followers send no acknowledgements. A fetch from offset N says "I have all below N", so
// the leader takes the lowest such offset in the ISR, its own included. Three rules refine that:
//
//   - Minimum ISR. While the ISR is smaller than min.insync.replicas, acks=all is refused and
//     the high watermark stands still, for acks=1 too (KIP-966). So a replica that leaves the
//     ISR in that time keeps every committed record, and the controller may elect it.
//   - Maximal ISR. While a change of the ISR is with the controller, the next leader may come
//     from the old ISR or the new one, so the members of both count (KIP-497; see isr.go).
//   - Sync. With sync.before.ack, to have a record is to have synced it. The leader counts its
//     log up to DurableEnd, and a follower syncs before it fetches again. The leader wakes its
//     followers before its own sync, so that all replicas sync at the same time.
//
// A follower learns the high watermark from its next fetch response, so a new leader may
// begin with an older one. It withholds the latest offset from consumers until it has reached
// the start of its own epoch (KIP-207), and no consumer sees the end move backwards.
// testdata/high_watermark.txt has an example.

// highWatermark returns the offset below which records are committed. It is
// never less than the present one.
func (l *leadership) highWatermark(s situation) int64 {
	if l.underMinISR() {
		return s.highWatermark
	}
	lowest := s.durableEnd
	for i := range l.followers {
		// Waiting for a follower that is about to join keeps the high watermark
		// from running away from it under steady writes.
		f := &l.followers[i]
		if f.end < lowest && (l.inMaximalISR(f.id) || f.isJoining(s)) {
			lowest = f.end
		}
	}
	return max(lowest, s.highWatermark)
}

// maybeIncrementHighWatermarkLocked is the one place where a leader's high watermark moves.
// It reports whether it did, and has a monitor look again if time alone may let it.
func (p *Partition) maybeIncrementHighWatermarkLocked(s situation) (moved bool) {
	if next := p.leading.highWatermark(s); next > s.highWatermark {
		p.log().SetHighWatermark(next)
		p.releaseWaitersLocked(next)
		moved = true
	}
	if !p.inLagMonitor && p.leading.hasDeadline(s) {
		p.inLagMonitor = true
		p.manager.lagMonitor.add(p)
	}
	if !p.inJoinMonitor && p.leading.awaitsJoiner(s) {
		p.inJoinMonitor = true
		p.manager.joinMonitor.add(p)
	}
	return moved
}

// updateLeaderOffsetsLocked moves the removal limit and the high watermark, and
// reports whether watchers have something to see.
func (p *Partition) updateLeaderOffsetsLocked() (changed bool) {
	limit := p.leading.removalLimit(p.log().CleanedOffset())
	changed = p.setRemovalLimitLocked(limit) && limit != math.MaxInt64
	return p.maybeIncrementHighWatermarkLocked(p.situationLocked()) || changed
}

// updateLeaderOffsets follows an event outside the lock, such as a sync. A follower does nothing.
func (p *Partition) updateLeaderOffsets() {
	p.mu.Lock()
	changed := p.leading != nil && p.updateLeaderOffsetsLocked()
	p.mu.Unlock()
	if changed {
		p.notify()
	}
}

// commitWaiter is a write that waits for the high watermark to reach end: Kafka's DelayedProduce.
type commitWaiter struct {
	end  int64
	done chan error // has room for the one answer
}

// Committed reports whether the high watermark has passed an append. An error
// is final: the batch may or may not survive.
func (p *Partition) Committed(appended Appended) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.committedLocked(appended)
}

func (p *Partition) committedLocked(appended Appended) (bool, error) {
	if err := p.checkLocked(unknown, true); err != nil {
		return false, err
	}
	switch {
	case appended.LeaderEpoch < p.leading.sinceEpoch:
		// It followed in between, so other records may now hold those offsets.
		return false, protocol.Errorf(kerr.NotLeaderForPartition,
			"%s changed leaders before the write was committed", p.name)
	case p.log().Offsets().HighWatermark < appended.EndOffset:
		return false, nil
	case p.leading.underMinISR():
		return false, p.tooFewReplicasLocked(kerr.NotEnoughReplicasAfterAppend)
	}
	return true, nil
}

// AwaitCommit waits until Committed has an answer or ctx ends.
func (p *Partition) AwaitCommit(ctx context.Context, appended Appended) error {
	p.mu.Lock()
	if committed, err := p.committedLocked(appended); committed || err != nil {
		p.mu.Unlock()
		return err
	}
	waiter := commitWaiter{end: appended.EndOffset, done: make(chan error, 1)}
	p.waiters = append(p.waiters, waiter)
	p.mu.Unlock()

	select {
	case err := <-waiter.done:
		return err
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(p.waiters, waiter); at >= 0 {
		p.waiters = slices.Delete(p.waiters, at, at+1)
		return ctx.Err()
	}
	return <-waiter.done // answered meanwhile, so this does not block
}

func (p *Partition) releaseWaitersLocked(highWatermark int64) {
	p.waiters = slices.DeleteFunc(p.waiters, func(waiter commitWaiter) bool {
		if waiter.end > highWatermark {
			return false
		}
		waiter.done <- nil
		return true
	})
}
