package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestValidateRepairsMaxTimestampInPlace(t *testing.T) {
	forEachFraming(t, func(t *testing.T, f framing) {
		sent := f.batch(sampleRecords(2000))
		want := contents(t, sent)
		require.Len(t, want, 2000)
		got, err := Validate(append(sent, 1, 2, 3)[:len(sent)+3], lenientRules())
		require.NoError(t, err)
		require.Len(t, got, len(sent), "an incomplete second batch is dropped")

		got, err = Validate(sent, lenientRules())
		require.NoError(t, err)
		require.Same(t, &sent[0], &got[0])
		require.EqualValues(t, nowMs+6, got.MaxTimestamp())
		require.Equal(t, want, contents(t, got))
	})
}

func TestValidateRecompresses(t *testing.T) {
	forEachFraming(t, func(t *testing.T, f framing) {
		records := sampleRecords(600)
		records[300].Value = bytes.Repeat([]byte("x"), 2*windowBytes)
		sent := f.batch(records)
		want := contents(t, sent)
		for codec := range Zstd + 1 {
			rules := lenientRules()
			rules.Codec = codec
			if f.codec == None {
				rules.Levels = Levels{Gzip: 9, LZ4: 17, Zstd: -5}
			}
			got, err := Validate(sent, rules)
			require.NoError(t, err)
			require.Equal(t, codec, got.Codec())
			require.Equal(t, []any{int64(7), int16(3), int32(40)}, []any{got.ProducerID(), got.ProducerEpoch(), got.BaseSequence()})
			require.Equal(t, want, contents(t, got))
		}
	})
}

func TestValidateRenumbersRecords(t *testing.T) {
	forEachFraming(t, func(t *testing.T, f framing) {
		records := sampleRecords(3)
		want := contents(t, f.batch(records))
		records[1].OffsetDelta, records[2].OffsetDelta = 0, 900
		got, err := Validate(f.batch(records), lenientRules())
		require.NoError(t, err)
		require.Equal(t, want, contents(t, got))
	})
}

func TestLogAppendTime(t *testing.T) {
	rules := lenientRules()
	rules.LogAppendTime, rules.NowMs = true, 5
	got, err := Validate(plain.batch(sampleRecords(2)), rules)
	require.NoError(t, err, "the producer's clock does not matter")
	require.True(t, got.IsLogAppendTime())
	require.Contains(t, contents(t, got)[1], "1@5 ")

	_, err = Validate(got, rules)
	require.ErrorIs(t, err, kerr.InvalidTimestamp, "a client may not set the flag")
}

