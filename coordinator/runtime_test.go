package coordinator_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

// table is a map from keys to values that refuses the key "poison".
type table struct {
	values  map[string]string
	pending map[int64][2]string
	changed []protocol.UUID
}

func (m *table) Apply(e coordinator.Entry) error {
	switch {
	case string(e.Key) == "poison":
		return errors.New("unreadable")
	case e.ProducerID != coordinator.NoProducer:
		m.pending[e.ProducerID] = [2]string{string(e.Key), string(e.Value)}
	case e.Value == nil:
		delete(m.values, string(e.Key))
	default:
		m.values[string(e.Key)] = string(e.Value)
	}
	return nil
}

func (m *table) ApplyMarker(marker record.Marker) {
	if pair := m.pending[marker.ProducerID]; marker.Commit {
		m.values[pair[0]] = pair[1]
	}
	delete(m.pending, marker.ProducerID)
}

func (m *table) Loaded(*coordinator.Op) {}

func (m *table) ImageChanged(op *coordinator.Op, change metadata.Change) {
	m.changed = append(m.changed, change.Topics...)
	_ = op.Write(pair("topics", strings.Repeat("x", op.Image().TopicCount())))
}

func pair(key, value string) coordinator.Record {
	return coordinator.Record{Key: []byte(key), Value: []byte(value)}
}

type fixture struct {
	*coordinator.Runtime[*table]
	t   *testing.T
	log *coordinatortest.Log
}

func newRuntime() *coordinator.Runtime[*table] {
	return coordinator.New(coordinator.Options[*table]{Topic: "state", NewMachine: func(int32) *table {
		return &table{values: map[string]string{}, pending: map[int64][2]string{}}
	}})
}

// inBubble runs a test on a fake clock, with partition 0 led at epoch 1.
func inBubble(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Runtime: newRuntime(), t: t, log: &coordinatortest.Log{Limit: 1000}}
		defer f.Close()
		f.Lead(0, 1, f.log)
		test(t, f)
	})
}

func (f *fixture) op(fn func(*coordinator.Op) error) error {
	return f.Do(f.t.Context(), 0, func(_ *table, op *coordinator.Op) error { return fn(op) })
}

func (f *fixture) put(key, value string) error {
	return f.op(func(op *coordinator.Op) error { return op.Write(pair(key, value)) })
}

func (f *fixture) read(key string) (value string, err error) {
	err = f.Do(f.t.Context(), 0, func(m *table, _ *coordinator.Op) error {
		value = m.values[key]
		return nil
	})
	return value, err
}

func (f *fixture) get(key string) string {
	value, err := f.read(key)
	require.NoError(f.t, err)
	return value
}

// start runs fn until it returns or blocks.
func start(fn func() error) chan error {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	synctest.Wait()
	return done
}

func TestPartitionForMatchesJava(t *testing.T) {
	for key, want := range map[string]int32{
		"":                   0,
		"hello":              99162322 % 50,
		"polygenelubricants": 0,            // hashes to the lowest int
		"😀":                  1772899 % 50, // a surrogate pair
		"hello world":        1794106052 % 50,
		"Hello World":        862545276 % 50, // negative
	} {
		assert.Equal(t, want, coordinator.PartitionFor(key, 50), key)
	}
}

func TestRepliesWaitForTheHighWatermark(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.log.Hold()
		first := start(func() error { return f.put("a", "1") })
		second := start(func() error { return f.put("b", "2") })
		read := start(func() error { _, err := f.read("a"); return err })
		refusal := start(func() error { return f.op(func(*coordinator.Op) error { return kerr.UnknownMemberID }) })
		assert.Len(t, f.log.Batches(), 2, "a waiting reply must not hold up the next write")
		assert.Zero(t, len(first)+len(second)+len(read)+len(refusal))
		f.log.Release()
		assert.NoError(t, errors.Join(<-first, <-second, <-read))
		assert.ErrorIs(t, <-refusal, kerr.UnknownMemberID)
	})
}

func TestAStalledLogTimesOut(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.log.Hold()
		began := time.Now()
		assert.ErrorIs(t, f.put("a", "1"), kerr.CoordinatorNotAvailable)
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}

