package clock

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const month = 30 * 24 * time.Hour

func msFromNow(d time.Duration) int64 { return time.Now().Add(d).UnixMilli() }

func TestJumpsAreBelievedOnlyIfSmallOrLasting(t *testing.T) {
	for _, c := range []struct{ jump, stamps, deletes time.Duration }{
		{Tolerance, Tolerance, Tolerance},
		{-Tolerance, -Tolerance, -Tolerance},
		{month, month, 0},
		{-month, 0, -month},
	} {
		synctest.Test(t, func(t *testing.T) {
			var skew time.Duration
			w := New(Memory{}, func() time.Duration { return skew })
			skew = c.jump
			time.Sleep(Probation - time.Second)
			w.Review()
			require.Equal(t, msFromNow(c.stamps), w.NowMs())
			require.Equal(t, msFromNow(c.deletes), w.ReachedMs())

			time.Sleep(time.Second)
			memory, aheadMs := w.Review()
			require.Zero(t, aheadMs)
			require.Equal(t, Memory{BelievedMs: msFromNow(c.jump)}, memory)
			require.Equal(t, msFromNow(c.jump), w.NowMs())
			require.Equal(t, msFromNow(c.jump), w.ReachedMs())
		})
	}
}

func TestJumpInDoubtAgesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var skew time.Duration
		w := New(Memory{}, func() time.Duration { return skew })
		before := w.NowMs()
		skew = month
		after := w.NowMs()
		time.Sleep(time.Minute)
		require.EqualValues(t, 60_000, w.AgeMs(before))
		require.EqualValues(t, 60_000, w.AgeMs(after))

		skew = 0
		require.Equal(t, msFromNow(0), w.NowMs(), "a clock that is set right again is believed at once")
	})
}

func TestProbationAddsUpOverShortRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory, _ := New(Memory{}, nil).Review()
		for run := 1; run <= 4; run++ {
			time.Sleep(month)
			w := New(memory, nil)
			time.Sleep(Probation / 4)
			var aheadMs int64
			memory, aheadMs = w.Review()
			require.Equal(t, int64(run%4)*month.Milliseconds(), aheadMs)
		}
	})
}
