package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

const produceVersion = 12

type producer struct {
	id              int64
	epoch           int16
	transactionalID *string
}

func newProducer(ctx context.Context, c *conn, transactionalID *string) (p producer, err error) {
	err = retry(ctx, func() (err error) {
		p, err = initProducer(c, transactionalID)
		return err
	})
	return p, err
}

func initProducer(c *conn, transactionalID *string) (producer, error) {
	response, err := exchange[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: transactionalID, TransactionTimeoutMillis: requestTimeoutMs, ProducerID: -1, ProducerEpoch: -1,
	})
	if err != nil {
		return producer{}, err
	}
	return producer{response.ProducerID, response.ProducerEpoch, transactionalID}, kerr.ErrorForCode(response.ErrorCode)
}

func produceRequest(topic string, transactionalID *string, partitions []kmsg.ProduceRequestTopicPartition) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{
		Version: produceVersion, Acks: -1, TimeoutMillis: requestTimeoutMs, TransactionID: transactionalID,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: partitions}},
	}
}

// receiveAcks returns the first error in the next reply, which must cover so many partitions.
func (c *conn) receiveAcks(response *kmsg.ProduceResponse, partitions int) error {
	response.Version = produceVersion
	if err := c.receive(response); err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != partitions {
		return fmt.Errorf("the reply to a write does not cover its %d partitions", partitions)
	}
	for i := range response.Topics[0].Partitions {
		if code := response.Topics[0].Partitions[i].ErrorCode; code != 0 {
			return kerr.ErrorForCode(code)
		}
	}
	return nil
}

// Writer is an idempotent producer on one connection. Each of its requests, with acks=all, has one
// batch for each of its partitions.
type Writer struct {
	conn       *conn
	producer   producer
	partitions []int32
	frame      []byte
	batches    []record.Batch // inside frame
	response   kmsg.ProduceResponse
	// sent counts the requests of this producer epoch, and acknowledged those of all.
	sent, acknowledged int64
}

// Writers connects so many producers to each leader of the topic. Each has made its first write,
// so the partitions have their files and their followers are fetching.
func (t *Topic) Writers(ctx context.Context, perLeader int, shape Shape) ([]*Writer, error) {
	var writers []*Writer
	for address, partitions := range t.Leaders {
		for range perLeader {
			w, err := t.newWriter(ctx, address, partitions, shape, nil)
			if err != nil {
				return nil, err
			}
			writers = append(writers, w)
		}
	}
	return writers, together(writers, func(w *Writer) error { return t.retry(ctx, w.writeOnce) })
}

func (t *Topic) newWriter(ctx context.Context, address string, partitions []int32, shape Shape, transactionalID *string) (*Writer, error) {
	c, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	w := &Writer{conn: c, partitions: partitions}
	if w.producer, err = newProducer(ctx, c, transactionalID); err != nil {
		return nil, fmt.Errorf("get a producer id: %w", err)
	}
	data := make([]kmsg.ProduceRequestTopicPartition, len(partitions))
	for i, partition := range partitions {
		data[i].Partition, data[i].Records = partition, shape.batch(uint64(partition))
	}
	w.frame = encode(produceRequest(t.Name, transactionalID, data))

	// A decoded request's batches point into its frame.
	decoded := kmsg.ProduceRequest{Version: produceVersion}
	_, body, err := protocol.ParseRequestHeader(w.frame[protocol.SizePrefixBytes:], true)
	if err == nil {
		err = decoded.ReadFrom(body)
	}
	if err != nil {
		return nil, err
	}
	for _, partition := range decoded.Topics[0].Partitions {
		w.batches = append(w.batches, partition.Records)
	}
	return w, nil
}

func (w *Writer) send() error {
	for _, batch := range w.batches {
		sign(batch, w.producer, int32(w.sent)*batch.Count())
	}
	w.sent++
	return w.conn.send(w.frame)
}

