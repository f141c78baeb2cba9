package storage

import (
	"errors"
	"math"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/epoch"
)

// TimedOffset is a record found by its time.
type TimedOffset struct {
	Offset      int64
	Timestamp   int64
	LeaderEpoch int32
}

// OffsetForTime returns the first record below an offset whose timestamp is at
// least the given one.
func (l *Log) OffsetForTime(timestamp, below int64) (found TimedOffset, ok bool, err error) {
	err = l.consistently(func() error {
		found, ok = TimedOffset{}, false
		return reader{l}.eachRecordSince(&timestamp, below, func(r TimedOffset) bool {
			found, ok = r, true
			return false
		})
	})
	if next := movedTo(err); next != nil {
		return next.OffsetForTime(timestamp, below)
	}
	return found, ok, err
}

// OffsetOfMaxTimestamp returns the first of the records below an offset that
// have the greatest timestamp.
func (l *Log) OffsetOfMaxTimestamp(below int64) (found TimedOffset, ok bool, err error) {
	err = l.consistently(func() error {
		greatest, err := reader{l}.maxIndexedTimestamp(below)
		if err == nil {
			found, ok, err = reader{l}.greatestSince(greatest, below)
		}
		if err == nil && !ok && greatest > 0 {
			// The record that had this time is compacted away, or below the log start.
			found, ok, err = reader{l}.greatestSince(0, below)
		}
		if err == nil && !ok {
			// No record has a time, so all tie at -1 and the first one wins.
			err = reader{l}.eachRecordSince(new(int64(-1)), below, func(r TimedOffset) bool {
				found, ok = r, true
				return false
			})
		}
		return err
	})
	if next := movedTo(err); next != nil {
		return next.OffsetOfMaxTimestamp(below)
	}
	return found, ok, err
}

// maxIndexedTimestamp returns the greatest time that the indexes show for a
// batch that ends in range, or 0.
func (r reader) maxIndexedTimestamp(below int64) (greatest int64, err error) {
	l := r.log
	for _, s := range l.mu.segments.all[l.mu.segments.firstWithNewest(l.mu.start, below):] {
		switch {
		case s.Base >= below || err != nil:
			return greatest, err
		case s.MaxTimestampOffset < l.mu.start:
		case s.MaxTimestampOffset < below:
			greatest = max(greatest, s.MaxTimestamp)
		default:
			var entry [timeEntryBytes]byte
			_, err = s.times.search(func(entry []byte) bool {
				_, last := s.timeEntry(entry)
				return last >= below
			}, entry[:])
			if indexed, last := s.timeEntry(entry[:]); last >= l.mu.start {
				greatest = max(greatest, indexed)
			}
		}
	}
	return greatest, err
}

// greatestSince finds the greatest timestamp that is at least the given one.
func (r reader) greatestSince(timestamp, below int64) (found TimedOffset, ok bool, err error) {
	err = r.eachRecordSince(&timestamp, below, func(at TimedOffset) bool {
		found, ok, timestamp = at, true, at.Timestamp+1
		return at.Timestamp < math.MaxInt64
	})
	return found, ok, err
}

// eachRecordSince visits the records from the log start to below whose
// timestamp is at least *timestamp, which visit may raise, until visit returns false.
func (r reader) eachRecordSince(timestamp *int64, below int64, visit func(TimedOffset) bool) (err error) {
	l := r.log
	start := l.mu.start
	first := max(l.mu.segments.reaching(start), l.mu.segments.firstReachingTime(*timestamp))
	for i := first; i < len(l.mu.segments.all) && l.mu.segments.all[i].Base < below && err == nil; i++ {
		if l.mu.segments.all[i].MaxTimestamp >= *timestamp {
			view := *l.mu.segments.all[i]
			history := l.mu.epochs.Between(view.Base, view.End)
			err = r.unlocked(func() error { return view.eachRecordSince(timestamp, start, below, history, visit) })
		}
	}
	if errors.Is(err, errStopScan) {
		return nil
	}
	return err
}

var errStopScan = errors.New("the scan has found what it sought")

func (s *segment) eachRecordSince(
	timestamp *int64, from, below int64, history epoch.History, visit func(TimedOffset) bool,
) error {
	var entry [timeEntryBytes]byte
	_, err := s.times.search(func(entry []byte) bool {
		indexed, _ := s.timeEntry(entry)
		return indexed >= *timestamp
	}, entry[:])
	if err != nil {
		return err
	}
	_, olderThrough := s.timeEntry(entry[:])
	first, err := s.find(max(from, olderThrough), s.Size)
	if err != nil {
		return err
	}
	scan := s.scan(first.start(), false)
	defer scan.close()
	scan.epochs = history
	for *timestamp <= s.MaxTimestamp && scan.next() && scan.header.BaseOffset() < below {
		if scan.header.MaxTimestamp() < *timestamp {
			continue
		}
		b, err := scan.batch()
		if err != nil {
			return err
		}
		err = b.Each(func(r *record.Record) error {
			inRange := r.Offset >= from && r.Offset < below && r.Timestamp >= *timestamp
			if inRange && !visit(TimedOffset{r.Offset, r.Timestamp, b.LeaderEpoch()}) {
				return errStopScan
			}
			return nil
		})
		if errors.Is(err, errStopScan) {
			return err
		}
		if err != nil {
			return scan.undecodable(err)
		}
	}
	return scan.err
}
