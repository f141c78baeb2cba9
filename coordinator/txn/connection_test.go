package txn

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

func TestAnEndFromAnAbandonedConnectionLeavesTheNextTransactionOpen(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		producer := f.init(NoProducer)
		connect := func() context.Context { return WithConnection(t.Context(), new(f.NewConnection())) }
		add := func(on context.Context) {
			require.NoError(t, f.AddPartitions(on, testID, producer, []protocol.TopicPartition{orders0}, Explicit))
		}
		end := func(on context.Context) error {
			_, err := f.End(on, testID, producer, true, Explicit)
			return err
		}
		abandoned, pooled, live := connect(), connect(), connect()
		add(abandoned)
		require.NoError(t, end(live))
		add(live)
		require.ErrorIs(t, end(abandoned), kerr.ConcurrentTransactions)
		require.Equal(t, "Ongoing", f.state())
		require.NoError(t, end(live))

		add(live)
		require.ErrorIs(t, end(pooled), kerr.ConcurrentTransactions)
		require.NoError(t, end(pooled), "a client that is there tries again")

		add(pooled)
		f.failOver(f.log)
		require.ErrorIs(t, end(live), kerr.ConcurrentTransactions)
		require.NoError(t, end(connect()))
	})
}
