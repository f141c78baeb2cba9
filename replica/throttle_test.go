package replica

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestThrottleHoldsItsRate(t *testing.T) {
	var limit throttle
	limit.setRate(1000)
	var now instant
	for range 100 {
		now += limit.delay(now)
		limit.spend(500, now)
	}
	// The first second's worth was saved up, and the last fetch overdraws.
	assert.Equal(t, 48500*time.Millisecond, now)
}

func TestThrottleForgets(t *testing.T) {
	var limit throttle
	limit.spend(1<<30, 0)
	assert.Zero(t, limit.delay(0), "no limit is set")

	limit.setRate(1)
	limit.spend(math.MaxInt32, 0)
	assert.Equal(t, throttleMemory, limit.delay(0))

	limit.setRate(math.MaxInt64)
	assert.Zero(t, limit.delay(0), "lifting the limit cancels the debt")
}

func TestParseThrottled(t *testing.T) {
	set := parseThrottled([]string{"0:1", " 2:1 ", "3:2", "", "x:1"}, 1)
	assert.Equal(t, throttledSet{partitions: map[int32]bool{0: true, 2: true}}, set)
	assert.True(t, parseThrottled([]string{"*"}, 1).has(9))
	assert.False(t, parseThrottled(nil, 1).has(0))
}
