package load

import (
	"context"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	groupKey       = 0
	transactionKey = 1
)

// awaitCoordinator makes a lone broker create the internal topic for such keys.
func awaitCoordinator(ctx context.Context, address string, keyType int8, key string) error {
	return retry(ctx, func() error {
		response, err := ask[*kmsg.FindCoordinatorResponse](ctx, address, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: key, CoordinatorType: keyType})
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// TransactionalWriters connects count producers to a lone broker, each for so many partitions in
// turn. Each has committed its first transaction.
func (t *Topic) TransactionalWriters(ctx context.Context, count, partitionsEach int, shape Shape) ([]*Writer, error) {
	writers := make([]*Writer, count)
	for i := range writers {
		id, partitions := fmt.Sprint(t.Name, "-", i), make([]int32, partitionsEach)
		for j := range partitions {
			partitions[j] = int32((i*partitionsEach + j) % t.partitions)
		}
		err := awaitCoordinator(ctx, t.soleLeader(), transactionKey, id)
		if err == nil {
			writers[i], err = t.newWriter(ctx, t.soleLeader(), partitions, shape, &id)
		}
		if err != nil {
			return nil, err
		}
	}
	return writers, together(writers, func(w *Writer) error { return w.transact(ctx) })
}

// transact writes and commits as clients do under transaction.version=2: the write itself adds its
// partitions to the transaction, and the commit starts a new epoch.
func (w *Writer) transact(ctx context.Context) error {
	if err := retry(ctx, w.writeOnce); err != nil {
		return err
	}
	return retry(ctx, func() error {
		response, err := exchange[*kmsg.EndTxnResponse](w.conn, &kmsg.EndTxnRequest{
			Version: 5, TransactionalID: *w.producer.transactionalID, ProducerID: w.producer.id, ProducerEpoch: w.producer.epoch, Commit: true,
		})
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err == nil {
			w.producer.epoch, w.sent = response.ProducerEpoch, 0
		}
		return err
	})
}

// Transact has each writer commit transactions back to back. The tally's Requests are transactions.
func Transact(ctx context.Context, writers []*Writer, limit Limit) (Tally, error) {
	const lastEpoch = math.MaxInt16 - 2 // beyond it, a commit changes the producer id
	before, allowed := Written(writers), limit.start()
	defer allowed.timer.Stop()
	err := together(writers, func(w *Writer) (err error) {
		for err == nil && w.producer.epoch < lastEpoch && allowed.take(len(w.frame)) {
			err = w.transact(ctx)
		}
		return err
	})
	return Written(writers).since(before), err
}
