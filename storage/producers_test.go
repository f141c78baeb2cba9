package storage

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol/record"
)

func (f *fixture) refuses(want error, b record.Batch, options AppendOptions) {
	f.Helper()
	end := f.Offsets().End
	_, err := f.Append(b, options)
	require.ErrorIs(f, err, want)
	require.Equal(f, end, f.Offsets().End)
}

func TestSequences(t *testing.T) {
	f := newFixture(t)
	var client AppendOptions
	f.add(idempotent(1, 3, math.MaxInt32-1, "a=1", "a=2"), client) // an unknown producer starts anywhere
	f.refuses(kerr.OutOfOrderSequenceNumber, idempotent(1, 3, 1, "a=3"), client)
	f.add(idempotent(1, 3, 0, "a=3"), client)
	f.refuses(kerr.InvalidProducerEpoch, idempotent(1, 2, 1, "a=4"), client)
	f.refuses(kerr.OutOfOrderSequenceNumber, idempotent(1, 4, 1, "a=4"), client)
	require.False(t, f.add(idempotent(1, 4, 0, "a=4"), client).Duplicate)
	f.add(idempotent(1, 4, 9, "a=5"), AppendOptions{Origin: FromCoordinator})
}

func TestFiveBatchesAreRemembered(t *testing.T) {
	f := newFixture(t, smallSegments)
	for sequence := range int32(7) {
		f.SetHighWatermark(f.add(idempotent(1, 0, sequence, "k=v"), AppendOptions{}).EndOffset)
	}
	deleteAll := func() {
		f.SetHighWatermark(7)
		require.NoError(t, f.AdvanceStart(7))
		require.NoError(t, retention{f.Log}.dropBelowStart())
		require.Empty(t, f.files(logSuffix))
	}
	truncateToStart := func() {
		f.add(idempotent(1, 0, 7, "k=v"), AppendOptions{})
		require.NoError(t, f.TruncateTo(7))
	}
	for _, step := range []func(){func() {}, f.kill, f.restart, deleteAll, f.losePower, truncateToStart, f.kill} {
		step()
		for sequence := int32(2); sequence < 7; sequence++ {
			appended := f.add(idempotent(1, 0, sequence, "k=v"), AppendOptions{})
			require.Equal(t, []any{true, int64(sequence)}, []any{appended.Duplicate, appended.BaseOffset})
		}
		f.refuses(kerr.OutOfOrderSequenceNumber, idempotent(1, 0, 1, "k=v"), AppendOptions{})
	}
}

func (f *fixture) guard(epoch int16, sequence int32, v2 bool) AppendOptions {
	f.Helper()
	guard, ongoing, err := f.TransactionGuard(1, epoch, sequence, v2)
	require.NoError(f, err)
	require.False(f, ongoing)
	return AppendOptions{Guard: guard}
}

func TestAGuardIsVoidedByAMarker(t *testing.T) {
	f := newFixture(t)
	f.refuses(kerr.InvalidTxnState, transactional(1, 0, 0, "k=v"), AppendOptions{})
	f.refuses(kerr.InvalidTxnState, transactional(1, 0, 0, "k=v"), AppendOptions{Origin: FromCoordinator})
	stale := f.guard(0, 0, false)
	f.endTransaction(1, false)
	fresh := f.guard(0, 0, false)
	f.refuses(kerr.InvalidTxnState, transactional(1, 0, 0, "k=v"), stale)
	f.add(transactional(1, 0, 0, "k=v"), fresh)

	_, ongoing, err := f.TransactionGuard(1, 0, 1, false)
	require.NoError(t, err)
	require.True(t, ongoing)
	f.refuses(kerr.InvalidTxnState, idempotent(1, 0, 1, "k=v"), AppendOptions{})
	f.add(transactional(1, 0, 1, "k=v"), AppendOptions{})
}

func TestABatchCannotOvertakeOneBeingVerified(t *testing.T) {
	f := newFixture(t)
	f.guard(0, 3, false)
	f.refuses(kerr.OutOfOrderSequenceNumber, transactional(1, 0, 4, "k=v"), f.guard(0, 4, false))
}

