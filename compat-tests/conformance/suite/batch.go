package suite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The attribute bits of a batch.
const (
	CodecBits         int16 = 0x07
	LogAppendTimeBit  int16 = 0x08
	TransactionalBit  int16 = 0x10
	ControlBit        int16 = 0x20
	lengthFieldEnd          = 12
	checksumFieldEnd        = 21
	checksumFieldSize       = 4
)

// BaseTime is the timestamp of the records that NewBatch makes: half a day ago.
// The comparison does not take that for a clock reading, and Kafka, which
// expires a producer a day after its last record's timestamp, does not act on it.
var BaseTime = time.Now().Add(-12 * time.Hour).Truncate(time.Hour).UnixMilli()

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is a record batch with its records decoded. Any field may be set to something wrong.
type Batch struct {
	kmsg.RecordBatch
	Items []kmsg.Record
}

// NewBatch returns a valid uncompressed batch with one record for each value.
// Record i has the key "k<i>" and the timestamp BaseTime + i.
func NewBatch(values ...string) Batch {
	last := int32(len(values) - 1)
	b := Batch{RecordBatch: kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: last, NumRecords: last + 1,
		FirstTimestamp: BaseTime, MaxTimestamp: BaseTime + int64(last),
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}}
	for i, value := range values {
		b.Items = append(b.Items, kmsg.Record{
			OffsetDelta: int32(i), TimestampDelta64: int64(i), Key: fmt.Appendf(nil, "k%d", i), Value: []byte(value),
		})
	}
	return b
}

// From makes the batch an idempotent producer's.
func (b Batch) From(producerID int64, epoch int16, sequence int32) Batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producerID, epoch, sequence
	return b
}

// At gives the records these timestamps.
func (b Batch) At(timestamps ...int64) Batch {
	b.FirstTimestamp, b.MaxTimestamp = timestamps[0], timestamps[0]
	for i, timestamp := range timestamps {
		b.Items[i].TimestampDelta, b.Items[i].TimestampDelta64 = 0, timestamp-b.FirstTimestamp
		b.MaxTimestamp = max(b.MaxTimestamp, timestamp)
	}
	return b
}

// Compressed sets the codec.
func (b Batch) Compressed(codec kgo.CompressionCodecType) Batch {
	b.Attributes = b.Attributes&^CodecBits | int16(codec)
	return b
}

// Codec returns the codec in the attributes.
func (b Batch) Codec() kgo.CompressionCodecType {
	return kgo.CompressionCodecType(b.Attributes & CodecBits)
}

// Payload returns the encoded records, uncompressed.
func (b Batch) Payload() []byte {
	var payload []byte
	for _, r := range b.Items {
		r.Length = 0
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		payload = r.AppendTo(payload)
	}
	return payload
}

// Bytes encodes the batch with a right length and checksum. If Records is set, it stands in for Items.
func (b Batch) Bytes() []byte {
	if b.Records == nil {
		b.Records = compress(b.Codec(), b.Payload())
	}
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthFieldEnd-4:], uint32(len(data)-lengthFieldEnd))
	binary.BigEndian.PutUint32(data[checksumFieldEnd-checksumFieldSize:], crc32.Checksum(data[checksumFieldEnd:], castagnoli))
	return data
}

var compressors = map[kgo.CompressionCodecType]kgo.Compressor{
	kgo.CodecGzip:   mustCompressor(kgo.GzipCompression()),
	kgo.CodecSnappy: mustCompressor(kgo.SnappyCompression()),
	kgo.CodecLz4:    mustCompressor(kgo.Lz4Compression()),
	kgo.CodecZstd:   mustCompressor(kgo.ZstdCompression()),
}

var decompressor = kgo.DefaultDecompressor()

func mustCompressor(codec kgo.CompressionCodec) kgo.Compressor {
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		panic(err)
	}
	return compressor
}

func compress(codec kgo.CompressionCodecType, payload []byte) []byte {
	if compressor, ok := compressors[codec]; ok {
		payload, _ = compressor.Compress(new(bytes.Buffer), payload)
	}
	return payload
}

// DecodeBatches decodes and checks fetched bytes. As every consumer must, it
// ignores a last batch that a byte limit cut short.
func DecodeBatches(data []byte) ([]Batch, error) {
	var batches []Batch
	for len(data) >= lengthFieldEnd {
		size := lengthFieldEnd + int(binary.BigEndian.Uint32(data[lengthFieldEnd-4:]))
		if size > len(data) {
			break
		}
		b, err := decodeBatch(data[:size])
		if err != nil {
			return nil, fmt.Errorf("batch %d: %w", len(batches), err)
		}
		batches, data = append(batches, b), data[size:]
	}
	return batches, nil
}

func decodeBatch(data []byte) (b Batch, err error) {
	if err := b.ReadFrom(data); err != nil {
		return b, err
	}
	if uint32(b.CRC) != crc32.Checksum(data[checksumFieldEnd:], castagnoli) {
		return b, errors.New("wrong checksum")
	}
	if b.NumRecords == 0 {
		return b, nil
	}
	payload, err := decompressor.Decompress(b.Records, b.Codec())
	if err != nil {
		return b, err
	}
	for range b.NumRecords {
		length, prefix := binary.Varint(payload)
		if prefix <= 0 || length < 0 || length > int64(len(payload)-prefix) {
			return b, errors.New("a record overruns the batch")
		}
		var r kmsg.Record
		if err := r.ReadFrom(payload[:prefix+int(length)]); err != nil {
			return b, err
		}
		b.Items, payload = append(b.Items, r), payload[prefix+int(length):]
	}
	return b, nil
}

// Append produces a batch, which must be accepted, and returns its first offset.
func (t *T) Append(topic Topic, partition int32, b Batch) int64 {
	return OK(t, Produce(topic, partition, b.Bytes())).Topics[0].Partitions[0].BaseOffset
}

// Read fetches the batches of a partition from an offset on.
func (t *T) Read(topic Topic, partition int32, offset int64) []Batch {
	return t.Batches(OK(t, Fetch(topic, partition, offset)).Topics[0].Partitions[0])
}

// Batches decodes one partition of a Fetch reply.
func (t *T) Batches(p kmsg.FetchResponseTopicPartition) []Batch {
	batches, err := DecodeBatches(p.RecordBatches)
	require.NoError(t, err)
	return batches
}

// Offset returns what ListOffsets finds for a timestamp, such as Latest.
func (t *T) Offset(topic Topic, partition int32, timestamp int64) int64 {
	return OK(t, ListOffsets(topic, partition, timestamp)).Topics[0].Partitions[0].Offset
}

// Values returns the values of the batches' records, without those of control batches.
func Values(batches []Batch) []string {
	var values []string
	for _, b := range batches {
		if b.Attributes&ControlBit == 0 {
			for _, r := range b.Items {
				values = append(values, string(r.Value))
			}
		}
	}
	return values
}
