package storage

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

// mover is a fixture with the directories data and other, and the owner of the log of orders.
// Its tests run in a bubble, and touch the log only while the move is idle or over.
type mover struct {
	*fixture
	ids      []protocol.UUID
	fault    atomic.Pointer[func(vfs.Op) error]
	isPaused atomic.Bool
}

func inMoveBubble(t *testing.T, test func(*mover), adjust ...func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		m := &mover{}
		m.fixture = newFixture(t, append([]func(*fixture){smallSegments, func(f *fixture) {
			f.options.Dirs, f.cfg.SyncBeforeAck = []string{"data", "other"}, true
			f.hook = func(op vfs.Op) error {
				if fault := m.fault.Load(); fault != nil && *fault != nil {
					return (*fault)(op)
				}
				return nil
			}
		}}, adjust...)...)
		m.ids = m.store.DirectoryIDs()
		test(m)
	})
}

func (m *mover) PauseWrites() (func(), bool) {
	return func() { m.isPaused.Store(false) }, !m.isPaused.Swap(true)
}

func (m *mover) ReplaceLog(swap func() *Log) { m.Log = swap() }

func (m *mover) inject(fault func(vfs.Op) error) { m.fault.Store(&fault) }

// moveTo lets the move get as far as it can without time passing.
func (m *mover) moveTo(dirIndex int) {
	m.Helper()
	require.NoError(m, m.store.Move(orders, topicID, dirIndex, m))
	synctest.Wait()
}

func (m *mover) pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// reopen starts as a node does. It returns the error of the log of orders.
func (m *mover) reopen() (err error) {
	m.Helper()
	m.inject(nil)
	m.options.FS = vfs.WithFaults(m.mem, m.hook)
	store, err := open(m.options)
	require.NoError(m, err)
	require.NoError(m, store.Reconcile(KnownDirs{
		Registered:  m.ids,
		IsOlderCopy: func(string, protocol.UUID) bool { return false },
		IsAwaited:   func(protocol.TopicPartition, protocol.UUID) bool { return false },
		IsDeleted:   func(protocol.PartitionID) bool { return false },
	}))
	if m.Log, err = store.Log(orders, topicID, m.cfg); err != nil {
		m.Log = &Log{store: store}
	}
	return err
}

func (m *mover) resume() {
	m.ResumeMove(m)
	synctest.Wait()
}

// folders lists those of orders as "data/orders-0" or "other/-future", once the reapers have run.
func (m *mover) folders() (names []string) {
	for _, d := range m.store.dirs {
		d.reaper.reap()
		for _, name := range m.entries(d.path) {
			if strings.HasPrefix(name, "orders-0.") {
				names = append(names, d.path+"/"+name[strings.LastIndex(name, "-"):])
			} else if name == "orders-0" {
				names = append(names, d.path+"/"+name)
			}
		}
	}
	return names
}

// fill leaves segments, snapshots, an abort, an open transaction, and records that only the journal has synced.
func (m *mover) fill() {
	m.putMany(7)
	m.putInTransaction(5, 0, "aborted=1")
	m.endTransaction(5, false)
	require.NoError(m, m.AdvanceStart(2))
	require.NoError(m, m.checkpointer.flush(0))
	_, err := m.BeginEpoch(3)
	require.NoError(m, err)
	m.putMany(2)
	m.putInTransaction(6, 0, "open=1")
	m.add(idempotent(7, 0, 0, "once=1"), AppendOptions{AcksAll: true})
	require.NoError(m, m.SyncIfDue())
}

// observed is all that a client can learn of a log.
type observed struct {
	Offsets
	all, committed []string
	epochs         [2]int32
	producers      []ProducerInfo
}

func (m *mover) observe() observed {
	m.SetHighWatermark(m.Offsets().End)
	return observed{
		m.Offsets(), m.contents(ToEnd), m.contents(ToLastStable),
		[2]int32{m.EpochAt(m.Offsets().Start), m.EpochAt(m.Offsets().End - 1)}, m.Producers(),
	}
}

