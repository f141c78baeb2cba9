package storage

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// snapshot is the producer state for everything below an offset. It is written
// only after those records are synced, so it never describes records that a
// crash can take away.
//
// The state can be most of a process's memory, so it is never held twice: a
// snapshot shares its producers with the log, and goes to and from its file in chunks.
type snapshot struct {
	producers []*producer
	unstable  []transaction
}

func (s *producerState) snapshot() snapshot {
	shared := make([]*producer, 0, len(s.byID))
	for _, p := range s.byID {
		p.isShared, shared = true, append(shared, p)
	}
	return snapshot{shared, slices.Clone(s.unstable)}
}

func (s snapshot) sort() {
	slices.SortFunc(s.producers, func(a, b *producer) int { return cmp.Compare(a.ID, b.ID) })
}

// writeProducers writes a list with an entry for each producer, by id. The writer keeps any error.
func (s snapshot) writeProducers(w *bufio.Writer, appendEntry func([]byte, *producer) []byte) {
	s.sort()
	entry := kbin.AppendInt32(nil, int32(len(s.producers)))
	_, _ = w.Write(entry)
	for _, p := range s.producers {
		entry = appendEntry(entry[:0], p)
		_, _ = w.Write(entry)
	}
}

// producerBytes is the size of a producer in a .producers file.
const producerBytes = 31 + 32*windowBatches

// encode writes the body of a .producers file.
func (s snapshot) encode(w *bufio.Writer) {
	s.writeProducers(w, func(dst []byte, p *producer) []byte {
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

// encodeForKafka writes the body of a .snapshot file, which Kafka's tools read.
// It has room for one batch of each producer.
func (s snapshot) encodeForKafka(w *bufio.Writer) {
	s.writeProducers(w, func(dst []byte, p *producer) []byte {
		last := p.lastBatch()
		dst = kbin.AppendInt16(kbin.AppendInt64(dst, p.ID), p.Epoch)
		dst = kbin.AppendInt64(kbin.AppendInt32(dst, last.LastSequence), last.LastOffset)
		dst = kbin.AppendInt64(kbin.AppendInt32(dst, int32(last.LastOffset-last.BaseOffset)), p.LastTimestamp)
		return kbin.AppendInt64(kbin.AppendInt32(dst, p.CoordinatorEpoch), p.TransactionStart)
	})
}

func parseProducers(u *unsealer) (producerState, error) {
	var state producerState
	for left := u.count(producerBytes); left > 0 && u.err == nil; left-- {
		r := kbin.Reader{Src: u.take(producerBytes)}
		p := &producer{
			ID: r.Int64(), Epoch: r.Int16(), Batches: uint8(r.Int8()), CoordinatorEpoch: r.Int32(),
			LastTimestamp: r.Int64(), TransactionStart: r.Int64(),
		}
		for i := range p.Window {
			p.Window[i] = sentBatch{r.Int32(), r.Int32(), r.Int64(), r.Int64(), r.Int64()}
		}
		u.require(p.Batches <= windowBatches)
		state.add(p)
	}
	state.unstable = readList[transaction](u)
	return state, u.finish()
}

func (d *folder) readProducers(name string) (producerState, error) {
	file, err := d.cache.fs.OpenReadOnly(d.join(name))
	if err != nil {
		return producerState{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	size, err := file.Size()
	if err != nil {
		return producerState{}, err
	}
	return parseProducers(unsealFile(file, size))
}
