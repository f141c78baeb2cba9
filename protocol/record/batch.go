// Package record reads, checks and writes Kafka's record batches (magic 2).
//
// A Batch is the bytes themselves, the same on the wire and on disk. Reading one
// allocates nothing per record, and a compressed one is inflated a window at a
// time. Start reading at [Batch], and then at [Validate], which every produced batch passes.
//
// It is not offered to other programs.
package record

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// Positions in a batch's header. See Batch.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57

	// HeaderSize is the number of bytes before a batch's first record.
	HeaderSize = 61
	// lengthEnd is where the bytes that the length field counts begin.
	lengthEnd = leaderEpochAt
)

// Bits of the attributes.
const (
	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

const (
	magic = 2
	// NoTimestamp is the timestamp of a record that has none.
	NoTimestamp = -1
)

// ErrShort means that the data ends inside a batch.
var ErrShort = errors.New("the data ends inside a record batch")

// Batch is one record batch (KIP-98). Numbers are big-endian.
//
//	at  bytes
//	 0    8   base offset        set by the leader
//	 8    4   length             of all that follows
//	12    4   leader epoch       set by the leader
//	16    1   magic              2
//	17    4   CRC-32C            of all that follows
//	21    2   attributes
//	23    4   last offset delta
//	27    8   base timestamp     or the delete horizon
//	35    8   max timestamp
//	43    8   producer id        ┐
//	51    2   producer epoch     │ -1 unless the producer is idempotent
//	53    4   base sequence      ┘
//	57    4   record count
//	61    …   records            compressed as one; see records.go
//
//	attributes, by bit:
//	│ 15-7   │ 6              │ 5       │ 4             │ 3               │ 2-0   │
//	│ unused │ delete horizon │ control │ transactional │ log append time │ codec │
//
// What the leader sets lies before the CRC, and records hold their offsets and
// timestamps as deltas. So a batch gets its place in a log by a change of 12 bytes,
// with no new checksum and no recompression, and consumers get it as it was produced.
//
// The methods that return a header field need only the first HeaderSize bytes.
type Batch []byte

// Next splits the first batch off data. It checks the length and the magic byte,
// and nothing else. It returns ErrShort if data, even if empty, holds less than
// a whole batch, and CORRUPT_MESSAGE if no batch can start this way.
func Next(data []byte) (b Batch, rest []byte, err error) {
	if len(data) < lengthEnd {
		return nil, data, ErrShort
	}
	length := Batch(data).int32At(lengthAt)
	if length < HeaderSize-lengthEnd {
		return nil, data, corrupt("a batch's length field is %d, less than its header needs", length)
	}
	if len(data) > magicAt && data[magicAt] != magic {
		return nil, data, corrupt("a batch has magic %d; only %d is supported", Batch(data).Magic(), magic)
	}
	if int(length) > len(data)-lengthEnd {
		return nil, data, ErrShort
	}
	size := lengthEnd + int(length)
	return Batch(data[:size:size]), data[size:], nil
}

func corrupt(format string, args ...any) error {
	return protocol.Errorf(kerr.CorruptMessage, format, args...)
}

func invalid(format string, args ...any) error {
	return protocol.Errorf(kerr.InvalidRecord, format, args...)
}

func (b Batch) int16At(at int) int16     { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32At(at int) int32     { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64     { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt16(at int, v int16) { binary.BigEndian.PutUint16(b[at:], uint16(v)) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
func (b Batch) has(bit int16) bool       { return b.int16At(attributesAt)&bit != 0 }

// setAttributes replaces the attribute bits in mask.
func (b Batch) setAttributes(mask, bits int16) {
	b.putInt16(attributesAt, b.int16At(attributesAt)&^mask|bits)
}

// BaseOffset returns the offset of the first record that the batch was written with.
func (b Batch) BaseOffset() int64 { return b.int64At(baseOffsetAt) }

// LastOffset returns the offset of the last record that the batch was written
// with. Compaction changes neither this nor BaseOffset.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.int32At(lastOffsetDeltaAt)) }

// Size returns the length of the whole batch according to its header.
func (b Batch) Size() int { return lengthEnd + int(b.int32At(lengthAt)) }

// LeaderEpoch returns the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32At(leaderEpochAt) }

// Magic returns the version of the format.
func (b Batch) Magic() int8 { return int8(b[magicAt]) }

// CRC returns the stored checksum.
func (b Batch) CRC() uint32 { return uint32(b.int32At(crcAt)) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.int16At(attributesAt) & codecBits) }

// BaseTimestamp returns what the records' timestamps are relative to.
func (b Batch) BaseTimestamp() int64 { return b.int64At(baseTimestampAt) }

// MaxTimestamp returns the greatest timestamp of a record.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch returns the epoch of the producer id.
func (b Batch) ProducerEpoch() int16 { return b.int16At(producerEpochAt) }

// BaseSequence returns the sequence number at BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence returns the sequence number at LastOffset, or -1. After
// math.MaxInt32 comes 0.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() < 0 {
		return -1
	}
	return (b.BaseSequence() + b.int32At(lastOffsetDeltaAt)) & math.MaxInt32
}

// Count returns the number of records, which compaction can bring down to 0.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// IsTransactional reports whether the batch is part of a transaction, or ends one.
func (b Batch) IsTransactional() bool { return b.has(transactionalBit) }

// IsControl reports whether the batch holds a marker in place of data.
func (b Batch) IsControl() bool { return b.has(controlBit) }

// IsLogAppendTime reports whether MaxTimestamp is the time of every record.
func (b Batch) IsLogAppendTime() bool { return b.has(logAppendTimeBit) }

// DeleteHorizon returns the time after which compaction may drop the batch's
// tombstones or marker, if one has been set (KIP-534).
func (b Batch) DeleteHorizon() (timeMs int64, ok bool) {
	if !b.has(deleteHorizonBit) {
		return 0, false
	}
	return b.BaseTimestamp(), true
}

// Stamp gives the batch its place in a log. The CRC stays valid.
func (b Batch) Stamp(baseOffset int64, leaderEpoch int32) {
	b.putInt64(baseOffsetAt, baseOffset)
	b.putInt32(leaderEpochAt, leaderEpoch)
}

// CheckCRC returns CORRUPT_MESSAGE unless the batch matches its checksum.
func (b Batch) CheckCRC() error {
	if len(b) < HeaderSize {
		return corrupt("the batch has %d bytes, less than its header needs", len(b))
	}
	if computed := b.checksum(); computed != b.CRC() {
		return corrupt("the batch's CRC is %#08x but its bytes give %#08x", b.CRC(), computed)
	}
	return nil
}

// checksum looks the table up on each call: the standard library builds it once,
// on first use, which keeps that work out of start-up.
func (b Batch) checksum() uint32 {
	return crc32.Checksum(b[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

// seal sets the length and the CRC, once all else is in place.
func (b Batch) seal() Batch {
	b.putInt32(lengthAt, int32(len(b)-lengthEnd))
	b.putInt32(crcAt, int32(b.checksum()))
	return b
}
