package storage

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/offsetmap"
	"github.com/klamm-io/klamm/storage/producer"
)

// Producers below firstTransactionalID are idempotent only.
const firstTransactionalID, producerIDs = 2, 4

// takeStep changes the model first, so that after a crash it tells what was
// attempted, and changes it back if the step is refused.
func (s *simulation) takeStep() error {
	steps := []struct {
		name   string
		weight int
		run    func() error
	}{
		{"append", 120, s.append},
		{"append", 10, s.replicate},
		{"commit", 40, s.commit},
		{"epoch", 5, func() error { s.epoch++; _, err := s.log.BeginEpoch(s.epoch); return err }},
		{"truncate", 8, s.truncate},
		{"reset", 1, s.reset},
		{"advance", 3, s.advance},
		{"retain", 6, s.retain},
		{"compact", 10, s.compact},
		{"checkpoint", 8, s.checkpoint},
		{"background", 8, s.background},
		{"journal", 20, s.journal},
		{"delete", 1, s.recreate},
		{"close", 2, s.close},
		{"check", 6, func() error { require.NoError(s, s.model.check(s.log, s.rng)); return nil }},
		{"disk", 6, func() error { s.diskFull = !s.diskFull && s.rng.IntN(4) == 0; return nil }},
	}
	for {
		if step := steps[s.rng.IntN(len(steps))]; s.rng.IntN(120) < step.weight {
			time.Sleep(time.Duration(s.rng.IntN(500)) * time.Millisecond)
			s.step = step.name
			s.note("%s at %+v, full %v", step.name, s.log.Offsets(), s.diskFull)
			err := step.run()
			if err != nil && !s.crashed && s.log.Err() == nil {
				s.model = s.before
			}
			return err
		}
	}
}

func (s *simulation) newBatch(header record.Header) record.Batch {
	builder := record.NewBuilder(header)
	for range 1 + s.rng.IntN(3) {
		var value []byte
		if s.rng.IntN(5) > 0 {
			value = fmt.Appendf(nil, "%x", s.rng.Uint64())
		}
		builder.Add(nowMs()-s.rng.Int64N(2000), []byte{'a' + byte(s.rng.IntN(12))}, value)
	}
	return builder.Finish()
}

func (s *simulation) append() error {
	id := s.rng.Int64N(producerIDs+1) - 1
	header, options := record.NoProducer, AppendOptions{LeaderEpoch: s.epoch}
	if id < 0 {
		return s.appendBatch(s.newBatch(header), options)
	}
	epoch, sent, open := s.model.sent(id)
	if open && s.rng.IntN(2) == 0 {
		options.Origin = FromCoordinator
		return s.appendBatch(marker(id, epoch+int16(s.rng.IntN(2)), s.rng.IntN(2) == 0), options)
	}
	header = record.Header{ProducerID: id, ProducerEpoch: epoch, Transactional: id >= firstTransactionalID}
	if len(sent) > 0 {
		header.BaseSequence = sent[len(sent)-1].LastSequence() + 1
	}
	if header.Transactional {
		var err error
		if options.Guard, _, err = s.log.TransactionGuard(id, epoch, header.BaseSequence, false); err != nil {
			return err
		}
	}
	err := s.appendBatch(s.newBatch(header), options)
	if errors.Is(err, kerr.OutOfOrderSequenceNumber) && !s.isStored(sent[len(sent)-1]) {
		// A deep truncation has gone back to a batch that is deleted or compacted away.
		s.model = s.before
		return nil
	}
	return err
}

func (s *simulation) isStored(b record.Batch) (found bool) {
	require.NoError(s, eachFetched(s.log, ReadOptions{MaxBytes: 1 << 20}, func(stored record.Batch) {
		found = found || stored.BaseOffset() == b.BaseOffset()
	}))
	return found
}

func (s *simulation) appendBatch(b record.Batch, options AppendOptions) error {
	b.Stamp(s.model.end(), s.epoch)
	s.note("  %d-%d producer %d/%d sequence %d control %v", b.BaseOffset(), b.LastOffset(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), b.IsControl())
	s.model.batches = append(s.model.batches, b)
	options.AcksAll = s.rng.IntN(3) > 0
	if err := s.log.Prepare(); err != nil {
		return err
	}
	appended, err := s.log.Append(slices.Clone(b), options)
	if err != nil {
		return err
	}
	require.Equal(s, Appended{b.BaseOffset(), b.LastOffset() + 1, noTimestamp, false}, appended)
	if s.config.SyncBeforeAck && (!options.AcksAll || s.rng.IntN(4) == 0) {
		return nil // a later step syncs it, or none
	}
	return s.acknowledge()
}

