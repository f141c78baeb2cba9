package txn

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// endSlowly ends an open transaction under the older protocol, with markers that
// take a moment to land.
func (f *fixture) endSlowly(producer Producer, commit bool) {
	f.answerWith(func(context.Context, int32) error { time.Sleep(time.Millisecond); return nil })
	_, err := f.End(f.t.Context(), testID, producer, commit, Explicit)
	require.NoError(f.t, err)
}

// raceNextTransaction makes a late request while markers are under way, and lets
// it compete with the start of the next transaction. The scheduler picks the
// winner, so callers repeat it.
func (f *fixture) raceNextTransaction(producer Producer, late func() error) error {
	verdict := make(chan error)
	go func() { verdict <- late() }()
	synctest.Wait()
	require.NoError(f.t, f.AddPartitions(f.t.Context(), testID, producer, []protocol.TopicPartition{orders0}, Explicit))
	return <-verdict
}

func TestARepeatedEndLeavesTheNextTransactionOpen(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		producer := f.begin(orders0)
		for round := range 50 {
			commit := round%2 == 0
			f.endSlowly(producer, commit)
			require.NoError(t, f.raceNextTransaction(producer, func() error {
				_, err := f.End(t.Context(), testID, producer, commit, Explicit)
				return err
			}))
			require.Equal(t, "Ongoing", f.state())
		}
	})
}

func TestALateWriteIsNotVerifiedAgainstTheNextTransaction(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		producer := f.begin(orders0)
		e := AddPartitionsRequest{TransactionalID: testID, Producer: producer, Partitions: []protocol.TopicPartition{orders0}, VerifyOnly: true}
		for range 50 {
			f.endSlowly(producer, false)
			err := f.raceNextTransaction(producer, func() error { return f.AddOrVerify(t.Context(), e)[orders0] })
			require.ErrorIs(t, err, kerr.ConcurrentTransactions)
		}
	})
}

func TestALateEpochBumpKeepsTheLastOutcome(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		first := f.init(NoProducer)
		second := f.init(first)
		require.NoError(t, f.add(second, orders0))
		f.endSlowly(second, true)
		require.Equal(t, second, f.init(first))
		_, err := f.End(t.Context(), testID, second, true, Explicit)
		require.NoError(t, err, "the commit is still known")
	})
}

func TestAZombieCannotClaimItsSuccessorsOutcome(t *testing.T) {
	for _, commit := range []bool{true, false} {
		inBubble(t, func(t *testing.T, f *fixture) {
			zombie := f.init(NoProducer)
			f.endSlowly(f.begin(orders0), commit)
			for range 2 { // while the markers are under way, and after
				_, err := f.End(t.Context(), testID, zombie, commit, V2)
				require.ErrorIs(t, err, kerr.ProducerFenced)
				time.Sleep(time.Second)
			}
		})
	}
}
