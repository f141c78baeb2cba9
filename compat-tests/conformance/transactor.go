package conformance

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// The newest versions that belong to the transaction protocol before KIP-890.
const (
	olderProduce       = 11
	olderAddPartitions = 3
	olderEndTxn        = 4
)

const transactionTimeoutMs = 120_000

// transactor builds the requests of one transactional producer. It is a value, so
// a copy stays behind as a zombie when the original moves on.
type transactor struct {
	t          *suite.T
	id         string
	producerID int64
	epoch      int16
}

// newTransactor initializes an id that the home broker coordinates.
func newTransactor(t *suite.T) transactor {
	return transactor{t: t, id: t.TransactionalID()}.restarted()
}

// restarted is the producer that takes over the id.
func (x transactor) restarted() transactor {
	x.producerID, x.epoch = -1, -1
	return x.initialized(x.init())
}

// initialized repeats req while Kafka is still aborting.
func (x transactor) initialized(req *kmsg.InitProducerIDRequest) transactor {
	var resp *kmsg.InitProducerIDResponse
	x.t.Await("the id is initialized", func() bool {
		resp = suite.Do(x.t, req)
		return suite.FirstError(resp) != kerr.ConcurrentTransactions
	})
	require.Nil(x.t, suite.FirstError(resp))
	x.producerID, x.epoch = resp.ProducerID, resp.ProducerEpoch
	return x
}

func (x transactor) at(epoch int16) transactor { x.epoch = epoch; return x }

// impostor has the transactional id, but a producer id that no one was given.
func (x transactor) impostor() transactor { x.producerID = 1 << 60; return x }

func (x transactor) named(id string) transactor { x.id = id; return x }

func (x transactor) init() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{
		TransactionalID: &x.id, TransactionTimeoutMillis: transactionTimeoutMs, ProducerID: x.producerID, ProducerEpoch: x.epoch,
	}
}

// addPartitions fills in both a producer's and a broker's form of the request.
func (x transactor) addPartitions(topic string, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: topic, Partitions: partitions}},
		}},
	}
}

func (x transactor) addOffsets(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: group}
}

func (x transactor) batch(sequence int32, values ...string) []byte {
	b := suite.NewBatch(values...).From(x.producerID, x.epoch, sequence)
	b.Attributes |= suite.TransactionalBit
	return b.Bytes()
}

func (x transactor) produce(topic suite.Topic, partition, sequence int32, values ...string) *kmsg.ProduceRequest {
	req := suite.Produce(topic, partition, x.batch(sequence, values...))
	req.TransactionID = &x.id
	return req
}

func (x transactor) commitOffset(group string, topic suite.Topic, partition int32, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: partition, Offset: offset, LeaderEpoch: -1, Metadata: new("note")},
		}}},
	}
}

func (x transactor) end(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: x.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: commit}
}

func (x transactor) marker(topic string, partition int32, coordinatorEpoch int32) *kmsg.WriteTxnMarkersRequest {
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: x.producerID, ProducerEpoch: x.epoch, CoordinatorEpoch: coordinatorEpoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: []int32{partition}}},
	}}}
}

// join adds a partition as a producer of the older protocol does.
func (x transactor) join(topic suite.Topic, partitions ...int32) {
	suite.SendAt(x.t, olderAddPartitions, x.addPartitions(topic.Name, partitions...)).OK()
}

// write joins partition 0 and produces to it, under the older protocol.
func (x transactor) write(topic suite.Topic, sequence int32, values ...string) {
	x.join(topic, 0)
	suite.SendAt(x.t, olderProduce, x.produce(topic, 0, sequence, values...)).OK()
}

// finish ends the transaction at a version, waits for its markers, and returns
// the producer for the next one.
func (x transactor) finish(version int16, commit bool) transactor {
	resp := suite.SendAt(x.t, version, x.end(commit)).OK()
	if version > olderEndTxn {
		x.producerID, x.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	x.awaitState("Complete")
	return x
}

func (x transactor) describe() kmsg.DescribeTransactionsResponseTransactionState {
	return suite.OK(x.t, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.id}}).TransactionStates[0]
}

func (x transactor) awaitState(prefix string) {
	x.t.Await("the transaction's state is "+prefix, func() bool { return strings.HasPrefix(x.describe().State, prefix) })
}

// endVersionFor returns the version of EndTxn that goes with one of another API,
// given that API's first version under KIP-890.
func endVersionFor(t *suite.T, key kmsg.Key, firstV2 int16) int16 {
	return since[int16](t.Version(key), firstV2, olderEndTxn+1, olderEndTxn)
}

// fencedError is what a fenced producer hears from an API that knows
// PRODUCER_FENCED from version first on.
func fencedError(t *suite.T, key kmsg.Key, first int16) *kerr.Error {
	return since(t.Version(key), first, kerr.ProducerFenced, kerr.InvalidProducerEpoch)
}

func fetchCommitted(via suite.Via, topic suite.Topic, offset int64) kmsg.FetchResponseTopicPartition {
	req := suite.Fetch(topic, 0, offset)
	req.IsolationLevel = 1
	return suite.OK(via, req).Topics[0].Partitions[0]
}

func activeProducers(topic string, partitions ...int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: partitions}}}
}

// awayBroker returns a broker that does not coordinate the case's ids.
func awayBroker(t *suite.T) suite.Broker {
	brokers := t.Cluster.Brokers
	return brokers[(slices.Index(brokers, t.Home)+1)%len(brokers)]
}