func TestAFailedAppendLeavesNoTrace(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.put("a", "1"))
		for cause, want := range map[error]error{
			kerr.NotEnoughReplicas:     kerr.CoordinatorNotAvailable,
			kerr.NotLeaderForPartition: kerr.NotCoordinator,
			kerr.KafkaStorageError:     kerr.NotCoordinator,
			kerr.InvalidProducerEpoch:  kerr.InvalidProducerEpoch,
		} {
			f.log.FailAppends(cause)
			assert.ErrorIs(t, f.put("a", "2"), want)
		}
		f.log.FailAppends(nil)
		assert.ErrorIs(t, f.put("a", strings.Repeat("x", 1000)), kerr.UnknownServerError)
		assert.Equal(t, "1", f.get("a"))
	})
}

// unsyncedLog stores each batch and then fails.
type unsyncedLog struct{ coordinator.Log }

func (l unsyncedLog) Append(b record.Batch) (int64, error) {
	end, _ := l.Log.Append(b)
	return end, kerr.KafkaStorageError
}

func TestAFailedAppendThatReachedTheLogIsReplayed(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Lead(0, 2, unsyncedLog{f.log})
		assert.ErrorIs(t, f.put("a", "1"), kerr.NotCoordinator)
		assert.Equal(t, "1", f.get("a"))
	})
}

func TestResigningFailsWaiters(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.put("a", "1"))
		promised := start(func() error {
			_, err := coordinator.Await(t.Context(), f.Runtime, 0, func(*table, *coordinator.Op, *coordinator.Promise[int]) error { return nil })
			return err
		})
		f.log.Hold()
		write := start(func() error { return f.put("a", "2") })
		f.Resign(0, 2)
		assert.ErrorIs(t, <-write, kerr.NotCoordinator)
		assert.ErrorIs(t, <-promised, kerr.NotCoordinator)
		assert.ErrorIs(t, f.put("a", "3"), kerr.NotCoordinator)
		f.Lead(0, 3, f.log.Committed())
		assert.Equal(t, "1", f.get("a"))
	})
}

func TestANewLeaderReplaysThroughTheLogEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.log.Hold()
		start(func() error { return f.put("a", "1") })
		f.Lead(0, 2, f.log)
		read := start(func() error { _, err := f.read("a"); return err })
		assert.Empty(t, read, "what was replayed is not yet committed")
		f.log.Release()
		assert.NoError(t, <-read)
		assert.Equal(t, "1", f.get("a"))
	})
}

func TestStaleLeadershipEventsAreIgnored(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.put("a", "1"))
		f.Resign(0, 0)
		f.Lead(0, 1, &coordinatortest.Log{})
		assert.Equal(t, "1", f.get("a"))
		f.Resign(0, 5)
		f.Lead(0, 4, f.log)
		assert.Empty(t, f.Partitions())
		f.Resign(0, -1)
		f.Lead(0, 0, f.log)
		assert.Equal(t, []int32{0}, f.Partitions())
	})
}

type slowLog struct {
	coordinator.Log
	delay time.Duration
}

func (l slowLog) Replay(ctx context.Context, fn func(record.Batch) error) error {
	time.Sleep(l.delay)
	return l.Log.Replay(ctx, fn)
}

// flakyLog fails its first replay.
type flakyLog struct {
	coordinator.Log
	hasFailed bool
}

func (l *flakyLog) Replay(ctx context.Context, fn func(record.Batch) error) error {
	if l.hasFailed {
		return l.Log.Replay(ctx, fn)
	}
	l.hasFailed = true
	return kerr.KafkaStorageError
}

func TestAFailedLoadIsSoonTriedAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Lead(0, 2, &flakyLog{Log: f.log})
		assert.NoError(t, f.put("a", "1"))
	})
}

func TestRequestsWaitBrieflyForALoad(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Lead(0, 2, slowLog{f.log, 1500 * time.Millisecond})
		assert.ErrorIs(t, f.put("a", "1"), kerr.CoordinatorLoadInProgress)
		assert.NoError(t, f.put("a", "1"))
	})
}

func TestAnUnreadableRecordKeepsTheShardOutOfService(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		assert.ErrorIs(t, f.put("poison", "1"), kerr.NotCoordinator)
		assert.ErrorIs(t, f.put("a", "1"), kerr.CoordinatorLoadInProgress)
	})
}

func TestTransactionsAreTheSameLiveAndInReplay(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.op(func(op *coordinator.Op) error {
			return errors.Join(
				op.WriteTransactional(7, 0, coordinator.Permit{}, pair("kept", "1")),
				op.WriteTransactional(8, 0, coordinator.Permit{}, pair("aborted", "2")),
				op.WriteTransactional(9, 0, coordinator.Permit{}, pair("open", "3")),
				op.WriteMarker(record.Marker{ProducerID: 7, Commit: true}, coordinator.Permit{}),
				op.WriteMarker(record.Marker{ProducerID: 8}, coordinator.Permit{}))
		}))
		for epoch := range int32(2) {
			assert.Equal(t, "1", f.get("kept")+f.get("aborted")+f.get("open"))
			f.Lead(0, 2+epoch, f.log)
		}
	})
}

