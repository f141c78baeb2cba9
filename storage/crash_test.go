package storage

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

var (
	crashCount = flag.Int("crashes", 600, "how many crashes TestCrashes simulates")
	crashSeed  = flag.Uint64("crash-seed", 1, "the seed of the first history")
)

const crashesPerHistory = 10

// TestCrashes runs random histories, each from its own seed, against a model.
// A crash comes at any call that changes the file system, recovery's included.
func TestCrashes(t *testing.T) {
	tally := map[string]int{}
	lacksRarest := func() bool { return *crashCount >= 600 && tally["crashes in delete"] == 0 && tally["crashes"] < 3000 }
	for seed := *crashSeed; (tally["crashes"] < *crashCount || lacksRarest()) && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) { newSimulation(t, seed, tally).run() })
	}
	t.Log(tally)
	for _, step := range []string{"append", "truncate", "reset", "compact", "retain", "checkpoint", "delete", "close", "recover", "journal"} {
		require.True(t, *crashCount < 600 || tally["crashes in "+step] > 0, "no crash in %s", step)
	}
}

type simulation struct {
	*testing.T
	rng     *rand.Rand
	tally   map[string]int
	history []string
	config  *Config

	mem   *vfs.Mem
	store *Store
	log   *Log
	id    protocol.UUID
	model model
	// before is the model as it was when the present step began.
	before model
	epoch  int32

	step string
	// fuse counts down the changes to the file system until the crash.
	fuse, crashes      int
	crashed, lostPower bool
	diskFull, wasFull  bool
}

func newSimulation(t *testing.T, seed uint64, tally map[string]int) *simulation {
	rng := rand.New(rand.NewPCG(seed, 0))
	config := DefaultConfig()
	config.SegmentBytes, config.IndexIntervalBytes = 300+rng.Int64N(1500), rng.Int64N(300)
	config.Compact, config.Delete = rng.IntN(2) == 0, rng.IntN(3) > 0
	config.RetentionMs, config.RetentionBytes, config.DeleteRetentionMs = 60_000, 1000+rng.Int64N(8000), rng.Int64N(3000)
	if rng.IntN(4) == 0 {
		config.FlushMessages = 1
	}
	config.SyncBeforeAck = seed%2 == 1
	s := &simulation{T: t, rng: rng, tally: tally, config: config, mem: vfs.NewMem(), id: topicID}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("repeat with -crash-seed=%d -crashes=1\n%s", seed, strings.Join(s.history[max(len(s.history)-60, 0):], "\n"))
		}
	})
	return s
}

func (s *simulation) note(format string, args ...any) {
	s.history = append(s.history, fmt.Sprintf(format, args...))
}

func (s *simulation) run() {
	s.fuse = 1 + s.rng.IntN(300)
	s.recover()
	for s.crashes < crashesPerHistory {
		s.before = s.model
		s.before.batches = append(s.model.batches[:0:0], s.model.batches...)
		if err := s.takeStep(); err != nil && !s.crashed {
			require.True(s, s.diskFull, "%s: %v", s.step, err)
			s.tally["steps refused by a full disk"]++
			if s.log.Err() != nil {
				require.Contains(s, []string{"truncate", "reset", "close", "delete"}, s.step, "a full disk took the log offline: %v", err)
				s.crash()
			}
		}
		if s.crashed || s.step == "close" {
			s.recover()
		}
	}
}

func (s *simulation) intercept(op vfs.Op) error {
	if !op.Mutates() || s.crashed {
		return nil
	}
	if s.fuse--; s.fuse == 0 {
		s.note("  before %s %s", op.Kind, op.Name)
		s.crash()
		return vfs.ErrCrashed
	}
	if s.diskFull && op.Kind == vfs.OpWrite && op.Bytes > 0 {
		s.wasFull = s.wasFull || strings.Contains(op.Name, highWatermarksName)
		if strings.Contains(op.Name, "journal") && op.Bytes < entryHeaderBytes {
			return syscall.ENOSPC // a header lies within one sector
		}
		return vfs.ShortWrite{Bytes: s.rng.IntN(op.Bytes), Err: syscall.ENOSPC}
	}
	return nil
}

