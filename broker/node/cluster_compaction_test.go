package node

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAbsentReplicaCannotReviveADeletedKey(t *testing.T) {
	withCluster(t, []string{"log.cleaner.backoff.ms=1000"}, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1), "cleanup.policy=compact", "segment.ms=1000", "delete.retention.ms=1000", "min.cleanable.dirty.ratio=0")
		has := func(id int32, entry string) bool { return slices.Contains(c.entries(c.stored(id)), entry) }
		churn := func() { // rolls a segment and gives the cleaner a turn
			time.Sleep(2 * time.Second)
			require.NoError(t, c.produceOnce(1, orders, -1, "other", []byte("x")))
		}
		require.NoError(t, c.produceOnce(1, orders, -1, "key", []byte("old")))
		c.stop(3)
		require.NoError(t, c.produceOnce(1, orders, -1, "key", nil))
		for range 10 {
			churn()
		}
		for _, id := range c.running() {
			require.False(t, has(id, "key=old"), "broker %d has compacted", id)
			require.True(t, has(id, "key"), "broker %d keeps the tombstone for the absent replica", id)
		}

		c.start(3)
		c.await("the key and its tombstone are gone everywhere", func() bool {
			churn()
			return !slices.ContainsFunc(c.running(), func(id int32) bool { return has(id, "key") || has(id, "key=old") })
		})
	})
}
