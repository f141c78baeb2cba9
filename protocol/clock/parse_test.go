package clock

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTimesAsLibrariesWriteThem(t *testing.T) {
	const ms = 1769851800000
	for text, want := range map[string]int64{
		"1769851800000": ms, "1769851800000.0": ms, "1.7698518e12": ms,
		"2026-01-31T09:30:00Z": ms, "2026-01-31t09:30:00z": ms, "2026-01-31T09:30Z": ms, "20260131T093000Z": ms,
		"2026-01-31 09:30:00+00:00": ms, "2026-01-31 09:30:00.123456Z": ms + 123, "2026-01-31T09:30:00,5+0000": ms + 500,
		"2026-01-31 10:30:00+01": ms, "2026-01-31 04:30:00.000000000 -05:00": ms, "2026-01-31 09:30:00 UTC": ms,
		"2026-01-31 10:30:00 +0100 CET m=+0.1": ms, "2026-01-31T10:30+01:00[Europe/Paris]": ms,
		"Sat, 31 Jan 2026 09:30:00 GMT": ms, "Sat, 31 Jan 2026 15:00:00 +0530": ms,
	} {
		got, err := ParseMs(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"2026-01-31 09:30:00": "has no time zone", "2026-01-31": "has no time zone",
		"2026-01-31 09:30:00 CST": "is neither", "01/02/2026": "is neither", "NaN": "is neither", "": "is neither",
	} {
		_, err := ParseMs(text)
		require.ErrorContains(t, err, want, text)
	}
}

func FuzzParseMs(f *testing.F) {
	f.Add("2026-01-31 10:30:00.5 +0100 CET")
	f.Fuzz(func(t *testing.T, text string) {
		if ms, err := ParseMs(text); err != nil {
			require.Zero(t, ms)
		}
	})
}