func (s *simulation) crash() {
	kind := "kills"
	if s.rng.IntN(3) == 0 {
		s.mem = s.mem.Kill()
	} else {
		s.mem, s.lostPower, kind = s.mem.PowerLoss(s.rng), true, "power losses"
	}
	s.note("CRASH in %s (%s)", s.step, kind)
	s.crashed = true
	s.crashes++
	s.tally["crashes"]++
	s.tally["crashes in "+s.step]++
	s.tally[kind]++
}

func (s *simulation) recover() {
	interrupted := s.step
	for s.step, s.diskFull = "recover", false; ; {
		if s.crashed {
			// Short fuses reach into recovery, long ones into a well-grown log.
			s.crashed, s.fuse = false, 1+s.rng.IntN([]int{8, 100, 500}[s.rng.IntN(3)])
		}
		if s.store != nil && (!s.config.SyncBeforeAck || s.rng.IntN(3) == 0) { // it would replay every journal
			s.verifyOffline()
		}
		err := s.open()
		if err == nil && interrupted == "reset" {
			// Any part of the old log may be left. A follower would find again that it must reset.
			err, s.before = s.log.ResetTo(s.model.start), s.model
		}
		if !s.crashed {
			require.NoError(s, err)
			break
		}
	}
	s.reconcile(interrupted)
	s.lostPower = false
	require.NoError(s, s.model.check(s.log, s.rng))
	s.retryLastBatches()
}

// verifyOffline requires that no crash looks like damage.
func (s *simulation) verifyOffline() {
	offline, err := OpenOffline(s.mem, []string{"data"})
	if err != nil {
		require.ErrorContains(s, err, "has no "+metaName)
		return
	}
	defer offline.Close()
	for _, tp := range offline.Partitions() {
		report, err := offline.Verify(tp)
		require.NoError(s, err)
		require.Empty(s, report.Damage)
	}
}

func (s *simulation) open() (err error) {
	options := Options{FS: vfs.WithFaults(s.mem, s.intercept), Dirs: []string{"data"}, MaxOpenFiles: 1 + s.rng.IntN(8)}
	options.journalBytes, options.maxCopiedBytes = 1000+s.rng.Int64N(5000), 100+s.rng.Int64N(1000)
	store, err := open(options)
	if err != nil {
		return err
	}
	s.store = store
	if stored, ok := store.Stored()[orders]; ok && stored != s.id {
		if err := store.Delete(orders, stored); err != nil {
			return err
		}
	}
	return s.openLog(store)
}

func (s *simulation) openLog(store *Store) (err error) {
	if s.log, err = store.Log(orders, s.id, s.config); err == nil {
		s.log.SetRemovalLimit(math.MaxInt64)
	}
	return err
}

// reconcile checks that what recovery found is something that the crash allows,
// and makes it the model's state.
func (s *simulation) reconcile(interrupted string) {
	got, before, after := s.log.Offsets(), s.before, s.model
	s.note("recovered %+v", got)
	lowStart, lowEnd := min(before.start, after.start), min(before.end(), after.end())
	if s.lostPower {
		lowStart, lowEnd = min(before.durableStart, after.durableStart, lowStart), min(before.durableEnd, after.durableEnd)
	}
	if interrupted == "truncate" {
		s.model.batches, s.model.committed = before.batches, before.committed
	}
	require.GreaterOrEqual(s, got.End, lowEnd, "promised records are lost")
	require.GreaterOrEqual(s, got.Start, lowStart, "deleted records are back")
	require.LessOrEqual(s, got.Start, max(before.start, after.start), "records were deleted")
	s.model.start, s.model.durableStart = got.Start, min(s.model.durableStart, got.Start)
	s.model.truncate(got.End)
	s.model.committed = max(s.model.committed, got.Start)
	// Only a full disk keeps a checkpointed high watermark from being lowered with the log.
	require.True(s, got.HighWatermark <= s.model.committed || s.wasFull, "the high watermark covers uncommitted records")
	for _, b := range s.model.batches {
		if got.HighWatermark > s.model.committed && b.BaseOffset() < got.HighWatermark {
			s.model.committed = max(s.model.committed, b.LastOffset()+1)
		}
	}
	s.model.committed = max(s.model.committed, got.HighWatermark)
	if s.config.waitsForSyncs() {
		require.Equal(s, got.End, s.log.syncer.safeEnd())
	}
}
