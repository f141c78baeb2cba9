package workload

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
	"github.com/klamm-io/klamm/protocol/record"
)

// rememberedBatches is how many of a producer's batches a partition must recognize.
const rememberedBatches = 5

// repeat is an idempotent producer that sends batches again long after they were
// acknowledged, as a slow network might, so that every new leader is tested. Its
// sequence numbers soon wrap around.
func repeat(w *worker) error {
	c, err := w.connect()
	if err != nil {
		return err
	}
	defer c.end()
	id, epoch, err := c.ProducerID(c.life)
	if err != nil {
		return err
	}
	header := record.Header{ProducerID: id, ProducerEpoch: epoch, BaseSequence: math.MaxInt32 - w.random.Int32N(20)}
	partition := w.newSend(w.plain).Partition
	var recent []record.Batch
	for w.pause(2) {
		if len(recent) > 0 && !w.oneIn(3) {
			// A batch that is stored again shows as a duplicate to the readers.
			_, err := produceBatch(c, w.plain, partition.Number, pick(w.random, recent...))
			w.report(err)
			continue
		}
		batch, values := w.newBatch(header, history.Send{Client: c.name, Partition: partition}, 1+w.random.IntN(3))
		offset, err := produceBatch(c, w.plain, partition.Number, batch)
		for ; err != nil; offset, err = produceBatch(c, w.plain, partition.Number, batch) {
			if w.report(err); !w.pause(2) {
				return nil
			}
		}
		for i, value := range values {
			w.log.EndSend(value, history.Succeeded, offset+int64(i))
		}
		w.completed.Add(1)
		header.BaseSequence = (header.BaseSequence + int32(len(values))) & math.MaxInt32
		recent = append(recent[max(0, len(recent)+1-rememberedBatches):], batch)
	}
	return nil
}

func (w *worker) newBatch(header record.Header, s history.Send, count int) (record.Batch, []history.Value) {
	builder := record.NewBuilder(header)
	values := make([]history.Value, count)
	for i := range values {
		values[i] = w.log.BeginSend(s)
		builder.Add(time.Now().UnixMilli(), nil, payload(values[i]))
	}
	return builder.Finish(), values
}

// produceBatch makes one attempt, at the leader that some broker names, and
// returns the offset of the first record.
func produceBatch(c *client, t *topic, number int32, batch record.Batch) (int64, error) {
	p, err := describePartition(c.life, c.Client, t.name, number)
	if err != nil {
		return 0, err
	}
	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = -1, adminTimeoutMs
	req.Topics = []kmsg.ProduceRequestTopic{{TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: number, Records: batch}}}}
	resp, err := req.RequestWith(c.life, c.Broker(int(p.Leader)))
	if err != nil {
		return 0, err
	}
	answer := resp.Topics[0].Partitions[0]
	return answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
}