func TestALateRetryDoesNotHoldUpTheNextTransaction(t *testing.T) {
	f := newFixture(t)
	f.putInTransaction(1, 0, "k=v")
	f.endTransaction(1, true)
	f.guard(0, 0, false) // the coordinator refuses it, so nothing is appended
	f.add(transactional(1, 0, 1, "k=v"), f.guard(0, 1, false))
}

func TestAGuardFollowsTheProtocolOfItsOwnEpoch(t *testing.T) {
	f := newFixture(t)
	f.guard(0, 0, true) // of a fenced producer, and never used
	stale := f.guard(1, 0, false)
	f.add(marker(1, 1, false), AppendOptions{Origin: FromCoordinator})
	f.refuses(kerr.InvalidTxnState, transactional(1, 1, 0, "late=write"), stale)
}

func TestTransactionProtocolV2(t *testing.T) {
	f := newFixture(t)
	v2 := AppendOptions{Origin: FromCoordinator, TransactionV2: true}
	f.refuses(kerr.OutOfOrderSequenceNumber, transactional(1, 0, 5, "k=v"), f.guard(0, 5, true))
	f.add(transactional(1, 0, 0, "k=v"), f.guard(0, 0, true))
	f.refuses(kerr.InvalidProducerEpoch, marker(1, 0, true), v2)

	next := f.guard(1, 0, true) // taken while the marker is still on its way
	f.add(marker(1, 1, true), v2)
	f.add(marker(1, 1, true), v2) // a repeat is harmless
	f.refuses(kerr.InvalidProducerEpoch, transactional(1, 0, 1, "late=write"), next)
	f.add(transactional(1, 1, 0, "k=v"), next)
	f.refuses(kerr.InvalidProducerEpoch, marker(1, 1, true), v2) // now it would end the next one
	_, _, err := f.TransactionGuard(1, 0, 0, true)
	require.ErrorIs(t, err, kerr.InvalidProducerEpoch)
}

func TestADeposedCoordinatorIsFenced(t *testing.T) {
	f := newFixture(t)
	from := func(epoch int32) record.Batch {
		return record.NewMarkerBatch(record.Marker{ProducerID: 1, CoordinatorEpoch: epoch}, 77)
	}
	f.add(from(5), AppendOptions{Origin: FromCoordinator})
	require.NoError(t, f.checkpointer.flush(0))
	f.restart()
	f.refuses(kerr.TransactionCoordinatorFenced, from(4), AppendOptions{Origin: FromCoordinator})
	require.Equal(t, []ProducerInfo{{ProducerID: 1, LastSequence: -1, LastTimestamp: 77, CoordinatorEpoch: 5, TransactionStart: -1}}, f.Producers())
}

func TestTheLastStableOffsetWaitsForTheMarkerToCommit(t *testing.T) {
	f := newFixture(t, smallSegments)
	f.put("a=1")
	f.putInTransaction(1, 0, "b=aborted")
	f.putMany(5)
	f.add(marker(1, 0, false), AppendOptions{Origin: FromCoordinator})
	f.restart()
	require.Equal(t, Offsets{0, 1, 7, 8}, f.Offsets())
	require.Equal(t, []string{"0:a=1"}, f.contents(ToLastStable))

	f.SetHighWatermark(8)
	read, err := f.Read(0, ReadOptions{MaxBytes: 1000, Isolation: ToLastStable})
	require.NoError(t, err)
	defer read.Region.Release()
	require.Equal(t, []AbortedTransaction{{1, 1}}, read.Aborted, "the marker is two segments on")
}

func TestProducersExpireButNotInATransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, live)
		unused := f.guard(0, 0, false)
		f.add(idempotent(2, 0, 0, "k=v"), AppendOptions{})
		f.putInTransaction(3, 0, "k=v")
		time.Sleep(23 * time.Hour)
		require.Len(t, f.Producers(), 2)
		time.Sleep(2 * time.Hour)
		require.Len(t, f.Producers(), 1)
		require.EqualValues(t, 1, f.Producers()[0].TransactionStart)
		f.refuses(kerr.InvalidTxnState, transactional(1, 0, 0, "k=v"), unused)
	})
}