func (m *mover) requireNoDamage() {
	m.Helper()
	offline, err := OpenOffline(vfs.Overlay(m.mem), m.options.Dirs)
	require.NoError(m, err)
	defer offline.Close()
	report, err := offline.Verify(orders)
	require.NoError(m, err)
	require.Empty(m, report.Damage)
}

func isIn(dir string, op vfs.Op) bool {
	return strings.HasPrefix(filepath.ToSlash(op.Name)+"/", dir+"/")
}

func TestMoveKeepsEverything(t *testing.T) {
	inMoveBubble(t, func(m *mover) {
		m.fill()
		dropped := offsetName(0, logSuffix) + ".1.2" + droppedSuffix
		require.NoError(m, m.folder.writeFile(dropped, []byte("kept"), true))
		guard, _, err := m.TransactionGuard(8, 0, 0, false)
		require.NoError(m, err)
		want, old := m.observe(), m.Log
		held, err := old.Read(2, ReadOptions{AtLeastOne: true})
		require.NoError(m, err)

		m.moveTo(1)
		require.Equal(m, 1, m.DirIndex())
		require.Equal(m, want, m.observe())
		require.Equal(m, "kept", string(m.readFile(m.folder.join(dropped))))

		require.Equal(m, []string{"data/-delete", "other/orders-0"}, m.folders(), "a fetch is still sending it")
		_, err = held.Region.AppendTo(nil)
		require.NoError(m, err)
		held.Region.Release()
		require.Equal(m, []string{"other/orders-0"}, m.folders())

		late, err := old.Read(want.End-1, ReadOptions{AtLeastOne: true})
		require.NoError(m, err, "a read that chose the old log goes on to the new")
		require.Positive(m, late.Region.Size)
		late.Region.Release()
		require.Equal(m, want.Offsets, old.Offsets())

		require.True(m, m.add(idempotent(7, 0, 0, "once=1"), AppendOptions{}).Duplicate)
		m.add(transactional(8, 0, 0, "verified=before"), AppendOptions{Guard: guard, AcksAll: true})
		require.NoError(m, m.SyncIfDue())
		want = m.observe()
		m.crash(func(mem *vfs.Mem) *vfs.Mem { return mem.PowerLoss(nil) })
		require.NoError(m, m.reopen())
		require.Equal(m, want, m.observe())

		m.moveTo(0)
		require.Equal(m, []string{"data/orders-0"}, m.folders())
		require.NoError(m, m.TruncateTo(want.End-2))
		require.Equal(m, want.all[:len(want.all)-2], m.contents(ToEnd))
	})
}

// Each run interrupts the move one call later, until one gets through.
func TestMoveSurvivesACrashAtEveryStep(t *testing.T) {
	for _, fate := range []string{"kill", "power loss", "torn power loss", "source away", "target away"} {
		found := map[int]bool{}
		for step, isOver := 1, false; !isOver && !t.Failed(); step++ {
			inMoveBubble(t, func(m *mover) {
				m.fill()
				want, calls := m.observe(), 0
				crash := sync.OnceFunc(func() {
					switch fate {
					case "kill":
						m.mem = m.mem.Kill()
					case "power loss":
						m.mem = m.mem.PowerLoss(nil)
					default:
						m.mem = m.mem.PowerLoss(rand.New(rand.NewPCG(uint64(step), 0)))
					}
				})
				m.inject(func(op vfs.Op) error {
					if op.Mutates() {
						if calls++; calls == step {
							crash()
						}
					}
					return nil
				})
				_ = m.store.Move(orders, topicID, 1, m)
				synctest.Wait()
				m.store.dirs[0].reaper.reap()
				isOver = calls < step
				crash()
				m.store.Abandon()

				if strings.HasSuffix(fate, "away") {
					m.checkWithOneDisk(fate == "source away", want)
					return
				}
				m.requireNoDamage()
				require.NoError(m, m.reopen(), "%s at step %d", fate, step)
				require.Equal(m, want, m.observe(), "%s at step %d", fate, step)
				found[m.DirIndex()] = true
				m.resume()
				require.Equal(m, want, m.observe())
				require.Equal(m, []string{m.dir.path + "/orders-0"}, m.folders(), "%s at step %d", fate, step)
			})
		}
		require.True(t, strings.HasSuffix(fate, "away") || found[0] && found[1])
	}
}

