package record

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

func TestHeaderFields(t *testing.T) {
	b := plain.batch(sampleRecords(3), func(b *kmsg.RecordBatch) {
		b.FirstSequence, b.Attributes = math.MaxInt32-1, transactionalBit
	})
	b.Stamp(100, 9)
	require.NoError(t, b.CheckCRC())
	header := b[:HeaderSize:HeaderSize]
	require.Equal(t,
		[]any{int64(100), int64(102), len(b), int32(9), int32(0), int32(3), true, false},
		[]any{
			header.BaseOffset(), header.LastOffset(), header.Size(), header.LeaderEpoch(),
			header.LastSequence(), header.Count(), header.IsTransactional(), header.IsControl(),
		})
}

func TestNext(t *testing.T) {
	b := plain.batch(sampleRecords(1))
	for cut := range len(b) {
		_, _, err := Next(b[:cut])
		require.ErrorIs(t, err, ErrShort)
	}
	first, rest, err := Next(slices.Concat(b, make([]byte, 20)))
	require.NoError(t, err)
	require.Equal(t, b, first)
	_, _, err = Next(rest)
	require.ErrorIs(t, err, kerr.CorruptMessage)
}

func TestBuilder(t *testing.T) {
	for codec := range Zstd + 1 {
		header := NoProducer
		header.Codec = codec
		w := NewBuilder(header)
		w.Add(nowMs, nil, []byte("v"))
		w.Add(nowMs-500, []byte{}, nil)
		b := w.Finish()
		require.Equal(t, codec, b.Codec())
		require.EqualValues(t, -1, b.LastSequence())
		require.Equal(t, []string{describe(0, nowMs, nil, []byte("v")), describe(1, nowMs-500, []byte{}, nil)}, contents(t, b))
		validated, err := Validate(slices.Clone(b), lenientRules())
		require.NoError(t, err)
		require.Equal(t, b, validated)
	}
}

func TestMarker(t *testing.T) {
	for kind, commit := range []bool{false, true} {
		want := Marker{ProducerID: 1 << 40, ProducerEpoch: 5, Commit: commit, CoordinatorEpoch: 258}
		b := NewMarkerBatch(want, nowMs)
		require.True(t, b.IsControl() && b.IsTransactional())
		require.Equal(t, []string{describe(0, nowMs, []byte{0, 0, 0, byte(kind)}, []byte{0, 0, 0, 0, 1, 2})}, contents(t, b))

		b, err := Filter(b, func(*Record) bool { return true }, FilterOptions{DeleteHorizonMs: nowMs + 9})
		require.NoError(t, err)
		_, hasHorizon := b.DeleteHorizon()
		require.True(t, hasHorizon)
		got, err := b.Marker()
		require.NoError(t, err)
		require.Equal(t, want, got)
		_, err = emptied(b).Marker()
		require.Error(t, err)
	}
}

func TestFilter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.SampledFrom(framings).Draw(t, "framing")
		kept := rapid.SliceOfN(rapid.Bool(), 1, 6).Draw(t, "kept")
		options := FilterOptions{KeepEmpty: rapid.Bool().Draw(t, "keepEmpty"), DeleteHorizonMs: nowMs + 1e6}
		records := sampleRecords(len(kept))
		records[0].Value = nil
		b := f.batch(records)
		b.Stamp(50, 4)
		var want []string
		for i, text := range contents(t, b) {
			if kept[i] {
				want = append(want, text)
			}
		}

		got, err := Filter(b, func(r *Record) bool { return kept[r.Offset-50] }, options)
		require.NoError(t, err)
		if want == nil && !options.KeepEmpty {
			require.Nil(t, got)
			return
		}
		require.Equal(t, want, contents(t, got))
		require.Equal(t, []any{b.BaseOffset(), b.LastOffset(), b.LastSequence(), b.LeaderEpoch()},
			[]any{got.BaseOffset(), got.LastOffset(), got.LastSequence(), got.LeaderEpoch()})
		horizon, ok := got.DeleteHorizon()
		require.Equal(t, kept[0], ok, "only a kept tombstone starts the clock")
		if ok {
			require.Equal(t, options.DeleteHorizonMs, horizon)
		}

		options.DeleteHorizonMs++
		again, err := Filter(got, func(*Record) bool { return true }, options)
		require.NoError(t, err)
		require.Same(t, &got[0], &again[0], "a horizon never moves")
	})
}

func TestPooledCodersDoNotCrossBubbles(t *testing.T) {
	roundTrip := func(t *testing.T) {
		w := NewBuilder(Header{Codec: Zstd})
		w.Add(nowMs, nil, nil)
		_, err := Validate(w.Finish(), lenientRules())
		require.NoError(t, err)
	}
	for inflaters.Get() != nil {
	}
	for range 3 {
		synctest.Test(t, roundTrip)
	}
	require.False(t, inSynctestBubble())
	roundTrip(t)
}
