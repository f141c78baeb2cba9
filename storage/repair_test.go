package storage

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

// storedBatch is where a batch of a stopped log lies.
type storedBatch struct {
	path     string
	from, to int
	isMarker bool
}

// withTransactions stops a log in which two producers commit and abort in turn.
// It returns the committed records, and the batches by offset.
func withTransactions(t *testing.T, checkpointed bool) (f *fixture, visible []string, batches []storedBatch) {
	f = newFixture(t, func(f *fixture) {
		if checkpointed {
			f.cfg.SegmentBytes = 330
		}
	})
	f.putInTransaction(1, 0, "a=aborted")
	f.putInTransaction(2, 0, "b=committed")
	f.putInTransaction(1, 1, "a=aborted")
	f.putInTransaction(2, 1, "b=committed")
	f.endTransaction(1, false) // 4
	f.putInTransaction(2, 2, "b=committed")
	f.endTransaction(2, true) // 6
	f.putInTransaction(1, 2, "a=committed")
	f.putInTransaction(2, 3, "b=aborted")
	f.endTransaction(1, true)  // 9
	f.endTransaction(2, false) // 10
	visible = f.contents(ToLastStable)
	f.stop()
	require.Equal(t, checkpointed, len(f.files(manifestName)) > 0)
	for _, name := range f.files(logSuffix) {
		for data, at := f.readFile(pathOf(name)), 0; at < len(data); {
			b := record.Batch(data[at:])
			batches, at = append(batches, storedBatch{pathOf(name), at, at + b.Size(), b.IsControl()}), at+b.Size()
		}
	}
	return f, visible, batches
}

func (f *fixture) wipe(b storedBatch) {
	f.edit(b.path, func(data []byte) []byte { clear(data[b.from:b.to]); return data })
}

// requireCommitted also requires that no transaction is left open.
func (f *fixture) requireCommitted(want []string) {
	f.Helper()
	for range 2 {
		f.SetHighWatermark(math.MaxInt64)
		require.Equal(f, f.Offsets().End, f.Offsets().LastStable)
		require.ElementsMatch(f, want, f.contents(ToLastStable))
		f.restart()
	}
}

func outside(records []string, from, to int) []string {
	return slices.DeleteFunc(slices.Clone(records), func(text string) bool {
		var offset int
		_, _ = fmt.Sscanf(text, "%d:", &offset)
		return from <= offset && offset < to
	})
}

func TestARepairKeepsEveryOutcomeWhateverByteChanges(t *testing.T) {
	for _, checkpointed := range []bool{false, true} {
		for _, offset := range []int{3, 4, 6, 10} {
			_, _, batches := withTransactions(t, checkpointed)
			b := batches[offset]
			for at := b.from; at < b.to; at++ {
				if isEpoch := 12 <= at-b.from && at-b.from < 16; isEpoch && offset == 10 && !checkpointed {
					continue
				}
				t.Run(fmt.Sprint(checkpointed, offset, at-b.from), func(t *testing.T) {
					f, visible, _ := withTransactions(t, checkpointed)
					f.edit(b.path, flip(at))
					f.repairWith(KeepIntact)
					f.requireCommitted(outside(visible, offset, offset+1))
				})
			}
		}
	}
}

func TestACheckpointTellsTheOutcomeOfMarkersThatAreGone(t *testing.T) {
	for from := range 11 {
		for to := from + 1; to <= 11; to++ {
			for _, mode := range []RepairMode{KeepIntact, TruncateAtDamage} {
				t.Run(fmt.Sprint(from, to, mode), func(t *testing.T) {
					f, visible, batches := withTransactions(t, true)
					for _, b := range batches[from:to] {
						f.wipe(b)
					}
					f.repairWith(mode)
					require.NoError(t, f.AcceptRepair(1))
					require.Empty(t, f.files(repairName))
					if mode == TruncateAtDamage {
						f.requireCommitted(outside(visible, from, 11))
					} else {
						f.requireCommitted(outside(visible, from, to))
					}
				})
			}
		}
	}
}

func TestMarkersComeBackForAMissingSegment(t *testing.T) {
	f, visible, batches := withTransactions(t, true)
	require.Equal(t, segmentPath(4), batches[7].path)
	require.NoError(t, f.mem.Remove(segmentPath(4)))
	f.repairWith(KeepIntact)
	f.requireCommitted(outside(visible, 4, 8))
}

