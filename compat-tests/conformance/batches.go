package conformance

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const batchHeaderBytes = 61

var codecs = map[kgo.CompressionCodecType]string{
	kgo.CodecNone: "uncompressed", kgo.CodecGzip: "gzip", kgo.CodecSnappy: "snappy", kgo.CodecLz4: "lz4", kgo.CodecZstd: "zstd",
}

func init() {
	add("record batches",
		suite.Wire("rejects malformed batches", rejectsMalformedBatches, kmsg.Produce),
		suite.Wire("rejects malformed records", rejectsMalformedRecords),
		suite.Wire("stores each codec as it came", storesCodecs, kmsg.Produce),
		suite.Wire("accepts framed snappy", acceptsFramedSnappy),
		suite.Wire("rejects lz4 with linked blocks", rejectsLinkedLz4),
		suite.Wire("recompresses to the topic's codec", recompresses),
	)
}

// edited returns the bytes of a batch of three records, with a right checksum, after an edit.
func edited(edit func(*suite.Batch)) []byte {
	b := suite.NewBatch("a", "b", "c")
	edit(&b)
	return b.Bytes()
}

type badRecords struct {
	name string
	data []byte
	want *kerr.Error
}

func refusesAll(t *suite.T, all []badRecords) {
	topic := t.Topic(1)
	for _, bad := range all {
		assert.Equal(t, bad.want, suite.FirstError(suite.Do(t, suite.Produce(topic, 0, bad.data))), bad.name)
	}
	require.Zero(t, t.Offset(topic, 0, suite.Latest), "nothing may be stored")
}

func rejectsMalformedBatches(t *suite.T) {
	good := suite.NewBatch("a", "b", "c").Bytes()
	flipped, tiny := slices.Clone(good), slices.Clone(good)
	flipped[len(flipped)-2] ^= 1
	binary.BigEndian.PutUint32(tiny[8:], 3)
	refusesAll(t, []badRecords{
		{"wrong checksum", flipped, kerr.CorruptMessage},
		{"length below a header's", tiny, kerr.CorruptMessage},
		{"no batch", []byte{}, kerr.InvalidRecord},
		{"cut short", good[:len(good)-1], kerr.InvalidRecord},
		{"two batches", slices.Concat(good, good), kerr.InvalidRecord},
		{"magic 1", edited(func(b *suite.Batch) { b.Magic = 1 }), kerr.InvalidRecord},
		{"magic 3", edited(func(b *suite.Batch) { b.Magic = 3 }), kerr.CorruptMessage},
		{"base offset", edited(func(b *suite.Batch) { b.FirstOffset = 5 }), kerr.InvalidRecord},
		{"count and last offset disagree", edited(func(b *suite.Batch) { b.LastOffsetDelta = 5 }), kerr.InvalidRecord},
		{"no records", suite.NewBatch().Bytes(), kerr.InvalidRecord},
		{"control batch", edited(func(b *suite.Batch) { b.Attributes = suite.ControlBit }), kerr.InvalidRecord},
		{"negative sequence", suite.NewBatch("a").From(7, 0, -1).Bytes(), kerr.InvalidRecord},
	})
}

func rejectsMalformedRecords(t *suite.T) {
	var all []badRecords
	for _, codec := range []kgo.CompressionCodecType{kgo.CodecNone, kgo.CodecGzip} {
		bad := func(name string, want *kerr.Error, edit func(*suite.Batch)) {
			all = append(all, badRecords{codecs[codec] + ": " + name, edited(func(b *suite.Batch) {
				*b = b.Compressed(codec)
				edit(b)
			}), want})
		}
		bad("fewer records than counted", kerr.InvalidRecord, func(b *suite.Batch) { b.Items = b.Items[:2] })
		bad("more records than counted", kerr.InvalidRecord, func(b *suite.Batch) { b.NumRecords, b.LastOffsetDelta = 2, 1 })
	}
	all = append(all,
		badRecords{"last record cut short", edited(func(b *suite.Batch) { b.Records = b.Payload()[:len(b.Payload())-2] }), kerr.InvalidRecord})
	refusesAll(t, all)
}

func storesCodecs(t *suite.T) {
	topic := t.Topic(1)
	for codec := range kgo.CodecZstd + 1 {
		b := suite.NewBatch(strings.Repeat("a", 500), "b").Compressed(codec)
		if codec == kgo.CodecZstd && t.Version(kmsg.Produce) < firstProduceWithZstd {
			refuses(t, topic, b, kerr.UnsupportedCompressionType)
			continue
		}
		stored := t.Read(topic, 0, t.Append(topic, 0, b))[0]
		require.Equal(t, codec, stored.Codec())
		require.Equal(t, b.Bytes()[batchHeaderBytes:], stored.Records)
	}
}

func acceptsFramedSnappy(t *suite.T) {
	topic, b := t.Topic(1), suite.NewBatch("a", "b").Compressed(kgo.CodecSnappy)
	b.Records = xerial.Encode(nil, b.Payload())
	t.Append(topic, 0, b)
	require.Equal(t, []string{"a", "b"}, suite.Values(t.Read(topic, 0, 0)))
}

func rejectsLinkedLz4(t *suite.T) {
	topic, b := t.Topic(1), suite.NewBatch("a").Compressed(kgo.CodecLz4)
	// An lz4 frame of one stored block. Its flags and their checksum say whether blocks are independent.
	frame := func(flags, checksum byte) []byte {
		const stored = 1 << 31
		header := binary.LittleEndian.AppendUint32([]byte{0x04, 0x22, 0x4d, 0x18, flags, 0x40, checksum}, stored|uint32(len(b.Payload())))
		return slices.Concat(header, b.Payload(), []byte{0, 0, 0, 0})
	}
	b.Records = frame(0x40, 0xc0)
	require.NotNil(t, suite.FirstError(suite.Do(t, suite.Produce(topic, 0, b.Bytes()))))
	b.Records = frame(0x60, 0x82)
	require.Zero(t, t.Append(topic, 0, b))
}

func recompresses(t *suite.T) {
	for target := range kgo.CodecZstd + 1 {
		topic := t.Topic(1, "compression.type="+codecs[target])
		for _, source := range []kgo.CompressionCodecType{kgo.CodecNone, kgo.CodecGzip} {
			stored := t.Read(topic, 0, t.Append(topic, 0, suite.NewBatch("a", "b").Compressed(source)))
			require.Equal(t, target, stored[0].Codec())
			require.Equal(t, []string{"a", "b"}, suite.Values(stored))
			if target == kgo.CodecSnappy {
				require.Equal(t, "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01", string(stored[0].Records[:16]))
			}
		}
	}
}
