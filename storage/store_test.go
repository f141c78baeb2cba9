package storage

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/sealed"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestOpenRefusesWhatIsNotItsOwn(t *testing.T) {
	f := newFixture(t)
	refused := func(want string, change func(*Options)) {
		t.Helper()
		options := f.options
		change(&options)
		_, err := Open(options)
		require.ErrorContains(t, err, want)
	}
	refused("another broker is using it", func(*Options) {})
	require.ErrorContains(t, f.store.BindCluster("other"), `it belongs to cluster "cluster"`)
	f.stop()
	refused("it belongs to node 1, not node 2", func(o *Options) { o.NodeID = 2 })
	refused("names it twice", func(o *Options) { o.Dirs = []string{"data", "./data/"} })
	require.NoError(t, f.mem.MkdirAll("second"))
	ours := string(f.readFile("data/" + metaName))
	for want, meta := range map[string]string{
		"it is a copy of data": ours,
		"newer release":        strings.Replace(ours, "format=1", "format=3", 1),
		"Apache Kafka":         "version=1\nnode.id=1\n",
		"is damaged":           ours[:30],
	} {
		require.NoError(t, writeFile(f.mem, "second/"+metaName, []byte(meta), true))
		refused(want, func(o *Options) { o.Dirs = []string{"data", "second"} })
	}
	require.NoError(t, f.start())
	require.EqualValues(t, 1, f.store.CleanShutdownEpoch(), "a refused start changes nothing")
}

func TestANewerManifestIsRefusedNotRebuilt(t *testing.T) {
	f, _ := stopped(t)
	f.edit(pathOf(manifestName), func(b []byte) []byte {
		binary.BigEndian.PutUint16(b, sealed.Version+1)
		binary.BigEndian.PutUint32(b[2:], sealed.Checksum(b))
		return b
	})
	require.ErrorContains(t, f.start(), "newer release")
}

func TestCleanShutdownEpoch(t *testing.T) {
	f := newFixture(t)
	ids := f.store.DirectoryIDs()
	require.EqualValues(t, -1, f.store.CleanShutdownEpoch())
	f.put("a=1")
	require.NoError(t, f.store.Close(7))
	require.Equal(t, `{"version":0,"brokerEpoch":7}`, string(f.readFile("data/"+cleanShutdownName)))
	require.Equal(t, "0\n1\norders 0 1\n", string(f.readFile("data/"+recoveryPointsName)))
	require.NoError(t, f.start())
	require.NoError(t, f.store.Close(-1))
	require.NoError(t, f.start())
	require.EqualValues(t, 7, f.store.CleanShutdownEpoch())
	f.losePower()
	require.EqualValues(t, -1, f.store.CleanShutdownEpoch())
	require.Equal(t, ids, f.store.DirectoryIDs())
	require.Equal(t, "cluster", f.store.ClusterID())
}

func TestARecreatedTopicInheritsNothing(t *testing.T) {
	f, _ := stopped(t)
	require.NoError(t, f.start())
	require.NoError(t, f.store.Delete(orders, protocol.UUID{9}))
	require.NoError(t, f.Err(), "another topic's deletion")
	l, err := f.store.Log(orders, protocol.UUID{2}, f.cfg)
	require.NoError(t, err)
	require.Equal(t, Offsets{}, l.Offsets())
	require.ErrorIs(t, f.Err(), kerr.NotLeaderForPartition)
	require.True(t, slices.ContainsFunc(f.entries("data"), func(name string) bool { return strings.HasSuffix(name, strayDirSuffix) }))
	f.losePower()
	require.Empty(t, f.store.Stored())
}

func TestTheLongestNameCanBeDeleted(t *testing.T) {
	dir := t.TempDir()
	store, err := Open(Options{FS: vfs.NoSync(vfs.OS()), Dirs: []string{dir}})
	require.NoError(t, err)
	tp := protocol.TopicPartition{Topic: strings.Repeat("x", 249), Partition: 99999}
	l, err := store.Log(tp, topicID, DefaultConfig())
	require.NoError(t, err)
	_, err = l.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{})
	require.NoError(t, err)
	require.NoError(t, store.Delete(tp, topicID))
	require.NoError(t, store.Close(1))
	entries, err := vfs.OS().ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		require.False(t, entry.IsDir(), entry.Name())
	}
}

func TestPartitionsSpreadOverDirectoriesWithinTheFileLimit(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.options.Dirs, f.options.MaxOpenFiles = []string{"data", "b", "c"}, 5 })
	require.NoError(t, f.mem.MkdirAll("data/raft"))
	f.put("k=v")
	for round := range int64(2) {
		for partition := range int32(29) {
			l, err := f.store.Log(protocol.TopicPartition{Topic: "many", Partition: partition}, topicID, f.cfg)
			require.NoError(t, err)
			appended, err := l.Append(batchOf(record.NoProducer, 1, "k=v"), AppendOptions{})
			require.NoError(t, err)
			require.Equal(t, round, appended.BaseOffset)
			require.LessOrEqual(t, f.store.dirs[0].cache.count, 5)
		}
		for _, dir := range f.store.Describe() {
			require.Len(t, dir.Partitions, 10)
			require.Equal(t, 70*(round+1), dir.Partitions[0].Bytes)
		}
		f.restart()
	}
	require.Len(t, f.store.Stored(), 30)
	require.Contains(t, f.entries("data"), "raft")
}

func TestAPartitionCanBeMovedBetweenDirectoriesWhileStopped(t *testing.T) {
	f, contents := stopped(t)
	require.NoError(t, f.mem.MkdirAll("second"))
	require.NoError(t, f.mem.Rename(pathOf(""), "second/orders-0"))
	f.options.Dirs = []string{"data", "second"}
	require.NoError(t, f.start())
	require.Equal(t, contents, f.contents(ToEnd))
	f.restart()
	require.EqualValues(t, 1, f.store.CleanShutdownEpoch())
}

func TestAStartReadsOnlyWhatFollowsTheLastCheckpoint(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.cfg.SegmentBytes = 100_000 })
	f.putMany(5000)
	read := 0
	f.hook = func(op vfs.Op) error {
		if op.Kind == vfs.OpRead && strings.HasSuffix(op.Name, logSuffix) {
			read += op.Bytes
		}
		return nil
	}
	f.restart()
	require.Zero(t, read)
	f.putMany(10)
	f.kill()
	require.Equal(t, 10*74, read)
}