// checkWithOneDisk requires that a disk has the whole partition or none of it, and that nothing
// is lost by the time that the other is back.
func (m *mover) checkWithOneDisk(isSourceAway bool, want observed) {
	both := m.options.Dirs
	if m.options.Dirs = both[:1]; isSourceAway {
		m.options.Dirs = both[1:]
	}
	require.NoError(m, m.reopen())
	if m.hasFiles.Load() {
		require.Equal(m, want, m.observe())
		m.put("meanwhile=1")
		want = m.observe()
	}
	m.resume()
	m.ids = m.store.DirectoryIDs()
	m.stop()
	m.options.Dirs = both
	require.NoError(m, m.reopen())
	require.Equal(m, want, m.observe())
}

// Each run fails one call, a step later than the last.
func TestMoveSurvivesAnErrorAtEveryStep(t *testing.T) {
	for _, cause := range []error{syscall.ENOSPC, syscall.EIO} {
		for step, isOver := 1, false; !isOver && !t.Failed(); step++ {
			inMoveBubble(t, func(m *mover) {
				m.fill()
				var failed vfs.Op
				calls := 0
				m.inject(func(op vfs.Op) error {
					if op.Mutates() {
						if calls++; calls == step {
							failed = op
							return cause
						}
					}
					return nil
				})
				want, err := m.observe(), m.store.Move(orders, topicID, 1, m)
				m.pass(time.Second)
				m.inject(nil)
				isOver = calls < step
				require.False(m, m.isPaused.Load())
				if errors.Is(cause, syscall.ENOSPC) && failed.Kind != vfs.OpSyncDir && err == nil {
					require.Equal(m, 1, m.DirIndex(), "a shortage at %+v only delays the move", failed)
				}
				if isIn("other", failed) && m.DirIndex() == 0 && m.Err() != nil {
					require.True(m, failed.Kind == vfs.OpRename || failed.Name == "other", "%+v stopped the source", failed)
				}
				if m.Err() == nil {
					m.add(batchOf(record.NoProducer, nowMs(), "later=1"), AppendOptions{AcksAll: true})
					require.NoError(m, m.SyncIfDue())
					want = m.observe()
				}
				m.crash(func(mem *vfs.Mem) *vfs.Mem { return mem.PowerLoss(rand.New(rand.NewPCG(uint64(step), 0))) })
				require.NoError(m, m.reopen())
				require.Equal(m, want, m.observe(), "%v at %+v", cause, failed)
			})
		}
	}
}

func TestMoveFollowsALogThatChanges(t *testing.T) {
	for seed := range uint64(40) {
		inMoveBubble(t, func(m *mover) {
			rng := rand.New(rand.NewPCG(seed, 0))
			m.fill()
			m.endTransaction(6, true)
			m.putMany(30)
			m.store.SetMoveRate(1000)
			want := m.observe()
			for m.moveTo(1); m.DirIndex() == 0; m.pass(50 * time.Millisecond) {
				switch offsets := m.Offsets(); rng.IntN(12) {
				case 0:
					require.NoError(m, m.TruncateTo(max(offsets.Start, offsets.End-rng.Int64N(8))))
				case 1:
					require.NoError(m, m.AdvanceStart(min(offsets.Start+rng.Int64N(5), offsets.HighWatermark)))
					require.NoError(m, retention{m.Log}.apply())
				case 2:
					require.NoError(m, m.checkpointer.flush(0))
					m.dir.reaper.reap()
				case 3, 4, 5:
					m.putMany(1)
				}
				want = m.observe()
			}
			require.Equal(m, want, m.observe(), "seed %d", seed)
			m.stop()
			m.requireNoDamage()
			require.NoError(m, m.reopen())
			require.Equal(m, want, m.observe(), "seed %d", seed)
		})
	}
}

