package storage

import "encoding/binary"

// AbortedTransaction tells a read_committed consumer which records to drop.
type AbortedTransaction struct {
	ProducerID  int64
	FirstOffset int64
}

// abort is one entry of a .txnindex file.
type abort struct {
	AbortedTransaction
	markerOffset int64
	// lastStable bounds the search: no transaction that is aborted later starts below it.
	lastStable int64
}

func (s *segment) noteAbort(a abort) {
	s.aborts.tail = binary.BigEndian.AppendUint16(s.aborts.tail, 0)
	for _, field := range [...]int64{a.ProducerID, a.FirstOffset, a.markerOffset, a.lastStable} {
		s.aborts.tail = binary.BigEndian.AppendUint64(s.aborts.tail, uint64(field))
	}
}

func parseAbort(entry []byte) abort {
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(entry[2+8*i:])) }
	return abort{AbortedTransaction{field(0), field(1)}, field(2), field(3)}
}

// abortsBefore counts the segment's abort markers below offset.
func (s *segment) abortsBefore(offset int64) (int, error) {
	return s.aborts.search(func(entry []byte) bool { return parseAbort(entry).markerOffset >= offset }, nil)
}

// abortViews returns views of those segments, from the given one, that hold aborts.
func (l *Log) abortViews(first int) (views []segment) {
	for _, s := range l.segments[first:] {
		if s.aborts.count() > 0 {
			views = append(views, *s)
		}
	}
	return views
}

// eachAbort visits, in marker order, the aborted transactions that overlap [from, to).
func eachAbort(views []segment, from, to int64, visit func(abort)) error {
	for i, done := 0, false; i < len(views) && !done; i++ {
		first, err := views[i].abortsBefore(from)
		if err != nil {
			return err
		}
		err = views[i].aborts.each(first, func(entry []byte) bool {
			a := parseAbort(entry)
			if a.FirstOffset < to {
				visit(a)
			}
			done = a.lastStable >= to
			return !done
		})
		if err != nil {
			return err
		}
	}
	return nil
}
