package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// The first versions that belong to the second protocol for transactions (KIP-890).
const (
	firstProduceV2      = 12
	firstOffsetCommitV2 = 5
	firstEndTxnV2       = 5
	// lastAddPartitions is the last that producers send. Later ones are for brokers.
	lastAddPartitions = 3
)

// transactionTheme is about two producers that write to the same partitions, and commit for the same group.
var transactionTheme = theme{"transactions", func(w *world) {
	w.producers = []*producer{{id: w.t.TransactionalID()}, {id: w.t.TransactionalID()}}
	w.seatConsumers("a")
	// The group's name decides its partition, and differs when Kafka is asked again.
	w.t.Varies(`^DescribeTransactions.*__consumer_offsets.*Partitions`)
}, slices.Concat(
	times(12, produceInTransaction),
	times(6, endTransaction),
	times(5, commitInTransaction, fetchCommitted),
	times(3, initProducer, fetchOffsets),
	times(2, addPartitions, describeProducers, heartbeatConsumer, listOffsets),
	times(1, addOffsets, describeTransaction, listTransactions, commit, deleteOffset, deleteGroup),
)}

// producerEpoch is who a request claims to come from.
type producerEpoch struct {
	producerID int64
	epoch      int16
}

var noProducer = producerEpoch{-1, -1}

type topicPartition struct {
	topic     string
	partition int32
}

// producer is the holder of one transactional id.
type producer struct {
	id string
	producerEpoch
	isV2 bool
	// sequences has the next one for each partition. It is nil until the id is initialized.
	sequences map[topicPartition]int32
}

func (x *producer) become(next producerEpoch) {
	if next != x.producerEpoch || x.sequences == nil {
		x.producerEpoch, x.sequences = next, map[topicPartition]int32{}
	}
}

// pickProducer initializes it, if that has not been done.
func (w *world) pickProducer() *producer {
	x := w.producers[pick(w, 0, 0, 1)]
	if x.sequences == nil {
		x.initialize(w, noProducer, longTimeoutMs)
	}
	return x
}

// claim is usually true, and otherwise that of a zombie or an impostor.
func (x *producer) claim(w *world) producerEpoch {
	stale := producerEpoch{x.producerID, max(x.epoch-1, 0)}
	return usually(w, x.producerEpoch, stale, stale, producerEpoch{x.producerID, x.epoch + 1}, producerEpoch{1 << 60, x.epoch})
}

// sendIn draws a version of the producer's protocol.
func sendIn[R kmsg.Response](w *world, x *producer, firstV2 int16, req suite.Request[R]) R {
	if x.isV2 {
		return sendBetween(w, firstV2, newest, req)
	}
	return sendBetween(w, 0, firstV2-1, req)
}

func (x *producer) describe(w *world) (state string) {
	return suite.Do(w.t, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.id}}).TransactionStates[0].State
}

func (x *producer) awaitMarkers(w *world) {
	w.t.Await("the markers are written", func() bool { return !strings.HasPrefix(x.describe(w), "Prepare") })
}

// initialize asks again while Kafka aborts the open transaction, for which Klamm deliberately waits.
func (x *producer) initialize(w *world, from producerEpoch, timeoutMs int32) {
	const firstWithEpoch = 3
	req := &kmsg.InitProducerIDRequest{
		TransactionalID: &x.id, TransactionTimeoutMillis: timeoutMs, ProducerID: from.producerID, ProducerEpoch: from.epoch,
	}
	version, isV2 := w.version(req, 0, newest), pick(w, false, true)
	if from != noProducer {
		version = w.version(req, firstWithEpoch, newest)
	}
	w.t.Await("the id is initialized", func() bool {
		resp := suite.SendAt(w.t, version, req).Wait()
		if resp.ErrorCode == 0 {
			x.isV2 = isV2
			x.become(producerEpoch{resp.ProducerID, resp.ProducerEpoch})
		}
		return resp.ErrorCode != kerr.ConcurrentTransactions.Code
	})
	x.awaitMarkers(w)
}

func initProducer(w *world) {
	x := w.pickProducer()
	from := pick(w, noProducer, x.claim(w), producerEpoch{x.producerID, max(x.epoch-1, 0)})
	if from.producerID == x.producerID && from.epoch != x.epoch {
		// Klamm deliberately lets this neither abort an open transaction, nor erase an outcome of the older protocol.
		if state := x.describe(w); state == "Ongoing" || state != "Empty" && !x.isV2 && from.epoch < x.epoch {
			from = x.producerEpoch
		}
	}
	x.initialize(w, from, usually[int32](w, longTimeoutMs, longTimeoutMs+1, 0, 1<<30))
}

