package server

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestADeadlineIsNeverEarlyAndSeldomMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inForce time.Time
		moves := 0
		d := deadline{set: func(at time.Time) error { inForce, moves = at, moves+1; return nil }}
		extend := func(timeout time.Duration) {
			require.NoError(t, d.extend(timeout))
			require.WithinRange(t, inForce, time.Now().Add(timeout), time.Now().Add(timeout+timeout/1000))
		}
		for range 1000 {
			extend(100 * time.Second)
			time.Sleep(time.Millisecond)
		}
		require.Equal(t, 10, moves)
		extend(time.Second)
		require.NoError(t, d.moveTo(time.Unix(1, 0)))
		extend(time.Second)
		require.NoError(t, d.extend(0))
		require.Zero(t, inForce)
	})
}