func TestWithNoEvidenceNothingBecomesCommitted(t *testing.T) {
	for from := range 11 {
		for to := from + 1; to <= 11; to++ {
			f, visible, batches := withTransactions(t, false)
			for _, b := range batches[from:to] {
				f.wipe(b)
			}
			want := outside(visible, from, to)
			f.inspect(f.mem, func(offline *Offline, report *Report) {
				require.NoError(t, offline.Repair(report, KeepIntact))
				for _, u := range report.Undecided {
					want = slices.DeleteFunc(want, func(text string) bool {
						isOfProducer := strings.Contains(text, []string{":a", ":b"}[u.ProducerID-1])
						return isOfProducer && len(outside([]string{text}, int(u.FirstOffset), int(u.LastOffset+1))) == 0
					})
				}
			})
			require.NoError(t, f.start())
			f.requireCommitted(want)
		}
	}
}

func TestSequencesShowThatALostBatchWasNoMarker(t *testing.T) {
	f, visible, batches := withTransactions(t, false)
	f.wipe(batches[3])
	f.repairWith(KeepIntact)
	f.requireCommitted(outside(visible, 3, 4))
}

func TestAnUndecidedTransactionCanBeCommitted(t *testing.T) {
	f, visible, batches := withTransactions(t, false)
	f.wipe(batches[6])
	f.inspect(f.mem, func(offline *Offline, report *Report) {
		require.Equal(t, []*Undecided{{ProducerID: 2, FirstOffset: 1, LastOffset: 5}}, report.Undecided)
		report.Undecided[0].Commit = true
		require.NoError(t, offline.Repair(report, KeepIntact))
	})
	require.NoError(t, f.start())
	f.requireCommitted(visible)
}

func TestAnInterruptedRepairKeepsEveryOutcome(t *testing.T) {
	for _, mode := range []RepairMode{KeepIntact, TruncateAtDamage} {
		for fuse, finished := 1, false; !finished; fuse++ {
			f, visible, batches := withTransactions(t, true)
			for _, offset := range []int{4, 6, 7, 9} {
				f.wipe(batches[offset])
			}
			left := fuse
			f.inspect(vfs.WithFaults(f.mem, func(op vfs.Op) error {
				if op.Mutates() && op.Kind != vfs.OpLock {
					if left--; left == 0 {
						f.mem = f.mem.PowerLoss(rand.New(rand.NewPCG(uint64(fuse), 0)))
					}
				}
				return nil
			}), func(offline *Offline, report *Report) { finished = offline.Repair(report, mode) == nil })
			f.inspect(f.mem, func(offline *Offline, report *Report) { require.NoError(t, offline.Repair(report, mode)) })
			require.NoError(t, f.start(), "crash %d", fuse)
			require.NoError(t, f.AcceptRepair(1))
			f.requireCommitted([][]string{KeepIntact: outside(visible, 7, 8), TruncateAtDamage: outside(visible, 4, 11)}[mode])
		}
	}
}

func TestARepairedFollowerFetchesWhatWasDropped(t *testing.T) {
	f, contents := stopped(t)
	f.edit(segmentPath(3), flip(74+70))
	f.repairWith(KeepIntact)
	f.kill()
	require.EqualValues(t, 9, f.Offsets().End)
	require.EqualValues(t, 8, f.EndForElection())
	require.Equal(t, Offsets{0, 4, 4, 4}, f.UnbrokenOffsets())

	require.NoError(t, f.YieldRepaired())
	f.losePower()
	require.Equal(t, contents[:4], f.contents(ToEnd))
	f.putMany(1)
	require.EqualValues(t, 5, f.UnbrokenOffsets().End)
}

func TestALogThatLacksItsEndVouchesForNothing(t *testing.T) {
	f := newFixture(t)
	f.putMany(3)
	f.SetHighWatermark(3)
	f.stop()
	f.edit(pathOf(offsetName(0, logSuffix)), func(data []byte) []byte { return data[:record.Batch(data).Size()] })
	f.repairWith(KeepIntact)
	require.Equal(t, Offsets{End: 1}, f.UnbrokenOffsets())
	require.EqualValues(t, 1, f.EndForElection())
}
