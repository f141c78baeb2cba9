package transfer

import (
	"context"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/imported"
	"github.com/klamm-io/klamm/protocol/record"
)

// How a copy notices that it may have missed a tombstone or a marker.
//
// Compaction removes a tombstone delete.retention.ms after it has removed the key's older records, and a
// marker that long after its transaction's. A copy that has those records and comes back later finds only
// a gap. It would keep a deleted key, or give an aborted transaction the outcome of its producer's next.
//
// So each cursor has a lease, which begins when nothing that the copy needs had begun to expire:
// before its first fetch, and again at the start of each pass that it completes. A gap that is read
// after the lease has run out is a doubt. Without a gap nothing was removed, however long the pause was.
//
// An import stores no chunk with a doubt, so running it again ends the same way. For that, each topic
// keeps the oldest lease of its partitions in imported.LeaseSetting. A backup notes its doubts.

// lease goes by the wall clock, which runs on while a machine is suspended.
type lease struct{ beganMs, lastsMs int64 }

// endless is how long the lease of a topic lasts that is not compacted.
const endless = math.MaxInt64

func nowMs() int64 { return time.Now().UnixMilli() }

func (l lease) hasRunOut() bool { return nowMs()-l.beganMs > l.lastsMs }

func (l lease) String() string { return fmt.Sprintf("%d+%d", l.beganMs, l.lastsMs) }

// parseLease takes anything else for one that began long ago.
func parseLease(text string) (l lease) {
	if _, err := fmt.Sscanf(text, "%d+%d", &l.beganMs, &l.lastsMs); err != nil {
		return lease{0, endless}
	}
	return l
}

// tombstonesLastMs is zero for a compacted topic that does not say.
func (t topic) tombstonesLastMs() int64 {
	if !strings.Contains(t.effective("cleanup.policy"), "compact") {
		return endless
	}
	ms, _ := strconv.ParseInt(t.effective("delete.retention.ms"), 10, 64)
	return ms
}

// hasGap reports whether an offset from one up to another has no record in the batches.
func hasGap(batches []byte, from, until int64) bool {
	if len(batches) > 0 {
		from = min(from, record.Batch(batches).BaseOffset())
	}
	for b := range batchesOf(batches) {
		from += int64(b.Count())
	}
	return from < until
}

func errMayLackTombstones(ch chunk) error {
	return fmt.Errorf("the source has compacted %v beyond offset %d, and the copy was behind for longer than the topic's "+
		"delete.retention.ms, so it may have missed tombstones or transaction markers; delete that topic on the target, "+
		"and run this again, with a longer delete.retention.ms on the source if the copy did not pause",
		ch.TopicPartition, ch.from)
}

// noteDoubts follows the last read of a backup.
func (c *copier) noteDoubts() {
	for _, cur := range c.cursors {
		if cur.hasDoubt {
			c.notes.add("Topic %s took longer to copy than its delete.retention.ms, so the copy may have keys that were "+
				"deleted and transactions that were aborted meanwhile. Raise that setting, and copy it again.", cur.Topic)
		}
	}
}

// renewLeases follows a complete pass.
func (c *copier) renewLeases(beganMs int64) {
	for _, cur := range c.cursors {
		cur.lease = lease{max(beganMs, cur.lease.beganMs), c.topics[cur.Topic].tombstonesLastMs()}
	}
}

// storeLeases tells the sink of those that have moved on by a twentieth, since each costs it a write of metadata.
func (c *copier) storeLeases(ctx context.Context) error {
	oldest := map[string]lease{}
	for _, cur := range c.cursors {
		if l, ok := oldest[cur.Topic]; cur.lease.lastsMs != endless && (!ok || cur.lease.beganMs < l.beganMs) {
			oldest[cur.Topic] = cur.lease
		}
	}
	maps.DeleteFunc(oldest, func(name string, l lease) bool {
		stored := c.storedLeases[name]
		return l.lastsMs == stored.lastsMs && l.beganMs-stored.beganMs <= l.lastsMs/20
	})
	err := c.sink.storeLeases(ctx, oldest)
	if err == nil {
		maps.Copy(c.storedLeases, oldest)
	}
	return err
}

func (t *target) leases(ctx context.Context, topics []topic) (map[string]lease, error) {
	all, err := t.settings(ctx, kmsg.ConfigResourceTypeTopic, topicNames(topics))
	leases := map[string]lease{}
	for name, s := range all {
		leases[name] = parseLease(s.own[imported.LeaseSetting])
	}
	return leases, err
}

func (t *target) storeLeases(ctx context.Context, leases map[string]lease) error {
	all := changes{}
	for name, l := range leases {
		all[name] = map[string]*string{imported.LeaseSetting: new(l.String())}
	}
	return t.alter(ctx, kmsg.ConfigResourceTypeTopic, all)
}

// A backup never goes on after an interruption, so it needs none.
func (*fileWriter) leases(context.Context, []topic) (map[string]lease, error) { return nil, nil }

func (*fileWriter) storeLeases(context.Context, map[string]lease) error { return nil }
