package seed

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/storage/vfs"
)

// The fake clock begins in 2000.
const oldRecords = "records: [{value: new}, {value: old, partition: 1, timestamp: 1990-01-01T00:00:00Z}]"

func TestATopicMadeForOldRecordsKeepsThem(t *testing.T) {
	inWorld(t, func(w world) {
		w.start(w.options(1, vfs.NewMem(), mustParse(t, "topics: [{name: t, partitions: 2, "+oldRecords+"}]")))
		time.Sleep(6 * time.Minute)
		require.Equal(w, []string{"0@0 new", "1@0 old"}, w.contents())
	})
}

func TestRecordsThatWouldGoAtOnceStopTheStart(t *testing.T) {
	inWorld(t, func(w world) {
		disk, empty := vfs.NewMem(), mustParse(t, "topics: [{name: t, partitions: 2}]")
		require.NoError(w, w.start(w.options(1, disk, empty)).Close())

		file := mustParse(t, "topics: [{name: t, partitions: 2, "+oldRecords+"}]")
		_, err := launch.Start(w.Context(), w.options(1, disk, file))
		require.ErrorContains(w, err, "line 1, 1990-01-01T00:00:00Z, is past the topic's retention.ms=604800000")
		cluster := w.start(w.options(1, disk, empty))
		require.Empty(w, w.contents())
		require.NoError(w, cluster.Close())

		file.AllowExpired = true
		w.start(w.options(1, disk, file))
		require.Equal(w, []string{"0@0 new", "1@0 old"}, w.contents())
	})
	inWorld(t, func(w world) {
		file := mustParse(t, "topics: [{name: t, partitions: 2, settings: {retention.ms: 60000}, "+oldRecords+"}]")
		_, err := launch.Start(w.Context(), w.options(1, vfs.NewMem(), file))
		require.ErrorContains(w, err, "retention.ms=60000")
	})
}
