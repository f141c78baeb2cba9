package storage

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAFullPartitionRefusesOnlyNewProducers(t *testing.T) {
	s := producerState{byID: make(map[int64]*producer, maxProducers)}
	for known := (&producer{TransactionStart: noOffset}); len(s.byID) < maxProducers; {
		s.byID[int64(len(s.byID))] = known
	}
	_, err := s.admit(idempotent(maxProducers, 0, 0, "k=v"), AppendOptions{})
	require.ErrorIs(t, err, kerr.PolicyViolation)
	_, err = s.admit(idempotent(1, 1, 0, "k=v"), AppendOptions{})
	require.NoError(t, err)
}