func (s *simulation) acknowledge() error {
	if err := s.log.SyncIfDue(); err != nil {
		return err
	}
	if s.config.waitsForSyncs() {
		s.model.durableEnd = s.model.end()
	}
	s.tally["acknowledged writes"]++
	return nil
}

// replicate appends as a follower of a compacted leader does, after a gap.
func (s *simulation) replicate() error {
	b := s.newBatch(record.NoProducer)
	b.Stamp(s.model.end()+s.rng.Int64N(3), s.epoch)
	s.model.batches = append(s.model.batches, b)
	if err := inOrder(s.log.Prepare, func() error { return s.log.AppendReplicated(b) }); err != nil {
		return err
	}
	return s.acknowledge()
}

func (s *simulation) commit() error {
	if n := len(s.model.batches); n > 0 {
		s.model.committed = max(s.model.committed, s.model.batches[max(n-1-s.rng.IntN(4), 0)].LastOffset()+1)
	}
	s.log.SetHighWatermark(s.model.committed)
	return nil
}

// truncate goes below the high watermark, as after an unclean election, only
// where compaction cannot have relied on it.
func (s *simulation) truncate() error {
	low := s.model.committed
	if !s.config.Compact && s.rng.IntN(4) == 0 {
		low = s.model.start
	}
	low = max(low, s.model.start)
	offset := low + s.rng.Int64N(s.model.end()-low+1)
	s.note("  to %d", offset)
	s.model.truncate(offset)
	return s.log.TruncateTo(offset)
}

func (s *simulation) reset() error {
	start := s.rng.Int64N(s.model.end() + 50)
	s.note("  to %d", start)
	s.model = model{start: start, committed: start, durableStart: start, durableEnd: start}
	return s.log.ResetTo(start)
}

func (s *simulation) advance() error {
	s.model.start += s.rng.Int64N(min(s.log.Offsets().HighWatermark-s.model.start, 30) + 1)
	return s.log.AdvanceStart(s.model.start)
}

func (s *simulation) retain() error {
	if s.rng.IntN(10) == 0 {
		time.Sleep(time.Minute)
	}
	s.model.start = max(s.model.start, retention{s.log}.retainedFromLocked(s.config))
	require.LessOrEqual(s, s.model.start, s.model.committed)
	return retention{s.log}.apply()
}

func (s *simulation) compact() error {
	swaps := s.log.mu.cleaner.progress.Swaps
	_, err := cleaner{s.log}.compact(offsetmap.SlotBytes * (2 + s.rng.Int64N(30)))
	s.tally["compacted segments"] += int(s.log.mu.cleaner.progress.Swaps - swaps)
	return err
}

func (s *simulation) checkpoint() error {
	if err := s.log.checkpointer.flush(1 + s.rng.Int64N(1000)); err != nil {
		return err
	}
	s.model.synced()
	return s.log.dir.writeCheckpoints()
}

func (s *simulation) background() error {
	s.store.dirs[0].checkpointHighWatermarks()
	s.store.dirs[0].syncRequested()
	s.store.dirs[0].reaper.reap()
	return nil
}

// journal does one of the things that the store's goroutines do for it, or syncs as a writer does.
func (s *simulation) journal() error {
	switch j := s.log.dir.journal; s.rng.IntN(8) {
	case 0:
		return j.empty()
	case 1, 2, 3:
		j.makeWay()
	case 4:
		j.inPlace.runUnattended()
	case 5:
		j.copies.runUnattended()
	default:
		return s.acknowledge()
	}
	return nil
}

func (s *simulation) recreate() (err error) {
	old := s.id
	s.id[1]++
	s.model, s.before = model{}, model{}
	if err := s.store.Delete(orders, old); err != nil {
		return err
	}
	err = s.openLog(s.store)
	return err
}

func (s *simulation) close() error {
	if err := s.store.Close(1); err != nil {
		return err
	}
	s.model.synced()
	s.before = s.model
	return nil
}

// retryLastBatches sends again what each producer could still have in flight.
func (s *simulation) retryLastBatches() {
	for id := range int64(producerIDs) {
		_, sent, _ := s.model.sent(id)
		for _, b := range sent[max(len(sent)-producer.WindowBatches, 0):] {
			if b.BaseOffset() < s.model.start || s.config.Compact && !s.isStored(b) {
				continue
			}
			appended, err := s.log.Append(slices.Clone(b), AppendOptions{LeaderEpoch: s.epoch})
			require.NoError(s, err)
			require.True(s, appended.Duplicate, "the batch at %d was written twice", b.BaseOffset())
			require.Equal(s, b.BaseOffset(), appended.BaseOffset)
			s.tally["retries recognized"]++
		}
	}
}
