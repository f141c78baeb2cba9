package record

import (
	"encoding/binary"
	"io"
	"math"
)

// Header is what a Builder needs to know of a batch before its records.
type Header struct {
	ProducerID    int64
	ProducerEpoch int16
	BaseSequence  int32
	Transactional bool
	Codec         Codec
}

// NoProducer is the header of an uncompressed batch from no idempotent producer.
// The zero Header is not that: 0 is a valid producer id.
var NoProducer = Header{ProducerID: -1, ProducerEpoch: -1, BaseSequence: -1}

// Builder makes one batch, with base offset 0.
type Builder struct {
	batch Batch // uncompressed until Finish
	codec Codec
}

// NewBuilder starts a batch. The header's codec must be one of the five.
func NewBuilder(header Header) *Builder {
	b := make(Batch, HeaderSize, 256)
	b[magicAt] = magic
	b.putInt32(leaderEpochAt, -1)
	b.putInt64(baseTimestampAt, NoTimestamp)
	b.putInt64(maxTimestampAt, NoTimestamp)
	b.putInt64(producerIDAt, header.ProducerID)
	b.putInt16(producerEpochAt, header.ProducerEpoch)
	b.putInt32(baseSequenceAt, header.BaseSequence)
	if header.Transactional {
		b.setAttributes(transactionalBit, transactionalBit)
	}
	return &Builder{batch: b, codec: header.Codec}
}

// Field is one of a record's headers.
type Field struct{ Key, Value []byte }

// Add copies in a record. A nil key or value is null.
func (w *Builder) Add(timestampMs int64, key, value []byte, headers ...Field) {
	b, index := w.batch, w.batch.Count()
	if index == 0 {
		b.putInt64(baseTimestampAt, timestampMs)
	}
	b.putInt64(maxTimestampAt, max(b.MaxTimestamp(), timestampMs))
	b.putInt32(lastOffsetDeltaAt, index)
	b.putInt32(countAt, index+1)
	tail := binary.AppendVarint(make([]byte, 0, binary.MaxVarintLen32), int64(len(headers)))
	for _, header := range headers {
		tail = appendField(appendField(tail, header.Key), header.Value)
	}
	b = appendPrefix(b, timestampMs-b.BaseTimestamp(), index, fieldBytes(key)+fieldBytes(value)+len(tail))
	w.batch = append(appendField(appendField(b, key), value), tail...)
}

// Size returns the size of the batch so far, before compression.
func (w *Builder) Size() int { return len(w.batch) }

// Count returns the number of records so far.
func (w *Builder) Count() int { return int(w.batch.Count()) }

// Finish returns the batch. The Builder cannot be used again.
func (w *Builder) Finish() Batch {
	b := w.batch
	w.batch = nil
	if w.codec == None {
		return b.seal()
	}
	compressed, err := encode(b, w.codec, Levels{}, math.MaxInt32, func(out io.Writer) error {
		_, err := out.Write(b[HeaderSize:])
		return err
	})
	if err != nil {
		// Compression is only a saving, and the batch is as valid without it.
		return b.seal()
	}
	return compressed.seal()
}
