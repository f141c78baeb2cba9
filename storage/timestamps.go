package storage

import (
	"errors"
	"math"

	"github.com/klamm-io/klamm/protocol/record"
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
	err = l.consistently(func() (err error) {
		found, ok, err = l.offsetForTime(timestamp, below)
		return err
	})
	return found, ok, err
}

func (l *Log) offsetForTime(timestamp, below int64) (found TimedOffset, ok bool, err error) {
	start := l.start
	for i := l.segmentReaching(start); i < len(l.segments) && l.segments[i].Base < below && !ok && err == nil; i++ {
		if l.segments[i].MaxTimestamp < timestamp {
			continue
		}
		view := *l.segments[i]
		err = l.unlocked(func() error {
			return view.eachRecordSince(&timestamp, start, below, func(r TimedOffset) bool {
				found, ok = r, true
				return false
			})
		})
	}
	return found, ok, err
}

// OffsetOfMaxTimestamp returns the first of the records below an offset that
// have the greatest timestamp.
func (l *Log) OffsetOfMaxTimestamp(below int64) (found TimedOffset, ok bool, err error) {
	err = l.consistently(func() error {
		greatest, err := l.maxTimestamp(below)
		if ok = false; err == nil && greatest >= 0 {
			found, ok, err = l.offsetForTime(greatest, below)
		}
		return err
	})
	return found, ok, err
}

func (l *Log) maxTimestamp(below int64) (greatest int64, err error) {
	start, greatest := l.start, int64(noTimestamp)
	for i := l.segmentReaching(start); i < len(l.segments) && l.segments[i].Base < below && err == nil; i++ {
		s := l.segments[i]
		switch {
		case s.MaxTimestamp <= greatest:
		case s.Base >= start && s.MaxTimestampOffset < below:
			greatest = s.MaxTimestamp
		default:
			view := *s
			err = l.unlocked(func() (err error) {
				greatest, err = view.maxTimestampBetween(start, below, greatest)
				return err
			})
		}
	}
	return greatest, err
}

// maxTimestampBetween returns the greatest timestamp in [from, below), or
// greatest if none is above that.
func (s *segment) maxTimestampBetween(from, below, greatest int64) (int64, error) {
	// The newest entry below the bound is a floor, if its batch is surely in range.
	var entry [timeEntryBytes]byte
	count, err := s.times.search(func(entry []byte) bool {
		_, last := s.timeEntry(entry)
		return last >= below
	}, entry[:])
	if err != nil {
		return greatest, err
	}
	if count > 0 && from <= s.Base {
		indexed, _ := s.timeEntry(entry[:])
		greatest = max(greatest, indexed)
	}
	if greatest == math.MaxInt64 {
		return greatest, nil
	}
	wanted := greatest + 1
	err = s.eachRecordSince(&wanted, from, below, func(r TimedOffset) bool {
		greatest, wanted = r.Timestamp, r.Timestamp+1
		return greatest < s.MaxTimestamp
	})
	return greatest, err
}

var errStopScan = errors.New("the scan has found what it sought")

// eachRecordSince visits the records in [from, below) whose timestamp is at
// least *timestamp, which visit may raise, until visit returns false.
func (s *segment) eachRecordSince(timestamp *int64, from, below int64, visit func(TimedOffset) bool) error {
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
	for scan.next() && scan.header.BaseOffset() < below {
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
			return nil
		}
		if err != nil {
			return scan.damage("the records of a batch cannot be read: %v", err)
		}
	}
	return scan.err
}
