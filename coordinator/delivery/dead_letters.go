package delivery

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// The dead-letter queue (KIP-1191)
//
// A group that has one does not archive a record that it gives up until a letter for
// it is committed in the group's dead-letter topic:
//
//	1. The record becomes Archiving, and that is stored. It is never delivered again.
//	2. The letter is written, with acks=all.
//	3. The record becomes Archived, and that is stored.
//
// Whoever loads the partition takes up the Archiving records at step 2. So every record
// gets a letter, and after a failure between 2 and 3 it gets a second.
//
// There is no queue of letters. The records in flight are the queue, and the letters
// are made from the log when they are sent. Archiving is not terminal, so while the topic
// takes nothing the start offset stays, and the group's limit on locks bounds how many
// records wait. Kafka archives them without a letter then, which loses them.

const (
	firstDeadLetterBackoff = 50 * time.Millisecond
	maxDeadLetterBackoff   = 10 * time.Second
	// A failure is logged once it has outlasted an election, and then now and again.
	firstDeadLetterWarning    = 3 * time.Second
	deadLetterWarningInterval = 5 * time.Minute
)

// Cause is why a group gave a record up. It is not stored.
type Cause int8

// The zero Cause is that of a record that an earlier leader gave up.
const (
	Rejected Cause = iota + 1
	DeliveryLimitReached
)

// DeadRun is consecutive offsets that were given up alike. Last is inclusive.
type DeadRun struct {
	First, Last   int64
	DeliveryCount int16
	Cause         Cause
}

// DeadRecords are those of one partition that need a letter.
type DeadRecords struct {
	Group  string
	Source protocol.PartitionID
	Log    Log
	Runs   []DeadRun // ascending, and not empty
}

func isArchiving(b inFlightBatch) bool { return b.State == share.Archiving }

// deadRuns infers a cause that is not known from the delivery count, as Kafka does.
func (f *inFlight) deadRuns(deliveryLimit int16) (runs []DeadRun) {
	for _, b := range f.batches {
		if !isArchiving(b) {
			continue
		}
		run := DeadRun{b.First, b.Last, b.DeliveryCount, b.cause}
		if run.Cause == 0 && b.DeliveryCount >= deliveryLimit {
			run.Cause = DeliveryLimitReached
		} else if run.Cause == 0 {
			run.Cause = Rejected
		}
		runs = append(runs, run)
	}
	return runs
}

// archiveRuns finishes the offsets of runs below end. Others between them may have become
// Archiving since the runs were listed, and still need their letters.
func (f *inFlight) archiveRuns(runs []DeadRun, end int64) {
	for _, run := range runs {
		if run.First < end {
			f.update(run.First, min(run.Last, end-1), func(b *inFlightBatch) { b.finish(share.Archived) })
		}
	}
	f.normalize()
}

// startDeadLetters starts the partition's one sender if there is work. The caller holds p.mu, and p is open.
func (p *sharePartition) startDeadLetters() {
	if !p.hasSender && slices.ContainsFunc(p.inFlight.batches, isArchiving) {
		p.hasSender = true
		p.service.tasks.Go(func() {
			(&deadLetterSender{sharePartition: p}).run()
			p.service.unloadAfterDeadLetters(p)
		})
	}
}

// deadLetterSender takes a partition's Archiving records through steps 2 and 3.
type deadLetterSender struct {
	*sharePartition
	backoff     time.Duration // 0 unless the last attempt failed
	nextWarning time.Time
}

// run returns when all is stored as Archived, or the partition closes.
func (s *deadLetterSender) run() {
	for {
		settings := s.service.options.Settings(s.group)
		runs, stored, isDone := s.next(&settings)
		if isDone {
			return
		}
		// A write that fails closes the partition, which the next round finds.
		if stored.await(s.ctx) != nil || len(runs) == 0 {
			continue
		}
		if !settings.HasDeadLetterTopic { // any more
			s.archive(runs, runs[len(runs)-1].Last+1)
			continue
		}
		end, err := s.service.options.WriteDeadLetters(s.ctx, DeadRecords{s.group, s.id, s.log, runs})
		if err != nil {
			s.backOff(err)
			continue
		}
		s.backoff = 0
		s.archive(runs, end)
	}
}

// next returns the records that need a letter, and the write that must succeed first.
func (s *deadLetterSender) next(settings *Settings) (runs []DeadRun, stored *stateWrite, isDone bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	runs, stored = s.inFlight.deadRuns(settings.DeliveryLimit), s.lastWrite()
	isDone = s.err != nil || len(runs) == 0 && stored == nil
	s.hasSender = !isDone
	return runs, stored, isDone
}

func (s *deadLetterSender) archive(runs []DeadRun, end int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isServing() {
		s.inFlight.archiveRuns(runs, end)
		s.changed()
	}
}

func (s *deadLetterSender) backOff(cause error) {
	if s.backoff == 0 {
		s.nextWarning = time.Now().Add(firstDeadLetterWarning)
	}
	if time.Now().After(s.nextWarning) && !s.isClosed() {
		s.nextWarning = time.Now().Add(deadLetterWarningInterval)
		s.service.options.Logger.Warn("cannot write a share group's dead letters; their records wait, "+
			"and the group stops in this partition at share.partition.max.record.locks past them",
			zap.String("group", s.group), zap.Stringer("topic_id", s.id.Topic),
			zap.Int32("partition", s.id.Partition), zap.Error(cause))
	}
	s.backoff = min(max(2*s.backoff, firstDeadLetterBackoff), maxDeadLetterBackoff)
	if wait.Sleep(s.ctx, s.backoff) == nil && s.backoff == maxDeadLetterBackoff {
		s.revalidate() // or it would go on for a group that has been reset or deleted
	}
}

// isSendingDeadLetters reports whether the partition must stay loaded without a session.
func (p *sharePartition) isSendingDeadLetters() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hasSender && p.err == nil
}

// unloadAfterDeadLetters lets go of a partition that stayed only for its letters.
func (s *Service) unloadAfterDeadLetters(p *sharePartition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.groups[p.group]
	if g == nil || len(g.sessions) > 0 {
		return
	}
	p.mu.Lock()
	isBusy := p.err == nil && (p.hasSender || p.writing != nil) // for a session that came and went
	p.mu.Unlock()
	if g.partitions[p.id] == p && !isBusy {
		g.unload(p)
	}
	if len(g.partitions) == 0 {
		delete(s.groups, p.group)
	}
}

// WaitingDeadLetters calls visit for each partition that this broker holds in which
// records wait for their letters. visit must not call the service.
func (s *Service) WaitingDeadLetters(visit func(group string, id protocol.PartitionID, records int64)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups {
		for _, p := range g.partitions {
			if records := p.countArchiving(); records > 0 {
				visit(p.group, p.id, records)
			}
		}
	}
}

func (p *sharePartition) countArchiving() (records int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.inFlight.batches {
		if isArchiving(b) {
			records += b.Last - b.First + 1
		}
	}
	return records
}
