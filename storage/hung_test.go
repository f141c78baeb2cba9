package storage

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/storage/vfs"
)

// hang makes the syncs under a path wait, until the returned function is called.
func (f *fixture) hang(prefix string) (resume func()) {
	resumed := make(chan struct{})
	f.hook = func(op vfs.Op) error {
		if (op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir) && strings.HasPrefix(op.Name, prefix) {
			<-resumed
		}
		return nil
	}
	return sync.OnceFunc(func() { close(resumed) })
}

// Each case reaches a sync by another way.
func TestNoSyncIsMadeUnderALogsMutex(t *testing.T) {
	for name, act := range map[string]func(f *fixture){
		"first append": func(f *fixture) {
			require.NoError(f, f.store.Delete(orders, topicID))
			f.Log = f.partitions(1)[0]
			f.put("a=1")
		},
		"truncation": func(f *fixture) { require.NoError(f, f.TruncateTo(4)) },
		"reset":      func(f *fixture) { require.NoError(f, f.ResetTo(100)) },
		"long gap":   func(f *fixture) { require.NoError(f, f.AppendReplicated(stamped(1<<33, 0, "a=1"))) },
		"failed write": func(f *fixture) {
			check := f.hook
			f.hook = func(op vfs.Op) error { return errors.Join(check(op), fullDisk(op)) }
			_, err := appendAcksAll(f.Log, "a=1")
			require.True(f, IsShortage(err))
			require.NoError(f, f.Prepare())
		},
		"damage": func(f *fixture) {
			f.edit(segmentPath(0), flip(70))
			_, err := f.Read(0, ReadOptions{MaxBytes: 1 << 20})
			require.ErrorContains(f, err, "damaged")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, smallSegments)
			f.putMany(10)
			require.NoError(t, f.checkpointer.flush(1))
			f.restart()
			syncs := 0
			f.hook = func(op vfs.Op) error {
				if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
					syncs++
					if assert.True(t, f.mu.TryLock(), "%+v", op) {
						f.mu.Unlock()
					}
				}
				return nil
			}
			act(f)
			f.hook = nil
			assert.Positive(t, syncs)
		})
	}
}

func TestAPreparedAppendNeverSyncs(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.Prepare())
	assert.Empty(t, f.syncsDuring(func() {
		_, err := appendAcksAll(f.Log, "a=1")
		require.NoError(t, err)
		count := f.hook
		for _, f.hook = range []func(vfs.Op) error{
			func(op vfs.Op) error { return errors.Join(count(op), fullDisk(op)) }, count,
		} {
			_, err = appendAcksAll(f.Log, "b=2")
			require.True(t, IsShortage(err))
		}
	}))
	f.put("c=3")
	assert.Equal(t, []string{"0:a=1", "1:c=3"}, f.contents(ToEnd))
}

func TestAnAppendWaitsForATruncationButOffsetsDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.put("a=1", "b=2")
		resume := f.hang("data")
		defer resume()
		var both sync.WaitGroup
		both.Go(func() { assert.NoError(t, f.TruncateTo(1)) })
		synctest.Wait()
		both.Go(func() { f.put("c=3") })
		synctest.Wait()
		assert.EqualValues(t, 1, f.Offsets().End)

		resume()
		both.Wait()
		assert.Equal(t, []string{"0:a=1", "1:c=3"}, f.contents(ToEnd))
	})
}

func TestAHungDirectoryHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, live, syncing, compacted, func(f *fixture) {
			f.options.Dirs, f.cfg.Delete, f.cfg.RetentionMs = []string{"data", "other"}, true, time.Hour.Milliseconds()
		})
		hung, logs := f.Log, f.partitions(4)
		require.Equal(t, []string{"other", "data"}, []string{logs[0].dir.path, logs[1].dir.path})
		for _, f.Log = range append(logs, hung) {
			f.ack("k=0")
		}
		synctest.Wait()

		// Every kind of work gets stuck in the first directory.
		resume := f.hang("data")
		defer resume()
		f.put("k=1", "k=2", "k=3", "k=4", "k=5")
		var stuck sync.WaitGroup
		stuck.Go(func() { assert.NoError(t, f.store.Delete(logs[1].tp, topicID)) })
		time.Sleep(2 * time.Minute)

		require.NoError(t, f.store.Delete(logs[0].tp, topicID))
		var err error
		f.Log, err = f.store.Log(payments, topicID, f.cfg)
		require.NoError(t, err)
		require.Equal(t, "other", f.dir.path)
		f.ack("k=1", "k=2", "k=3", "k=4", "k=5")
		f.SetHighWatermark(5)
		time.Sleep(2 * time.Minute)
		assert.Positive(t, f.CleanedOffset())
		for _, name := range []string{recoveryPointsName, highWatermarksName} {
			assert.Contains(t, string(f.readFile(filepath.Join("other", name))), "payments 0 5")
		}
		assert.NotContains(t, strings.Join(f.entries("other"), " "), deleteDirSuffix)
		time.Sleep(2 * time.Hour)
		assert.Zero(t, f.Size(), "retention")

		resume()
		stuck.Wait()
	})
}