func TestMoveWaitsForCompactionAndThenHoldsItBack(t *testing.T) {
	inMoveBubble(t, func(m *mover) {
		for i := range 30 {
			m.put(fmt.Sprintf("k%d=%d", i%4, i))
		}
		c := cleaner{m.Log}
		running := c.beginPass()
		m.moveTo(1)
		require.Zero(m, m.DirIndex())
		_, err := c.endPass(running, running.run(1<<20))
		require.NoError(m, err)
		require.Nil(m, c.beginPass())
		want, cleaned := m.observe(), m.CleanedOffset()
		require.Less(m, len(want.all), 10)

		m.pass(time.Second)
		require.Equal(m, 1, m.DirIndex())
		require.Equal(m, want, m.observe())
		require.Equal(m, cleaned, m.CleanedOffset())
		m.put("k0=a", "k1=b", "k2=c", "k3=d", "k0=e", "k0=f", "k0=g")
		_, err = cleaner{m.Log}.compact(1 << 20)
		require.NoError(m, err)
		require.Greater(m, m.CleanedOffset(), cleaned)
		m.stop()
		m.requireNoDamage()
	}, compacted)
}

func TestMoveIsThrottledDescribedAndCancelled(t *testing.T) {
	inMoveBubble(t, func(m *mover) {
		m.putMany(100)
		rate := m.Size() / 10
		m.store.SetMoveRate(rate)
		m.moveTo(1)
		m.pass(5 * time.Second)
		dirs := m.store.Describe()
		require.Equal(m, []PartitionInfo{{TopicPartition: orders, Bytes: m.Size()}}, dirs[0].Partitions)
		future := dirs[1].Partitions[0]
		require.True(m, future.IsFuture)
		require.InDelta(m, 5*rate, future.Bytes, float64(rate)/2)
		require.InDelta(m, 50, future.OffsetLag, 5)

		m.moveTo(0)
		require.Empty(m, m.store.Describe()[1].Partitions)
		require.Equal(m, []string{"data/orders-0"}, m.folders())

		m.store.SetMoveRate(0)
		m.moveTo(1)
		m.pass(time.Minute)
		require.Equal(m, []string{"data/orders-0", "other/-future"}, m.folders())
		m.store.SetMoveRate(math.MaxInt64)
		m.pass(throttleStep)
		require.Equal(m, []string{"other/orders-0"}, m.folders())
	})
}

func TestInterruptedMove(t *testing.T) {
	for name, test := range map[string]func(*mover){
		"resumes after a restart": func(m *mover) {
			m.stop()
			require.NoError(m, m.reopen())
			m.resume()
			require.Equal(m, []string{"other/orders-0"}, m.folders())
		},
		"goes with its topic": func(m *mover) {
			require.NoError(m, m.store.Delete(orders, topicID))
			m.pass(time.Second)
			require.Empty(m, m.folders())
		},
		"goes with a topic that was deleted during a stop": func(m *mover) {
			m.stop()
			require.NoError(m, m.mem.RemoveAll(pathOf("")))
			require.Error(m, m.reopen())
			require.Equal(m, topicID, m.store.Stored()[orders])
			require.NoError(m, m.store.Delete(orders, topicID))
			require.Empty(m, m.folders())
		},
		"is set aside if its source's disk is gone": func(m *mover) {
			m.stop()
			require.NoError(m, m.mem.RemoveAll("data"))
			require.NoError(m, m.reopen())
			m.resume()
			require.Equal(m, []string{"other/-stray"}, m.folders())
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMoveBubble(t, func(m *mover) {
				m.fill()
				m.store.SetMoveRate(100)
				m.moveTo(1)
				m.pass(2 * time.Second)
				require.Equal(m, []string{"data/orders-0", "other/-future"}, m.folders())
				test(m)
			})
		})
	}
}

func TestMoveLeavesAFullDisk(t *testing.T) {
	inMoveBubble(t, func(m *mover) {
		m.fill()
		want := m.observe()
		m.inject(func(op vfs.Op) error {
			if isIn("data", op) && op.Kind == vfs.OpWrite && op.Bytes > 0 {
				return syscall.ENOSPC
			}
			return nil
		})
		m.moveTo(1)
		m.store.dirs[0].journal.makeWay()
		m.pass(time.Second)
		require.Equal(m, 1, m.DirIndex())
		require.Equal(m, want, m.observe())
		m.inject(nil)
	})
}