func TestValidateErrorCodes(t *testing.T) {
	records := sampleRecords(3)
	good := plain.batch(records)
	edited := func(edit func(*kmsg.RecordBatch)) []byte { return plain.batch(records, edit) }
	poked := func(b []byte, at int, value byte) []byte {
		b = slices.Clone(b)
		b[at] = value
		return b
	}
	raw := func(body ...byte) []byte { return wrap(None, 1, body) }
	frame := lz4Frame.compress(encodeRecords(records))
	// A literal, a copy, and then a copy at distance 0, which S2 reads as "the same again".
	s2Block := []byte{9, 0x00, 'a', 0x01, 1, 0x01, 0}
	_, err := snappy.Decode(nil, s2Block)
	require.NoError(t, err)
	zstdBatch := framings[5].batch(records)

	for name, c := range map[string]struct {
		data []byte
		edit func(*Rules)
		want *kerr.Error
	}{
		"no bytes":                  {nil, nil, kerr.InvalidRecord},
		"incomplete":                {good[:len(good)-1], nil, kerr.InvalidRecord},
		"negative length":           {poked(good, lengthAt, 0x80), nil, kerr.CorruptMessage},
		"header cut by its length":  {poked(poked(good[:40], lengthEnd-1, 28), lengthEnd-2, 0), nil, kerr.CorruptMessage},
		"magic 1":                   {poked(good, magicAt, 1), nil, kerr.InvalidRecord},
		"magic 3":                   {poked(good, magicAt, 3), nil, kerr.CorruptMessage},
		"two batches":               {slices.Concat(good, good), nil, kerr.InvalidRecord},
		"zeros after the batch":     {slices.Concat(good, make([]byte, 12)), nil, kerr.CorruptMessage},
		"early zstd beats two":      {slices.Concat(zstdBatch, good), func(r *Rules) { r.AllowZstd = false }, kerr.UnsupportedCompressionType},
		"base offset beats size":    {poked(good, 7, 1), func(r *Rules) { r.MaxBytes = 10 }, kerr.InvalidRecord},
		"size beats CRC":            {poked(good, 70, 9), func(r *Rules) { r.MaxBytes = len(good) - 1 }, kerr.MessageTooLarge},
		"CRC beats count":           {poked(good, countAt, 9), nil, kerr.CorruptMessage},
		"too large once inflated":   {zstdBatch, func(r *Rules) { r.MaxBytes, r.Codec = len(good)-1, None }, kerr.MessageTooLarge},
		"unknown codec":             {edited(func(b *kmsg.RecordBatch) { b.Attributes = 5 }), nil, kerr.UnknownServerError},
		"control":                   {edited(func(b *kmsg.RecordBatch) { b.Attributes = controlBit }), nil, kerr.InvalidRecord},
		"no records":                {wrap(None, 0, nil), nil, kerr.InvalidRecord},
		"count against last offset": {edited(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 3 }), nil, kerr.InvalidRecord},
		"negative sequence":         {edited(func(b *kmsg.RecordBatch) { b.FirstSequence = -1 }), nil, kerr.InvalidRecord},
		"negative header count":     {raw(12, 0, 0, 0, 1, 1, 1), nil, kerr.InvalidRecord},
		"null header key":           {raw(16, 0, 0, 0, 1, 1, 2, 1, 1), nil, kerr.InvalidRecord},
		"record longer than fields": {raw(14, 0, 0, 0, 1, 1, 0, 0), nil, kerr.InvalidRecord},
		"record shorter":            {raw(10, 0, 0, 0, 1, 1, 0), nil, kerr.InvalidRecord},
		"overlong number":           {raw(22, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 1, 1, 0), nil, kerr.InvalidRecord},
		"not gzip":                  {wrap(Gzip, 1, []byte("plain text, not gzip")), nil, kerr.UnknownServerError},
		"linked lz4 blocks":         {wrap(LZ4, 3, poked(frame, 4, frame[4]&^0x20)), nil, kerr.UnknownServerError},
		"records in a second frame": {wrap(LZ4, 6, slices.Concat(frame, frame)), nil, kerr.InvalidRecord},
		"s2 passed off as snappy":   {wrap(Snappy, 1, s2Block), nil, kerr.UnknownServerError},
		"snappy's length is a lie":  {wrap(Snappy, 1, binary.AppendUvarint(nil, 1<<27)), nil, kerr.UnknownServerError},
	} {
		rules := lenientRules()
		if c.edit != nil {
			c.edit(&rules)
		}
		_, err := Validate(c.data, rules)
		require.ErrorIs(t, err, c.want, name)
	}
	_, err = Validate(raw(12, 0, 0, 0, 1, 1, 0), lenientRules())
	require.NoError(t, err, "the record that the malformed ones are variations of")
}

func TestRecordCountMustMatch(t *testing.T) {
	forEachFraming(t, func(t *testing.T, f framing) {
		for _, claimed := range []int{2, 4, math.MaxInt32} {
			_, err := Validate(wrap(f.codec, claimed, f.compress(encodeRecords(sampleRecords(3)))), lenientRules())
			require.ErrorIs(t, err, kerr.InvalidRecord)
		}
	})
}

func TestRecordLimitAppliesOnlyToCompressedBatches(t *testing.T) {
	forEachFraming(t, func(t *testing.T, f framing) {
		b, rules := f.batch([]kmsg.Record{{Value: make([]byte, 50)}}), lenientRules()
		rules.MaxRecordBytes = 56
		_, err := Validate(b, rules)
		require.NoError(t, err)
		rules.MaxRecordBytes--
		_, err = Validate(b, rules)
		require.Equal(t, f.codec != None, errors.Is(err, kerr.InvalidRecord))
	})
}

func TestRecordErrors(t *testing.T) {
	rules := lenientRules()
	rules.Compacted, rules.TimestampBeforeMaxMs, rules.TimestampAfterMaxMs = true, 10, 20
	refused := func(b Batch, want *kerr.Error) (indexes []int32) {
		_, err := Validate(b, rules)
		require.ErrorIs(t, err, want)
		list, ok := errors.AsType[*RecordErrors](err)
		require.True(t, ok)
		for _, r := range list.Records {
			indexes = append(indexes, r.Index)
		}
		return indexes
	}
	for _, f := range framings {
		records := sampleRecords(7)
		records[0].Key, records[1].Key = []byte{}, nil
		records[2].TimestampDelta64, records[3].TimestampDelta64, records[4].TimestampDelta64 = -10, 20, -1-nowMs
		require.Equal(t, []int32{1}, refused(f.batch(records), kerr.InvalidRecord))
		records[5].TimestampDelta64, records[6].TimestampDelta64 = -11, 21
		require.Equal(t, []int32{1, 5, 6}, refused(f.batch(records), kerr.InvalidTimestamp))
	}
	require.Len(t, refused(plain.batch(make([]kmsg.Record, 2*maxRecordErrors)), kerr.InvalidRecord), maxRecordErrors)
}
