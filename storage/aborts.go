package storage

import (
	"encoding/binary"

	"github.com/klamm-io/klamm/storage/producer"
)

// AbortedTransaction tells a read_committed consumer which records to drop.
type AbortedTransaction struct {
	ProducerID  int64
	FirstOffset int64
}

// noteAbort adds an entry to the .txnindex file. Sizes are in bytes:
//
//	| version 2 | producer id 8 | first offset 8 | marker offset 8 | last stable offset 8 |
func (s *segment) noteAbort(a producer.Abort) {
	s.aborts.tail = binary.BigEndian.AppendUint16(s.aborts.tail, 0)
	for _, field := range [...]int64{a.ProducerID, a.FirstOffset, a.MarkerOffset, a.LastStable} {
		s.aborts.tail = binary.BigEndian.AppendUint64(s.aborts.tail, uint64(field))
	}
}

func parseAbort(entry []byte) producer.Abort {
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(entry[2+8*i:])) }
	return producer.Abort{ProducerID: field(0), FirstOffset: field(1), MarkerOffset: field(2), LastStable: field(3)}
}

// abortsBefore counts the segment's abort markers below offset.
func (s *segment) abortsBefore(offset int64) (int, error) {
	return s.aborts.search(func(entry []byte) bool { return parseAbort(entry).MarkerOffset >= offset }, nil)
}

// abortedBetween returns the aborted transactions that overlap [from, to), which
// lies in segment i.
func (r reader) abortedBetween(i int, from, to int64) (aborted []AbortedTransaction, err error) {
	l := r.log
	collect := func(a producer.Abort) { aborted = append(aborted, AbortedTransaction{a.ProducerID, a.FirstOffset}) }
	for done := false; !done && err == nil; i++ {
		if i = l.mu.segments.nextWithAborts(i); i == len(l.mu.segments.all) {
			break
		}
		view := *l.mu.segments.all[i]
		err = r.unlocked(func() (err error) {
			done, err = view.eachAbort(from, to, collect)
			return err
		})
	}
	return aborted, err
}

// eachAbort visits, in marker order, the transactions that overlap [from, to) and
// were aborted in this segment. It is done if later segments can have no more.
func (s *segment) eachAbort(from, to int64, visit func(producer.Abort)) (done bool, err error) {
	first, err := s.abortsBefore(from)
	if err != nil {
		return false, err
	}
	err = s.aborts.each(first, func(entry []byte) bool {
		a := parseAbort(entry)
		if a.FirstOffset < to {
			visit(a)
		}
		done = a.LastStable >= to
		return !done
	})
	return done, err
}
