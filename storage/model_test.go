package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/klamm-io/klamm/protocol/record"
)

// model is what a log should hold: every batch ever appended and not truncated.
// It knows nothing of segments, and says what compaction may remove, not what it will.
type model struct {
	batches []record.Batch
	start   int64
	// committed is the highest that the high watermark has been.
	committed int64
	// These survive a power loss.
	durableStart, durableEnd int64
}

func (m *model) end() int64 {
	if len(m.batches) == 0 {
		return m.start
	}
	return max(m.start, m.batches[len(m.batches)-1].LastOffset()+1)
}

func (m *model) truncate(offset int64) {
	m.batches = slices.DeleteFunc(m.batches, func(b record.Batch) bool { return b.LastOffset() >= offset })
	m.committed, m.durableEnd = min(m.committed, m.end()), min(m.durableEnd, m.end())
}

func (m *model) synced() { m.durableStart, m.durableEnd = m.start, m.end() }

// sent returns a producer's data batches of its current epoch, and whether it is in a transaction.
func (m *model) sent(id int64) (epoch int16, batches []record.Batch, open bool) {
	for _, b := range m.batches {
		if b.ProducerID() != id {
			continue
		}
		if b.ProducerEpoch() != epoch {
			epoch, batches = b.ProducerEpoch(), nil
		}
		if open = b.IsTransactional() && !b.IsControl(); !b.IsControl() {
			batches = append(batches, b)
		}
	}
	return epoch, batches, open
}

type outcome uint8

const (
	visible outcome = iota
	aborted
	undecided
	control
)

type modelRecord struct {
	offset, timestamp int64
	key, value        string
	epoch             int32
	outcome           outcome
}

func (r modelRecord) isTombstone() bool { return r.value == "" }

func recordsOf(b record.Batch, from int64) (records []modelRecord) {
	_ = b.Each(func(r *record.Record) error {
		if r.Offset >= from {
			records = append(records, modelRecord{r.Offset, r.Timestamp, string(r.Key), string(r.Value), b.LeaderEpoch(), visible})
		}
		return nil
	})
	return records
}

// records returns those from the start on, each with its transaction's outcome.
func (m *model) records() (all []modelRecord) {
	outcomes := map[int64]outcome{}
	for _, b := range slices.Backward(m.batches) {
		result, ended := outcomes[b.ProducerID()]
		switch {
		case b.IsControl():
			result, outcomes[b.ProducerID()] = control, aborted
			if marker, _ := b.Marker(); marker.Commit {
				outcomes[b.ProducerID()] = visible
			}
			if b.BaseOffset() >= m.committed {
				outcomes[b.ProducerID()] = undecided
			}
		case !b.IsTransactional():
			result = visible
		case !ended:
			result = undecided
		}
		for _, r := range slices.Backward(recordsOf(b, m.start)) {
			r.outcome = result
			all = append(all, r)
		}
	}
	slices.Reverse(all)
	return all
}

func fetch(l *Log, rng *rand.Rand, isolation Isolation) (records []modelRecord, err error) {
	start := l.Offsets().Start
	err = eachFetched(l, ReadOptions{MaxBytes: rng.IntN(600), Isolation: isolation}, func(b record.Batch) {
		if !b.IsControl() || isolation != ToLastStable {
			records = append(records, recordsOf(b, start)...)
		}
	})
	return records, err
}

// check compares everything that a client can see of the log with the model.
func (m *model) check(l *Log, rng *rand.Rand) error {
	l.SetHighWatermark(m.committed)
	offsets := l.Offsets()
	if offsets.Start != m.start || offsets.End != m.end() {
		return fmt.Errorf("the log has %+v, want start %d and end %d", offsets, m.start, m.end())
	}
	stored, err := fetch(l, rng, ToEnd)
	if err != nil {
		return err
	}
	present, err := m.checkStored(stored, l.Config().Compact)
	if err != nil {
		return err
	}
	for _, r := range present {
		if epoch := l.EpochAt(r.offset); epoch != r.epoch {
			return fmt.Errorf("offset %d is in epoch %d, want %d", r.offset, epoch, r.epoch)
		}
	}
	if err := m.checkCommitted(l, rng, present); err != nil {
		return err
	}
	return checkTimes(l, rng, present)
}

