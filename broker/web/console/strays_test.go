package console

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/broker/tools"
)

func (l logs) newestFirst(t require.TestingT, limit int) newestFirst {
	return newestFirst{
		search: func(spans []tools.Span) (*search, error) {
			s := newSearch(spans, true, plainFilter(t, "", ""), limit)
			return s, s.run(time.Hour, l.read)
		},
		read: l.read,
		since: func(spans []tools.Span, at time.Time) ([]tools.Span, error) {
			spans = slices.Clone(spans)
			for i, span := range spans {
				log := l[span.Partition]
				spans[i].From = span.Until
				if first := slices.IndexFunc(log, func(r *kgo.Record) bool { return !r.Timestamp.Before(at) }); first >= 0 {
					spans[i].From = min(log[first].Offset, span.Until)
				}
			}
			return spans, nil
		},
	}
}

// Each partition has its records of today, and may have a replay of last year's behind them.
func TestNoRunOfOldTimestampsHidesNewerRecords(t *testing.T) {
	const limit = 50
	today := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	rapid.Check(t, func(t *rapid.T) {
		var all logs
		var spans []tools.Span
		for partition := range rapid.Int32Range(2, 4).Draw(t, "partitions") {
			gap := rapid.SampledFrom([]int64{1, 3, 1000}).Draw(t, "gap")
			var log []*kgo.Record
			write := func(count int, from time.Time) {
				for i := range count {
					at := from.Add(time.Duration(i)*time.Hour + time.Duration(partition)*10*time.Minute)
					log = append(log, &kgo.Record{Partition: partition, Offset: gap * int64(len(log)), Timestamp: at})
				}
			}
			write(rapid.IntRange(limit, 200).Draw(t, "records"), today)
			write(rapid.SampledFrom([]int{0, 300, 2000}).Draw(t, "replayed"), today.AddDate(-1, 0, 0))
			all, spans = append(all, log), append(spans, tools.Span{Partition: partition, Until: gap * int64(len(log))})
		}
		want := slices.SortedFunc(slices.Values(slices.Concat(all...)), func(a, b *kgo.Record) int {
			return b.Timestamp.Compare(a.Timestamp)
		})
		for page := range 2 {
			s, _, err := all.newestFirst(t, limit).find(spans)
			require.NoError(t, err)
			spans = s.unread()
			require.Len(t, s.records(), limit)
			for i, shown := range s.records() {
				r := want[page*limit+i]
				require.Equal(t, []any{r.Partition, r.Offset}, []any{shown.Record.Partition, shown.Record.Offset})
			}
		}
	})
}