func TestMoveGivesRoomBackToAFullTarget(t *testing.T) {
	inMoveBubble(t, func(m *mover) {
		m.fill()
		m.inject(func(op vfs.Op) error {
			if isIn("other", op) && op.Kind == vfs.OpWrite && strings.HasSuffix(op.Name, offsetName(6, logSuffix)) {
				return syscall.ENOSPC
			}
			return nil
		})
		m.moveTo(1)
		m.pass(time.Minute)
		require.Zero(m, m.store.Describe()[1].Partitions[0].Bytes)
		require.NoError(m, m.store.dirs[1].err())
		require.True(m, m.warned("is held up"))
		m.inject(nil)
		m.pass(maxMovePause)
		require.Equal(m, 1, m.DirIndex())
	})
}

func TestWritesGoOnIfTheTargetHangsDuringThePause(t *testing.T) {
	inMoveBubble(t, func(m *mover) {
		m.fill()
		healed := make(chan struct{})
		m.inject(func(op vfs.Op) error {
			if isIn("other", op) && strings.Contains(op.Name, manifestName) {
				<-healed
			}
			return nil
		})
		m.moveTo(1)
		require.True(m, m.isPaused.Load())
		m.pass(minSwitchPatience)
		require.False(m, m.isPaused.Load())
		m.put("meanwhile=1")
		require.NoError(m, m.Sync())
		want := m.observe()
		close(healed)
		m.pass(time.Second)
		require.Equal(m, 1, m.DirIndex())
		require.Equal(m, want, m.observe())
	})
}

func TestMoveCopiesNoDamage(t *testing.T) {
	inMoveBubble(t, func(m *mover) {
		m.fill()
		m.edit(pathOf(offsetName(3, logSuffix)), flip(-1))
		m.moveTo(1)
		require.ErrorContains(m, m.Err(), "fails its checksum")
		require.Equal(m, []string{"data/orders-0", "other/-future"}, m.folders())
	})
}

func TestOlderCopyOfAMovedFolderIsSetAside(t *testing.T) {
	for _, id := range [][]byte{encodeTopicID(topicID), nil} {
		inMoveBubble(t, func(m *mover) {
			m.fill()
			want := m.observe()
			m.moveTo(1)
			m.stop()
			require.NoError(m, m.mem.MkdirAll(pathOf("")))
			require.NoError(m, writeFile(m.mem, pathOf(topicIDName), id, true))
			m.requireNoDamage()
			require.NoError(m, m.reopen())
			require.Equal(m, want, m.observe())
			require.Equal(m, []string{"data/-stray", "other/orders-0"}, m.folders())
		})
	}
}

func TestEmptyLogStaysWhereItWasSent(t *testing.T) {
	for dirIndex := range 2 {
		inMoveBubble(t, func(m *mover) {
			m.moveTo(dirIndex)
			m.stop()
			slices.Reverse(m.options.Dirs)
			require.NoError(m, m.reopen())
			require.Equal(m, 1-dirIndex, m.DirIndex())
			m.put("a=1")
			require.Equal(m, []string{"0:a=1"}, m.contents(ToEnd))
		})
	}
}

func TestPlacementFollowsPreferencesAndCordons(t *testing.T) {
	inMoveBubble(t, func(m *mover) {
		place := func(partition int32) int {
			l, err := m.store.Log(protocol.TopicPartition{Topic: "payments", Partition: partition}, topicID, m.cfg)
			require.NoError(m, err)
			return l.DirIndex()
		}
		m.store.Prefer(payments, 0)
		require.Zero(m, place(0), "the other directory has fewer")
		m.store.Cordon([]string{"other"})
		require.Zero(m, place(1))
		_, err := m.store.Destination(m.store.Describe()[1].Path)
		require.ErrorIs(m, err, kerr.InvalidReplicaAssignment)
		_, err = m.store.Destination("data")
		require.ErrorIs(m, err, kerr.LogDirNotFound)
		m.store.Cordon([]string{"data", "other"})
		require.Equal(m, 1, place(2), "an assigned replica has to go somewhere")
	})
}
