package load

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/protocol/record"
)

func TestVerifyFindsWhatIsLostAddedOrChanged(t *testing.T) {
	ctx := t.Context()
	topic, err := CreateTopic(ctx, brokertest.Start(t).Addrs()[0], "t", 2, 1, nil)
	require.NoError(t, err)
	writers, err := topic.Writers(ctx, 2, Shape{ValueBytes: 100, MaxBatchBytes: 1000, Codec: record.LZ4})
	require.NoError(t, err)
	written, err := Flood(writers, Limit{Duration: time.Hour, Bytes: int64(20 * len(writers[0].frame))})
	require.NoError(t, err)
	require.EqualValues(t, 20, written.Requests)
	read, err := topic.Read(ctx)
	require.NoError(t, err)
	require.Equal(t, Written(writers).Records, read.Records)
	require.NoError(t, topic.Verify(ctx, writers))

	require.ErrorContains(t, topic.Verify(ctx, writers[:1]), "did not write here")
	for _, miscount := range []int64{1, -1} {
		writers[0].acknowledged += miscount
		require.ErrorContains(t, topic.Verify(ctx, writers), "were acknowledged")
		writers[0].acknowledged -= miscount
	}
	writers[1].batches[1][record.HeaderSize+20]++
	require.ErrorContains(t, topic.Verify(ctx, writers), "differ from those sent")
}

func TestTheLedgerRefusesARepeatedBatchAndAnAbort(t *testing.T) {
	w := &Writer{producer: producer{id: 7}, partitions: []int32{0}, batches: []record.Batch{Shape{ValueBytes: 10}.batch(0)}}
	sign(w.batches[0], w.producer, 0)
	l := newLedger([]*Writer{w})
	require.NoError(t, l.check(0, w.batches[0]))
	require.ErrorContains(t, l.check(0, w.batches[0]), "sequence 0, want 0 and 1")
	require.ErrorContains(t, l.check(0, record.NewMarkerBatch(record.Marker{ProducerID: 7}, 0)), "not committed")
}
