package conformance

import (
	"math"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("idempotence",
		suite.Wire("hands out new producer ids", handsOutProducerIDs, kmsg.InitProducerID),
		suite.Wire("rejects malformed InitProducerId requests", rejectsInitProducerID, kmsg.InitProducerID),
		suite.Wire("gives a retry its original offset", deduplicatesRetries, kmsg.Produce),
		suite.Wire("checks sequences and epochs", checksSequences, kmsg.Produce),
		suite.Wire("accepts any first sequence from an unknown producer", acceptsUnknownProducer),
		suite.Wire("wraps sequences around", wrapsSequences),
		suite.Wire("tracks each producer in each partition", tracksProducersApart),
	)
}

func newProducerID(t *suite.T, req *kmsg.InitProducerIDRequest) int64 {
	resp := suite.OK(t, req)
	require.Zero(t, resp.ProducerEpoch)
	return resp.ProducerID
}

func idempotentProducer(t *suite.T) int64 {
	return newProducerID(t, kmsg.NewPtrInitProducerIDRequest())
}

func handsOutProducerIDs(t *suite.T) {
	first := idempotentProducer(t)
	// Without a transactional id, the timeout and the current id are ignored.
	req := &kmsg.InitProducerIDRequest{TransactionTimeoutMillis: -5, ProducerID: first}
	require.NotEqual(t, first, newProducerID(t, req))
}

func rejectsInitProducerID(t *suite.T) {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = kmsg.StringPtr(""), 10_000
	suite.Fails(t, req, kerr.InvalidRequest)
	if t.Version(kmsg.InitProducerID) >= 3 {
		suite.Fails(t, &kmsg.InitProducerIDRequest{ProducerID: 5, ProducerEpoch: -1}, kerr.InvalidRequest)
		suite.Fails(t, &kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: 0}, kerr.InvalidRequest)
	}
}

func deduplicatesRetries(t *suite.T) {
	topic, id := t.Topic(1), idempotentProducer(t)
	batch := func(i int32) suite.Batch { return suite.NewBatch("a", "b").From(id, 0, 2*i) }
	for i := range int32(6) {
		t.Append(topic, 0, batch(i))
	}
	for i := int32(1); i < 6; i++ {
		require.EqualValues(t, 2*i, t.Append(topic, 0, batch(i)))
	}
	// Only the last five batches are remembered, and only by their exact range.
	refuses(t, topic, batch(0), kerr.OutOfOrderSequenceNumber)
	refuses(t, topic, suite.NewBatch("a").From(id, 0, 10), kerr.OutOfOrderSequenceNumber)
	require.EqualValues(t, 12, t.Offset(topic, 0, suite.Latest))
}

func checksSequences(t *suite.T) {
	topic, id, one := t.Topic(1), idempotentProducer(t), suite.NewBatch("a")
	t.Append(topic, 0, one.From(id, 0, 0))
	refuses(t, topic, one.From(id, 0, 2), kerr.OutOfOrderSequenceNumber)
	refuses(t, topic, one.From(id, 1, 1), kerr.OutOfOrderSequenceNumber)
	require.EqualValues(t, 1, t.Append(topic, 0, one.From(id, 1, 0)))
	refuses(t, topic, one.From(id, 0, 1), kerr.InvalidProducerEpoch)
	refuses(t, topic, one.From(id, 0, 0), kerr.InvalidProducerEpoch)
	require.Len(t, t.Read(topic, 0, 0), 2)
}

func acceptsUnknownProducer(t *suite.T) {
	topic, one := t.Topic(1), suite.NewBatch("a")
	require.EqualValues(t, 0, t.Append(topic, 0, one.From(idempotentProducer(t), 0, 7)))
	require.EqualValues(t, 1, t.Append(topic, 0, one.From(idempotentProducer(t), 3, 7)))
}

func wrapsSequences(t *suite.T) {
	topic, exact, across := t.Topic(1), idempotentProducer(t), idempotentProducer(t)
	t.Append(topic, 0, suite.NewBatch("first"))
	t.Append(topic, 0, suite.NewBatch("a").From(exact, 0, math.MaxInt32))
	t.Append(topic, 0, suite.NewBatch("b").From(exact, 0, 0))

	straddling := suite.NewBatch("c", "d", "e").From(across, 0, math.MaxInt32-1)
	require.Equal(t, t.Append(topic, 0, straddling), t.Append(topic, 0, straddling))
	refuses(t, topic, suite.NewBatch("f").From(across, 0, 0), kerr.OutOfOrderSequenceNumber)
	t.Append(topic, 0, suite.NewBatch("f").From(across, 0, 1))
}

func tracksProducersApart(t *suite.T) {
	topic, ids := t.Topic(2), []int64{idempotentProducer(t), idempotentProducer(t)}
	for partition := range int32(2) {
		for i, id := range ids {
			require.EqualValues(t, i, t.Append(topic, partition, suite.NewBatch("a").From(id, 0, 0)))
		}
	}
}
