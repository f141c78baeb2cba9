package load

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/klamm-io/klamm/protocol/record"
)

// Shape describes the batches that a producer sends.
type Shape struct {
	ValueBytes int
	// MaxBatchBytes is filled with as many records as fit once compressed, and at least one.
	MaxBatchBytes int
	Codec         record.Codec
}

// batch returns the same records for the same seed.
func (s Shape) batch(seed uint64) record.Batch {
	random := rand.New(rand.NewPCG(seed, 0))
	var values [][]byte
	build := func(count int) record.Batch {
		builder := record.NewBuilder(record.Header{Codec: s.Codec})
		for i := range count {
			if i == len(values) {
				values = append(values, event(random, s.ValueBytes))
			}
			builder.Add(time.Now().UnixMilli(), nil, values[i])
		}
		return builder.Finish()
	}
	fits, tooMany := 1, 2
	for s.MaxBatchBytes > 0 && len(build(tooMany)) <= s.MaxBatchBytes {
		fits, tooMany = tooMany, 2*tooMany
	}
	for tooMany-fits > 1 {
		if middle := (fits + tooMany) / 2; len(build(middle)) <= s.MaxBatchBytes {
			fits = middle
		} else {
			tooMany = middle
		}
	}
	return build(fits)
}

// event returns JSON lines cut to size, which compress about as an application's events do.
func event(random *rand.Rand, size int) (text []byte) {
	actions := [...]string{"view", "search", "add_to_cart", "checkout", "refund", "sign_in"}
	for len(text) < size {
		text = fmt.Appendf(text, `{"id":"%016x","user":%d,"action":%q,"price":%d.%02d,"currency":"EUR","accepted":%t}`+"\n",
			random.Uint64(), random.IntN(1e6), actions[random.IntN(len(actions))], random.IntN(500), random.IntN(100), random.IntN(8) > 0)
	}
	return text[:size]
}

// Positions in a batch's header.
const (
	crcAt           = 17
	attributesAt    = 21
	producerIDAt    = 43
	producerEpochAt = 51
	baseSequenceAt  = 53

	transactionalBit = 0x10
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// sign makes an encoded batch the given producer's next.
func sign(batch record.Batch, p producer, sequence int32) {
	if p.transactionalID != nil {
		batch[attributesAt+1] |= transactionalBit
	}
	binary.BigEndian.PutUint64(batch[producerIDAt:], uint64(p.id))
	binary.BigEndian.PutUint16(batch[producerEpochAt:], uint16(p.epoch))
	binary.BigEndian.PutUint32(batch[baseSequenceAt:], uint32(sequence))
	binary.BigEndian.PutUint32(batch[crcAt:], checksum(batch[attributesAt:]))
}
