package console

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/broker/tools"
)

// logs holds the records of each partition.
type logs [][]*kgo.Record

// drawLogs leaves gaps between offsets, as compaction and markers do.
func drawLogs(t *rapid.T, isInTimeOrder bool) (all logs, spans []tools.Span) {
	for partition := range rapid.Int32Range(1, 5).Draw(t, "partitions") {
		var log []*kgo.Record
		offset, millis := rapid.Int64Range(0, 1<<62).Draw(t, "start"), int64(1000)
		span := tools.Span{Partition: partition, From: offset}
		for range rapid.IntRange(0, 30).Draw(t, "records") {
			offset += rapid.Int64Range(1, 4).Draw(t, "gap")
			if millis += rapid.Int64Range(0, 9).Draw(t, "later"); !isInTimeOrder {
				millis -= 5
			}
			value := rapid.SampledFrom([]string{"hay", "a Needle"}).Draw(t, "value")
			log = append(log, &kgo.Record{Partition: partition, Offset: offset, Timestamp: time.UnixMilli(millis), Value: []byte(value)})
		}
		span.Until = offset + 1
		all, spans = append(all, log), append(spans, span)
	}
	return all, spans
}

func (l logs) read(windows []tools.Span, visit func(*kgo.Record) error) error {
	for _, w := range windows {
		for _, r := range l[w.Partition] {
			if w.From <= r.Offset && r.Offset < w.Until {
				_ = visit(r) // a search's visit does not fail
			}
		}
	}
	return nil
}

func TestPagesHaveEveryMatchOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		isInTimeOrder, backwards := rapid.Bool().Draw(t, "in time order"), rapid.Bool().Draw(t, "backwards")
		text, limit := rapid.SampledFrom([]string{"", "needle"}).Draw(t, "filter"), rapid.IntRange(1, 12).Draw(t, "limit")
		budget := rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "budget")
		all, spans := drawLogs(t, isInTimeOrder)

		var found []*preview
		for len(spans) > 0 {
			s := newSearch(spans, backwards, plainFilter(t, text, ""), limit)
			require.NoError(t, s.run(budget, all.read))
			require.LessOrEqual(t, len(s.records()), limit)
			require.Less(t, offsetsIn(s.unread()), offsetsIn(spans), "every page makes progress")
			found, spans = append(found, s.records()...), s.unread()
		}
		if backwards {
			slices.Reverse(found)
		}
		want, got := map[int32][]int64{}, map[int32][]int64{}
		for _, r := range slices.Concat(all...) {
			if text == "" || string(r.Value) != "hay" {
				want[r.Partition] = append(want[r.Partition], r.Offset)
			}
		}
		for _, p := range found {
			got[p.Record.Partition] = append(got[p.Record.Partition], p.Record.Offset)
		}
		require.Equal(t, want, got)
		if isInTimeOrder && budget > 0 {
			require.True(t, slices.IsSortedFunc(found, func(a, b *preview) int { return a.Record.Timestamp.Compare(b.Record.Timestamp) }))
		}
	})
}

func TestAStrayTimestampHidesNoPartition(t *testing.T) {
	const day = 24 * 3600 * 1000
	for _, backwards := range []bool{true, false} {
		all, spans := make(logs, 2), []tools.Span{{Partition: 0, Until: 500}, {Partition: 1, Until: 500}}
		for i := range int64(1000) {
			all[i%2] = append(all[i%2], &kgo.Record{Partition: int32(i % 2), Offset: i / 2, Timestamp: time.UnixMilli(2*day + i)})
		}
		all[1][499].Timestamp, all[1][0].Timestamp = time.UnixMilli(day), time.UnixMilli(3*day)
		s := newSearch(spans, backwards, plainFilter(t, "", ""), 100)
		require.NoError(t, s.run(time.Hour, all.read))
		require.Len(t, slices.DeleteFunc(s.records(), func(p *preview) bool { return p.Record.Partition == 0 }), 50)
	}
}

func TestPreviewIsCutBetweenCharacters(t *testing.T) {
	p := newPreview(&kgo.Record{Value: []byte("a" + strings.Repeat("é", 400))}, nil, nil)
	require.Equal(t, "a"+strings.Repeat("é", 255), string(p.Record.Value))
	require.False(t, p.IsWhole)
	require.Nil(t, p.Record.Key)
	require.NotNil(t, newPreview(&kgo.Record{Value: []byte{}}, nil, nil).Record.Value, "an empty value is no tombstone")
}
