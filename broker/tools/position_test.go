package tools

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParsePosition(t *testing.T) {
	now := time.Date(2026, 3, 8, 12, 0, 0, 0, time.FixedZone("", 3600))
	utc := func(day, hour, minute int) Position {
		return AtTime(time.Date(2026, 3, day, hour, minute, 0, 0, time.UTC))
	}
	for text, want := range map[string]Position{
		"start": Start(), "Latest": End(), "0": AtOffset(0), "1h30m": utc(8, 9, 30), "7d": utc(1, 11, 0), "2026-03-02": utc(1, 23, 0),
		"2026-03-02 10:05:00.000": utc(2, 9, 5), "2026-03-02T10:05Z": utc(2, 10, 5), "1960-01-01": AtTime(time.UnixMilli(0)),
	} {
		got, err := ParsePosition(text, now)
		require.NoError(t, err)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "-1", "-5m", "01/02/2026", "1,000", "9223372036854775808"} {
		_, err := ParsePosition(text, now)
		require.ErrorContains(t, err, "is not a position", text)
	}
}
