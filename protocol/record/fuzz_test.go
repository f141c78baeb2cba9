package record

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzValidate holds that no input panics, and that whatever is accepted can be
// read, filtered and accepted again.
func FuzzValidate(f *testing.F) {
	for _, framing := range framings {
		f.Add([]byte(framing.batch(sampleRecords(3))), true, false)
	}
	f.Add([]byte(NewMarkerBatch(Marker{Commit: true}, nowMs)), false, true)
	f.Fuzz(func(t *testing.T, data []byte, seal, inflate bool) {
		data = slices.Clone(data)
		if seal && len(data) >= HeaderSize {
			Batch(data).seal() // or hardly any mutation would get past the CRC
		}
		if b, _, err := Next(data); err == nil {
			_ = b.Each(func(r *Record) error {
				for range r.Headers() {
				}
				return nil
			})
			_, _ = b.Marker()
		}

		rules := lenientRules()
		if inflate {
			rules.Codec = None
		}
		b, err := Validate(data, rules)
		if err != nil {
			return
		}
		var count int64
		odd, err := Filter(b, func(r *Record) bool {
			require.Equal(t, count, r.Offset)
			require.LessOrEqual(t, r.Timestamp, b.MaxTimestamp())
			count++
			return r.Offset%2 == 1
		}, FilterOptions{KeepEmpty: true, DeleteHorizonMs: nowMs})
		require.NoError(t, err)
		require.EqualValues(t, b.Count(), count)
		require.EqualValues(t, count/2, odd.Count())
		require.NoError(t, odd.Each(func(*Record) error { return nil }))
		again, err := Validate(slices.Clone(b), rules)
		require.NoError(t, err)
		require.Equal(t, b, again)
	})
}