func (x *producer) addPartitions(w *world, from producerEpoch, topic string, partitions ...int32) {
	sendBetween(w, 0, lastAddPartitions, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: x.id, ProducerID: from.producerID, ProducerEpoch: from.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: partitions}},
	})
}

func addPartitions(w *world) {
	x := w.pickProducer()
	x.addPartitions(w, x.claim(w), w.topic().Name, pick(w, []int32{0}, []int32{0, 1}, []int32{1, 9})...)
}

func (x *producer) addOffsets(w *world, from producerEpoch) {
	send(w, &kmsg.AddOffsetsToTxnRequest{
		TransactionalID: x.id, ProducerID: from.producerID, ProducerEpoch: from.epoch, Group: w.groups[0],
	})
}

func addOffsets(w *world) {
	x := w.pickProducer()
	x.addOffsets(w, x.claim(w))
}

func produceInTransaction(w *world) {
	x, topic := w.pickProducer(), w.topic()
	tp, from := topicPartition{topic.Name, pick[int32](w, 0, 0, 0, 1)}, x.claim(w)
	if !x.isV2 && !w.oneIn(8) {
		x.addPartitions(w, x.producerEpoch, tp.topic, tp.partition)
	}
	next := x.sequences[tp]
	sequence := usually(w, next, next+1, max(next-1, 0), 0)
	b := suite.NewBatch("v").From(from.producerID, from.epoch, sequence)
	if isPlain := from == x.producerEpoch && w.oneIn(16); !isPlain {
		b.Attributes |= suite.TransactionalBit
	}
	req := suite.Produce(topic, tp.partition, b.Bytes())
	req.TransactionID = &x.id
	if suite.FirstError(sendIn(w, x, firstProduceV2, req)) == nil && from == x.producerEpoch {
		x.sequences[tp] = max(next, sequence+1)
	}
}

func commitInTransaction(w *world) {
	x, topic, who := w.pickProducer(), pick(w, w.topics[0], w.topic()), w.committer()
	if !x.isV2 && !w.oneIn(8) {
		x.addOffsets(w, x.producerEpoch)
	}
	from := x.claim(w)
	sendIn(w, x, firstOffsetCommitV2, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: x.id, ProducerID: from.producerID, ProducerEpoch: from.epoch,
		Group: w.groups[0], Generation: who.generation, MemberID: who.id, InstanceID: who.instance,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: topic.Name, TopicID: topic.ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{
				Partition: w.partition(), Offset: w.rng.Int64N(10), LeaderEpoch: w.rng.Int32N(2) - 1, Metadata: pick(w, nil, new("note")),
			}},
		}},
	})
}

func endTransaction(w *world) {
	x := w.pickProducer()
	from := x.claim(w)
	req := &kmsg.EndTxnRequest{
		TransactionalID: x.id, ProducerID: from.producerID, ProducerEpoch: from.epoch, Commit: pick(w, false, true),
	}
	for range pick(w, 1, 1, 1, 1, 2) { // a second time if the reply was lost
		req.Commit = usually(w, req.Commit, !req.Commit)
		if resp := sendIn(w, x, firstEndTxnV2, req); resp.ErrorCode == 0 && x.isV2 {
			x.become(producerEpoch{resp.ProducerID, resp.ProducerEpoch})
		}
		x.awaitMarkers(w)
	}
}

func fetchCommitted(w *world) {
	req := suite.Fetch(w.topics[0], 0, pick[int64](w, 0, 0, 1, 2, 4))
	req.IsolationLevel = usually[int8](w, 1, 0)
	w.fetch(req)
}

func describeTransaction(w *world) { pick(w, w.producers...).describe(w) }

func listTransactions(w *world) {
	req := kmsg.NewPtrListTransactionsRequest()
	req.ProducerIDFilters = []int64{w.pickProducer().producerID}
	req.StateFilters = pick(w, nil, []string{"Ongoing"}, []string{"Empty", "CompleteAbort", "Unheard"})
	send(w, req)
}

func describeProducers(w *world) {
	send(w, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: w.topic().Name, Partitions: []int32{w.partition()}}},
	})
}
