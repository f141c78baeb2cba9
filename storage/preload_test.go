package storage

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/storage/vfs"
)

func TestPreloadSyncsTheTailsOfAKilledNodeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 2 * parallelSyncs
		f := newFixture(t, syncing)
		var wanted []Wanted
		for _, f.Log = range f.partitions(count) {
			f.put("acks=1")
			wanted = append(wanted, Wanted{f.tp, topicID, f.cfg})
		}
		f.kill()
		f.hook = func(op vfs.Op) error {
			if op.Kind == vfs.OpSync {
				time.Sleep(time.Second)
			}
			return nil
		}
		began := time.Now()
		f.store.Preload(wanted)
		f.partitions(count)
		require.Equal(t, 4*time.Second, time.Since(began), "two waves, each of a segment and a topic id")

		f.hook = nil
		f.losePower()
		for _, f.Log = range f.partitions(count) {
			require.Equal(t, []string{"0:acks=1"}, f.contents(ToEnd))
		}
	})
}
