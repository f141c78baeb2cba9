package txn

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
)

func TestAFullShardRefusesOnlyNewIDs(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.init(NoProducer)
		require.NoError(t, f.runtime.Do(t.Context(), 0, func(s *shard, _ *coordinator.Op) error {
			for len(s.transactions) < maxIDsPerShard {
				s.transactions[strconv.Itoa(len(s.transactions))] = s.get(testID)
			}
			return nil
		}))
		_, err := f.InitProducer(t.Context(), "new", NoProducer, 1000)
		require.ErrorIs(t, err, kerr.PolicyViolation)
		f.commit(f.begin(orders0))
	})
}
