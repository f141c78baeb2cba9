package producer

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/storage/sealed"
)

// Snapshot is the producer state for everything below an offset. It is written
// only after those records are synced, so it never describes records that a
// crash can take away.
//
// The state can be most of a process's memory, so it is never held twice: a
// snapshot shares its producers with the log, and goes to and from its file in chunks.
type Snapshot struct {
	producers []*entry
	unstable  []transaction
}

// Snapshot returns the state as it is now. Writing it needs no lock.
func (s *State) Snapshot() Snapshot {
	shared := make([]*entry, 0, len(s.byID))
	for _, p := range s.byID {
		p.isShared, shared = true, append(shared, p)
	}
	return Snapshot{shared, slices.Clone(s.unstable)}
}

func (s Snapshot) sort() {
	slices.SortFunc(s.producers, func(a, b *entry) int { return cmp.Compare(a.ID, b.ID) })
}

// writeProducers writes a list with an entry for each producer, by id. The writer keeps any error.
func (s Snapshot) writeProducers(w *bufio.Writer, appendEntry func([]byte, *entry) []byte) {
	s.sort()
	encoded := kbin.AppendInt32(nil, int32(len(s.producers)))
	_, _ = w.Write(encoded)
	for _, p := range s.producers {
		encoded = appendEntry(encoded[:0], p)
		_, _ = w.Write(encoded)
	}
}

// entryBytes is the size of a producer in a .producers file.
const entryBytes = 31 + 32*WindowBatches

// Encode writes the body of a .producers file, which is sealed. Sizes are in bytes:
//
//	body         | count 4 | producers, by id | count 4 | transactions, by first offset |
//	producer     | id 8 | epoch 2 | batches in use 1 | coordinator epoch 4 | last timestamp 8 |
//	             | transaction start 8 | five batches, oldest first |
//	batch        | first sequence 4 | last sequence 4 | base offset 8 | last offset 8 | timestamp 8 |
//	transaction  | producer id 8 | first offset 8 | marker offset 8 |
func (s Snapshot) Encode(w *bufio.Writer) {
	s.writeProducers(w, func(dst []byte, p *entry) []byte {
		dst = append(kbin.AppendInt16(kbin.AppendInt64(dst, p.ID), p.Epoch), p.Batches)
		dst = kbin.AppendInt32(dst, p.CoordinatorEpoch)
		dst = kbin.AppendInt64(kbin.AppendInt64(dst, p.LastTimestamp), p.TransactionStart)
		for _, b := range &p.Window {
			dst = kbin.AppendInt32(kbin.AppendInt32(dst, b.FirstSequence), b.LastSequence)
			dst = kbin.AppendInt64(kbin.AppendInt64(kbin.AppendInt64(dst, b.BaseOffset), b.LastOffset), b.Timestamp)
		}
		return dst
	})
	_ = binary.Write(w, binary.BigEndian, int32(len(s.unstable)))
	_ = binary.Write(w, binary.BigEndian, s.unstable)
}

// EncodeForKafka writes the body of a .snapshot file, which Kafka's tools read.
// It has room for one batch of each producer, too few to recognize every retry after a restart:
//
//	body      | count 4 | producers, by id |
//	producer  | id 8 | epoch 2 | last sequence 4 | last offset 8 | offset delta 4 | timestamp 8 |
//	          | coordinator epoch 4 | transaction start 8 |
func (s Snapshot) EncodeForKafka(w *bufio.Writer) {
	s.writeProducers(w, func(dst []byte, p *entry) []byte {
		last := p.lastBatch()
		dst = kbin.AppendInt16(kbin.AppendInt64(dst, p.ID), p.Epoch)
		dst = kbin.AppendInt64(kbin.AppendInt32(dst, last.LastSequence), last.LastOffset)
		dst = kbin.AppendInt64(kbin.AppendInt32(dst, int32(last.LastOffset-last.BaseOffset)), p.LastTimestamp)
		return kbin.AppendInt64(kbin.AppendInt32(dst, p.CoordinatorEpoch), p.TransactionStart)
	})
}

// ReadSnapshot reads the body of a .producers file.
func ReadSnapshot(u *sealed.Reader) (State, error) {
	var state State
	for left := u.Count(entryBytes); left > 0 && u.Err() == nil; left-- {
		r := kbin.Reader{Src: u.Take(entryBytes)}
		p := &entry{
			ID: r.Int64(), Epoch: r.Int16(), Batches: uint8(r.Int8()), CoordinatorEpoch: r.Int32(),
			LastTimestamp: r.Int64(), TransactionStart: r.Int64(),
		}
		for i := range p.Window {
			p.Window[i] = BatchMetadata{r.Int32(), r.Int32(), r.Int64(), r.Int64(), r.Int64()}
		}
		u.Require(p.Batches <= WindowBatches)
		state.add(p)
	}
	state.unstable = sealed.ReadList[transaction](u)
	return state, u.Finish()
}
