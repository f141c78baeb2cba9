package storage

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

// caseBlind finds a directory under any spelling of its name.
type caseBlind struct{ vfs.FS }

func (c caseBlind) resolve(path string) string {
	entries, _ := c.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), filepath.Base(path)) {
			return filepath.Join(filepath.Dir(path), entry.Name())
		}
	}
	return path
}

func (c caseBlind) Stat(path string) (fs.FileInfo, error) { return c.FS.Stat(c.resolve(path)) }
func (c caseBlind) MkdirAll(path string) error            { return c.FS.MkdirAll(c.resolve(path)) }
func (c caseBlind) Rename(from, to string) error          { return c.FS.Rename(c.resolve(from), c.resolve(to)) }

func TestTopicsThatDifferOnlyInCaseShareADirectory(t *testing.T) {
	disk, topics := caseBlind{vfs.NewMem()}, []string{"orders", "Orders", "ORDERS"}
	withLogs := func(topics []string, use func(l *Log)) {
		store, err := open(Options{FS: disk, Dirs: []string{"data"}})
		require.NoError(t, err)
		for _, topic := range topics {
			l, err := store.Log(protocol.TopicPartition{Topic: topic}, protocol.UUID{topic[0], topic[1]}, DefaultConfig())
			require.NoError(t, err)
			use(l)
		}
		require.NoError(t, store.Close(1))
	}
	holdsItsOwn := func(l *Log) {
		require.Equal(t, []string{"0:k=" + l.tp.Topic}, (&fixture{T: t, Log: l}).contents(ToEnd))
	}
	var folders []string
	withLogs(topics, func(l *Log) {
		_, err := l.Append(batchOf(record.NoProducer, nowMs(), "k="+l.tp.Topic), AppendOptions{})
		require.NoError(t, err)
		folders = append(folders, filepath.Base(l.folder.join("")))
	})
	require.Equal(t, []string{"orders-0", "Orders-0+1", "ORDERS-0+2"}, folders)
	withLogs(topics, holdsItsOwn)

	// Deleting a topic whose directory is lost must not take its namesake's.
	require.NoError(t, disk.RemoveAll(filepath.Join("data", "Orders-0+1")))
	withLogs(topics[:1], func(l *Log) {
		require.NoError(t, l.store.Delete(protocol.TopicPartition{Topic: "Orders"}, protocol.UUID{'O', 'r'}))
	})
	withLogs([]string{"orders", "ORDERS"}, holdsItsOwn)
}