func TestWriteManySplitsAtTheLimit(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		value := strings.Repeat("x", 400)
		require.NoError(t, f.op(func(op *coordinator.Op) error {
			return op.WriteMany(pair("a", value), pair("b", value), pair("c", value))
		}))
		assert.Len(t, f.log.Batches(), 2)
		assert.Equal(t, value, f.get("c"))
	})
}

func TestTimers(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		schedule := func(key, value string, delay time.Duration) {
			require.NoError(t, f.op(func(op *coordinator.Op) error {
				op.Schedule(key, delay, func(op *coordinator.Op) error { return op.Write(pair(key, value)) })
				return nil
			}))
		}
		schedule("replaced", "old", time.Second)
		schedule("replaced", "new", 3*time.Second)
		schedule("canceled", "fired", time.Second)
		schedule("resigned", "fired", time.Minute)
		require.NoError(t, f.op(func(op *coordinator.Op) error { op.Cancel("canceled"); return nil }))
		f.log.FailAppends(kerr.NotEnoughReplicas)
		time.Sleep(10 * time.Second)
		f.log.FailAppends(nil)
		time.Sleep(time.Second)
		assert.Equal(t, "new", f.get("replaced"), "a failed timer runs again")
		f.Resign(0, 2)
		time.Sleep(time.Hour)
		assert.Len(t, f.log.Batches(), 1)
	})
}

func TestAPromiseWaitsForTheOperationThatKeptIt(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		var promise *coordinator.Promise[int]
		var got int
		done := start(func() (err error) {
			got, err = coordinator.Await(t.Context(), f.Runtime, 0, func(_ *table, _ *coordinator.Op, p *coordinator.Promise[int]) error {
				promise = p
				return nil
			})
			return err
		})
		f.log.Hold()
		start(func() error {
			return f.op(func(op *coordinator.Op) error {
				defer promise.Keep(op, 42)
				return op.Write(pair("a", "1"))
			})
		})
		assert.Empty(t, done)
		f.log.Release()
		assert.NoError(t, <-done)
		assert.Equal(t, 42, got)
	})
}

func TestAfterCommitOutwaitsAStall(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.log.Hold()
		called := make(chan context.Context, 1)
		assert.Error(t, f.op(func(op *coordinator.Op) error {
			defer op.AfterCommit(func(ctx context.Context) { called <- ctx })
			return op.Write(pair("a", "1"))
		}))
		time.Sleep(time.Minute)
		assert.Empty(t, called)
		f.log.Release()
		ctx := <-called
		f.Lead(0, 2, f.log)
		synctest.Wait()
		assert.Error(t, f.Do(ctx, 0, func(*table, *coordinator.Op) error { return nil }), "work of an earlier leadership is refused")
	})
}

func TestShardsWithoutTrafficSeeNewImages(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		synctest.Wait()
		assert.EqualValues(t, -1, f.PartitionOf("hello"))
		cluster := coordinatortest.NewCluster(t)
		cluster.OnChange = f.ImageChanged
		ids := []protocol.UUID{cluster.SetTopic("state", 50), cluster.SetTopic("other", 1)}
		synctest.Wait()
		assert.NotEmpty(t, f.log.Batches())
		assert.Equal(t, "xx", f.get("topics"))
		assert.EqualValues(t, 22, f.PartitionOf("hello"))
		require.NoError(t, f.Do(t.Context(), 0, func(m *table, _ *coordinator.Op) error {
			assert.ElementsMatch(t, ids, m.changed)
			return nil
		}))
	})
}

func TestIdleShardsHaveNoGoroutines(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		for partition := range int32(50) {
			f.Lead(partition, 2, &coordinatortest.Log{})
		}
		synctest.Wait()
		stacks := make([]byte, 1<<20)
		assert.NotContains(t, string(stacks[:runtime.Stack(stacks, true)]), "klamm/coordinator.")
	})
}

func BenchmarkLoadFiftyEmptyPartitions(b *testing.B) {
	for b.Loop() {
		r := newRuntime()
		for partition := range int32(50) {
			r.Lead(partition, 0, &coordinatortest.Log{})
		}
		for partition := range int32(50) {
			require.NoError(b, r.Do(b.Context(), partition, func(*table, *coordinator.Op) error { return nil }))
		}
		r.Close()
	}
}
