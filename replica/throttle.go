package replica

import (
	"math"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// throttleBurst is how much unused allowance a throttle saves up.
	throttleBurst = time.Second
	// throttleMemory is the longest that past traffic holds replication up. In-sync
	// replicas spend without waiting, so their debt needs a limit.
	throttleMemory = 11 * time.Second
)

// throttle limits the rate of replication in one direction. A fetch may
// overdraw it, and later ones then wait until the debt is paid.
type throttle struct {
	mu             sync.Mutex // guards the rest
	bytesPerSecond int64      // 0 for no limit
	paidUntil      instant    // the time by which the bytes spent so far are earned
}

func (t *throttle) setRate(bytesPerSecond int64) {
	if bytesPerSecond < 0 || bytesPerSecond == math.MaxInt64 {
		bytesPerSecond = 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if bytesPerSecond != t.bytesPerSecond {
		t.bytesPerSecond, t.paidUntil = bytesPerSecond, never
	}
}

func (t *throttle) spend(bytes int, now instant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bytesPerSecond == 0 {
		return
	}
	seconds := min(float64(bytes)/float64(t.bytesPerSecond), (throttleMemory + throttleBurst).Seconds())
	cost := time.Duration(seconds * float64(time.Second))
	t.paidUntil = min(max(t.paidUntil, now-throttleBurst)+cost, now+throttleMemory)
}

// delay returns how long throttled replicas have to wait.
func (t *throttle) delay(now instant) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(t.paidUntil-now, 0)
}

// throttledSet is the partitions of a topic whose replica on this broker is throttled.
type throttledSet struct {
	all        bool
	partitions map[int32]bool
}

// parseThrottled picks this broker's entries from a throttled replica list.
func parseThrottled(entries []string, nodeID int32) (set throttledSet) {
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		set.all = set.all || entry == "*"
		partitionText, brokerText, _ := strings.Cut(entry, ":")
		partition, partitionErr := strconv.ParseInt(partitionText, 10, 32)
		broker, brokerErr := strconv.ParseInt(brokerText, 10, 32)
		if partitionErr != nil || brokerErr != nil || int32(broker) != nodeID {
			continue
		}
		if set.partitions == nil {
			set.partitions = map[int32]bool{}
		}
		set.partitions[int32(partition)] = true
	}
	return set
}

func (s throttledSet) has(partition int32) bool { return s.all || s.partitions[partition] }
