package load

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
)

func (c *conn) write(transactionalID *string, batch record.Batch) error {
	request := produceRequest(grownName, transactionalID, []kmsg.ProduceRequestTopicPartition{{Records: batch}})
	if err := c.send(encode(request)); err != nil {
		return err
	}
	return c.receiveAcks(new(kmsg.ProduceResponse), 1)
}

func (c *conn) writeAsNewProducer(transactionalID *string) (producer, error) {
	p, err := initProducer(c, transactionalID)
	if err != nil {
		return p, err
	}
	batch := Shape{ValueBytes: 100}.batch(0)
	sign(batch, p, 0)
	return p, c.write(transactionalID, batch)
}

// batchAt returns the first batch that a consumer gets from an offset.
func (c *conn) batchAt(offset int) (record.Batch, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = int64(offset), 1
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.IsolationLevel = 12, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: grownName, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	fetched, err := exchange[*kmsg.FetchResponse](c, request)
	if err != nil {
		return nil, err
	}
	batch, _, err := record.Next(fetched.Topics[0].Partitions[0].RecordBatches)
	return batch, cmp.Or(kerr.ErrorForCode(fetched.Topics[0].Partitions[0].ErrorCode), err)
}

// AddProducers has each of so many producer ids write to one partition.
func AddProducers(ctx context.Context, address string, count int) error {
	return eachOnTopic(ctx, address, 1, nil, count, func(c *conn, _ int) error {
		_, err := c.writeAsNewProducer(nil)
		return err
	})
}

// AddSegments writes batches that each fill a segment, and reads them one by one.
func AddSegments(ctx context.Context, address string, count int) error {
	builder := record.NewBuilder(record.NoProducer)
	builder.Add(time.Now().UnixMilli(), nil, make([]byte, 800))
	batch, settings := builder.Finish(), map[string]string{"internal.segment.bytes": "1024"}
	if err := eachOnTopic(ctx, address, 1, settings, count, func(c *conn, _ int) error { return c.write(nil, batch) }); err != nil {
		return err
	}
	return each(ctx, address, count, func(c *conn, i int) error {
		read, err := c.batchAt(i)
		if err != nil {
			return err
		}
		return expect(nil, "the offset read", int(read.BaseOffset()), i)
	})
}

// keysPerStep is how many keys AddKeys writes for each of its count.
const keysPerStep = 100

// AddKeys writes each key of a compacted partition twice, and waits until the first values are gone.
func AddKeys(ctx context.Context, address string, count int) error {
	keyed := func(step int) record.Batch {
		builder := record.NewBuilder(record.NoProducer)
		for i := range keysPerStep {
			builder.Add(time.Now().UnixMilli(), fmt.Append(nil, step, "-", i), []byte("value"))
		}
		return builder.Finish()
	}
	settings := map[string]string{"cleanup.policy": "compact", "segment.ms": "200", "max.compaction.lag.ms": "5000"}
	if err := eachOnTopic(ctx, address, 1, settings, 2*count, func(c *conn, i int) error { return c.write(nil, keyed(i%count)) }); err != nil {
		return err
	}
	return each(ctx, address, 1, func(c *conn, _ int) error {
		first, err := c.batchAt(0)
		if err != nil || first.BaseOffset() >= int64(count*keysPerStep) {
			return err
		}
		return cmp.Or(c.write(nil, keyed(-1)), errNotYet) // a write closes the last segment, and makes the log dirty
	})
}