func (w *Writer) receive() error {
	err := w.conn.receiveAcks(&w.response, len(w.batches))
	if err == nil {
		w.acknowledged++
	}
	return err
}

// writeOnce, if it fails, leaves the same write to be tried again.
func (w *Writer) writeOnce() error {
	err := w.send()
	if err == nil {
		err = w.receive()
	}
	if err != nil {
		w.sent--
	}
	return err
}

// Limit ends a run at whichever comes first.
type Limit struct {
	Duration time.Duration
	Bytes    int64
}

// Tally counts what was acknowledged or read. Bytes are those of the batches, as sent.
type Tally struct{ Requests, Records, Bytes int64 }

// Written counts all that the writers have had acknowledged.
func Written(writers []*Writer) (t Tally) {
	for _, w := range writers {
		t.Requests += w.acknowledged
		for _, batch := range w.batches {
			t.Records += w.acknowledged * int64(batch.Count())
			t.Bytes += w.acknowledged * int64(len(batch))
		}
	}
	return t
}

func (t Tally) since(before Tally) Tally {
	return Tally{t.Requests - before.Requests, t.Records - before.Records, t.Bytes - before.Bytes}
}

// allowance shares a Limit among goroutines.
type allowance struct {
	bytesLeft atomic.Int64
	timer     *time.Timer
}

func (l Limit) start() *allowance {
	a := new(allowance)
	a.bytesLeft.Store(l.Bytes)
	a.timer = time.AfterFunc(l.Duration, func() { a.bytesLeft.Store(0) })
	return a
}

func (a *allowance) take(bytes int) bool { return a.bytesLeft.Add(-int64(bytes)) >= 0 }

// pipeline keeps up to depth requests unanswered while the allowance lasts, then collects the rest.
func (a *allowance) pipeline(depth, requestBytes int, send, receive func() error) (err error) {
	for unanswered := 0; err == nil; {
		switch {
		case unanswered < depth && a.take(requestBytes):
			unanswered++
			err = send()
		case unanswered > 0:
			unanswered--
			err = receive()
		default:
			return nil
		}
	}
	return err
}

// repeat runs a pipeline on each connection, and returns how many requests were answered.
func (l Limit) repeat(conns []*conn, depth, requestBytes int, steps func(*conn) (send, receive func() error)) (int64, error) {
	allowed := l.start()
	defer allowed.timer.Stop()
	var answered atomic.Int64
	err := together(conns, func(c *conn) error {
		send, receive := steps(c)
		return allowed.pipeline(depth, requestBytes, send, func() error {
			answered.Add(1)
			return receive()
		})
	})
	return answered.Load(), err
}

// Flood has the writers send as fast as they are answered, with five requests in flight each.
func Flood(writers []*Writer, limit Limit) (Tally, error) { return write(writers, inFlight, limit) }

// PingPong has each writer wait for a reply before it sends again.
func PingPong(writers []*Writer, limit Limit) (Tally, error) { return write(writers, 1, limit) }

func write(writers []*Writer, depth int, limit Limit) (Tally, error) {
	before, allowed := Written(writers), limit.start()
	defer allowed.timer.Stop()
	err := together(writers, func(w *Writer) error { return allowed.pipeline(depth, len(w.frame), w.send, w.receive) })
	return Written(writers).since(before), err
}

// Spread connects count producers to a topic that one broker leads, each to one partition in turn.
// Each has made its first write.
func (t *Topic) Spread(ctx context.Context, count int, shape Shape) ([]*Writer, error) {
	writers := make([]*Writer, count)
	for i := range writers {
		w, err := t.newWriter(ctx, t.soleLeader(), []int32{int32(i % t.partitions)}, shape, nil)
		if err == nil {
			err = retry(ctx, w.writeOnce)
		}
		if err != nil {
			return nil, err
		}
		writers[i] = w
	}
	return writers, nil
}
