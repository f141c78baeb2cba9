package producer

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol/record"
)

func TestAFullPartitionRefusesOnlyNewProducers(t *testing.T) {
	s := State{byID: make(map[int64]*entry, maxProducers)}
	for known := (&entry{TransactionStart: noOffset}); len(s.byID) < maxProducers; {
		s.byID[int64(len(s.byID))] = known
	}
	_, err := s.Check(idempotent(maxProducers, 0, 0), Write{IsFromClient: true})
	require.ErrorIs(t, err, kerr.PolicyViolation)
	_, err = s.Check(idempotent(1, 1, 0), Write{IsFromClient: true})
	require.NoError(t, err)
}

func TestASnapshotDoesNotSeeLaterBatches(t *testing.T) {
	var state State
	state.Apply(idempotent(1, 0, 0))
	taken := state.Snapshot()
	state.Apply(idempotent(1, 0, 1))
	require.EqualValues(t, 0, taken.producers[0].lastBatch().LastSequence)
	require.EqualValues(t, 1, state.byID[1].lastBatch().LastSequence)
}

func TestDecidedTransactionsDoNotPileUpBehindAnOpenOne(t *testing.T) {
	var state State
	var end int64
	commit := func(b record.Batch) {
		b.Stamp(end, 0)
		state.Apply(b)
		end++
		state.OnHighWatermark(end)
	}
	commit(batch(record.Header{ProducerID: 1, Transactional: true}))
	for sequence := range int32(100) {
		commit(batch(record.Header{ProducerID: 2, BaseSequence: sequence, Transactional: true}))
		commit(record.NewMarkerBatch(record.Marker{ProducerID: 2, Commit: true}, 0))
	}
	require.Less(t, len(state.unstable), 10)
}

func idempotent(id int64, epoch int16, sequence int32) record.Batch {
	return batch(record.Header{ProducerID: id, ProducerEpoch: epoch, BaseSequence: sequence})
}

func batch(header record.Header) record.Batch {
	builder := record.NewBuilder(header)
	builder.Add(0, []byte("k"), []byte("v"))
	return builder.Finish()
}
