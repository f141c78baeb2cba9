package record

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The tests encode with kmsg and decode with kgo, so this package is never
// checked against itself alone.

const nowMs = 1_800_000_000_000

func lenientRules() Rules {
	return Rules{
		TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: 3_600_000,
		MaxBytes: 1 << 20, Codec: KeepCodec, NowMs: nowMs, AllowZstd: true,
	}
}

// framing is one way in which clients compress.
type framing struct {
	name     string
	codec    Codec
	compress func([]byte) []byte
}

func streamed[W io.WriteCloser](open func(io.Writer) W) func([]byte) []byte {
	return func(data []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		_, _ = w.Write(data)
		_ = w.Close()
		return out.Bytes()
	}
}

func newZstdWriter(w io.Writer) *zstd.Encoder {
	encoder, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithLowerEncoderMem(true))
	return encoder
}

var (
	plain    = framing{"none", None, slices.Clone[[]byte]}
	lz4Frame = framing{"lz4", LZ4, streamed(lz4.NewWriter)}
	framings = []framing{
		plain,
		{"gzip", Gzip, streamed(gzip.NewWriter)},
		{"bare snappy", Snappy, func(data []byte) []byte { return snappy.Encode(nil, data) }},
		{"framed snappy", Snappy, func(data []byte) []byte { return xerial.Encode(nil, data) }},
		lz4Frame,
		{"zstd", Zstd, streamed(newZstdWriter)},
	}
)

func forEachFraming(t *testing.T, test func(*testing.T, framing)) {
	for _, f := range framings {
		t.Run(f.name, func(t *testing.T) { test(t, f) })
	}
}

func sampleRecords(count int) []kmsg.Record {
	records := make([]kmsg.Record, count)
	for i := range records {
		records[i] = kmsg.Record{
			OffsetDelta: int32(i), TimestampDelta64: int64(i % 7),
			Key: fmt.Appendf(nil, "key-%d", i), Value: bytes.Repeat([]byte{byte(i)}, 100),
			Headers: []kmsg.Header{{Key: "h", Value: []byte("v")}, {Key: "null"}},
		}
	}
	return records
}

func encodeRecords(records []kmsg.Record) (data []byte) {
	for _, r := range records {
		body := r.AppendTo(nil)[1:]
		data = append(binary.AppendVarint(data, int64(len(body))), body...)
	}
	return data
}

// wrap returns a sealed batch around compressed records, with MaxTimestamp unset.
func wrap(codec Codec, count int, compressed []byte, edits ...func(*kmsg.RecordBatch)) Batch {
	batch := kmsg.RecordBatch{
		Magic: 2, Attributes: int16(codec), LastOffsetDelta: int32(count - 1), FirstTimestamp: nowMs, MaxTimestamp: -1,
		ProducerID: 7, ProducerEpoch: 3, FirstSequence: 40, NumRecords: int32(count), Records: compressed,
	}
	for _, edit := range edits {
		edit(&batch)
	}
	return Batch(batch.AppendTo(nil)).seal()
}

func (f framing) batch(records []kmsg.Record, edits ...func(*kmsg.RecordBatch)) Batch {
	return wrap(f.codec, len(records), f.compress(encodeRecords(records)), edits...)
}

func describe(offset, timestamp int64, key, value []byte) string {
	return fmt.Sprintf("%d@%d %q(%t)=%q(%t)", offset, timestamp, key, key == nil, value, value == nil)
}

// contents lists b's records, and checks that a client sees the same.
func contents(t require.TestingT, b Batch) (ours []string) {
	require.NoError(t, b.CheckCRC())
	require.NoError(t, b.Each(func(r *Record) error {
		text := describe(r.Offset, r.Timestamp, r.Key, r.Value)
		for key, value := range r.Headers() {
			text += fmt.Sprintf(" %s:%s", key, value)
		}
		ours = append(ours, text)
		return nil
	}))
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true},
		&kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	require.NoError(t, fetched.Err)
	var theirs []string
	for _, r := range fetched.Records {
		text := describe(r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value)
		for _, header := range r.Headers {
			text += fmt.Sprintf(" %s:%s", header.Key, header.Value)
		}
		theirs = append(theirs, text)
	}
	require.Equal(t, theirs, ours)
	return ours
}
