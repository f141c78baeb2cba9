package rate

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var limit = Limit{PerSecond: 10, Burst: time.Second, MaxExcess: time.Minute}

func TestADebtIsPaidAtTheRate(t *testing.T) {
	var meters Meters[string]
	now := time.Unix(1000, 0)
	require.Zero(t, meters.Charge("a", limit, 10, now))
	require.Equal(t, 3*time.Second, meters.Charge("a", limit, 30, now))
	require.Zero(t, meters.Charge("b", limit, 10, now))
	require.Equal(t, 2*time.Second, meters.Charge("a", limit, -10, now))
	require.Equal(t, time.Second, meters.Charge("a", limit, 0, now.Add(time.Second)))

	slower := limit
	slower.PerSecond = 5
	require.Equal(t, 3*time.Second, meters.Charge("a", slower, 0, now.Add(time.Second)))
	require.Equal(t, time.Second, meters.Charge("a", limit, 20, now.Add(time.Hour)), "idle time is not saved up")
}

func TestExtremeRatesStayInRange(t *testing.T) {
	var meters Meters[string]
	now, extreme := time.Unix(1000, 0), limit
	extreme.PerSecond = math.SmallestNonzeroFloat64
	require.Equal(t, time.Minute, meters.Charge("a", extreme, 1, now))
	extreme.PerSecond = math.MaxFloat64
	require.Zero(t, meters.Charge("a", extreme, 1, now))
}

func TestMetersWithoutDebtAreDropped(t *testing.T) {
	var meters Meters[int]
	for client := range 1000 {
		meters.Charge(client, limit, 1, time.Unix(int64(client), 0))
	}
	require.Less(t, len(meters.meters), 100)
}