// checkStored returns the stored records with their outcomes.
func (m *model) checkStored(stored []modelRecord, compact bool) (present []modelRecord, err error) {
	want := m.records()
	newest, hasOlder := map[string]int64{}, map[string]bool{}
	for _, r := range want {
		if r.outcome == visible && r.offset < m.committed {
			newest[r.key] = r.offset
		}
	}
	for _, r := range want {
		if len(stored) > 0 && stored[0].offset <= r.offset {
			if stored[0].outcome = r.outcome; stored[0] != r {
				return nil, fmt.Errorf("read %+v, want %+v", stored[0], r)
			}
			stored, present = stored[1:], append(present, r)
			hasOlder[r.key] = hasOlder[r.key] || r.outcome == visible
			continue
		}
		removable := r.outcome == aborted || r.outcome == control ||
			r.outcome == visible && (newest[r.key] > r.offset || r.isTombstone() && !hasOlder[r.key])
		if !compact || !removable || r.offset >= m.committed {
			return nil, fmt.Errorf("%+v is lost", r)
		}
	}
	if len(stored) > 0 {
		return nil, fmt.Errorf("%+v was never written", stored[0])
	}
	return present, nil
}

func (m *model) checkCommitted(l *Log, rng *rand.Rand, present []modelRecord) error {
	lastStable := max(m.committed, m.start)
	if i := slices.IndexFunc(present, func(r modelRecord) bool { return r.outcome == undecided }); i >= 0 {
		lastStable = min(lastStable, present[i].offset)
	}
	// A transaction whose first records retention has deleted holds it at the start.
	got := l.Offsets().LastStable
	if got != lastStable && (got != m.start || !m.hasUndecidedBelowStart()) {
		return fmt.Errorf("the last stable offset is %d, want %d", got, lastStable)
	}
	want := slices.DeleteFunc(slices.Clone(present), func(r modelRecord) bool { return r.outcome != visible || r.offset >= got })
	read, err := fetch(l, rng, ToLastStable)
	if err == nil && !slices.Equal(read, want) {
		err = fmt.Errorf("read_committed gives %+v, want %+v", read, want)
	}
	return err
}

func (m *model) hasUndecidedBelowStart() bool {
	whole := model{batches: m.batches, committed: m.committed}
	return slices.ContainsFunc(whole.records(), func(r modelRecord) bool { return r.outcome == undecided && r.offset < m.start })
}

func checkTimes(l *Log, rng *rand.Rand, present []modelRecord) error {
	if len(present) == 0 {
		return nil
	}
	timestamp, below := present[rng.IntN(len(present))].timestamp+rng.Int64N(2), present[rng.IntN(len(present))].offset+rng.Int64N(3)
	var first, greatest TimedOffset
	for _, r := range slices.Backward(present) {
		if r.offset < below && r.timestamp >= timestamp {
			first = TimedOffset{r.offset, r.timestamp, r.epoch}
		}
		if r.offset < below && r.timestamp >= greatest.Timestamp {
			greatest = TimedOffset{r.offset, r.timestamp, r.epoch}
		}
	}
	if got, _, err := l.OffsetForTime(timestamp, below); err != nil || got != first {
		return fmt.Errorf("time %d below %d gives %+v, want %+v: %w", timestamp, below, got, first, err)
	}
	if got, _, err := l.OffsetOfMaxTimestamp(below); err != nil || got != greatest {
		return fmt.Errorf("the greatest time below %d is at %+v, want %+v: %w", below, got, greatest, err)
	}
	return nil
}
