package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
)

// fetchBytes is what clients ask of a partition by default.
const fetchBytes = 1 << 20

// reader follows some partitions of one leader from their start.
type reader struct {
	conn     *conn
	request  *kmsg.FetchRequest
	position map[int32]*int64
}

func newReader(c *conn, topic string, partitions []int32) *reader {
	r := &reader{conn: c, request: kmsg.NewPtrFetchRequest(), position: map[int32]*int64{}}
	wanted := make([]kmsg.FetchRequestTopicPartition, len(partitions))
	for i, partition := range partitions {
		wanted[i].Default()
		wanted[i].Partition, wanted[i].PartitionMaxBytes = partition, fetchBytes
		r.position[partition] = &wanted[i].FetchOffset
	}
	r.request.Version, r.request.MaxBytes, r.request.MinBytes = 12, 50<<20, 1
	r.request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: wanted}}
	return r
}

// fetch passes on each whole batch of one reply, and reports whether all partitions are at their end.
func (r *reader) fetch(visit func(partition int32, batch record.Batch) error) (atEnd bool, err error) {
	response, err := exchange[*kmsg.FetchResponse](r.conn, r.request)
	if err != nil {
		return false, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != len(r.position) {
		return false, fmt.Errorf("the reply to a fetch, with error code %d, does not cover its partitions", response.ErrorCode)
	}
	atEnd = true
	for _, p := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			return false, err
		}
		position := r.position[p.Partition]
		for data := p.RecordBatches; ; {
			batch, rest, err := record.Next(data)
			if errors.Is(err, record.ErrShort) {
				break
			}
			if err == nil && batch.BaseOffset() != *position {
				err = fmt.Errorf("the next batch starts at %d", batch.BaseOffset())
			}
			if err == nil {
				err = visit(p.Partition, batch)
			}
			if err != nil {
				return false, fmt.Errorf("partition %d, offset %d: %w", p.Partition, *position, err)
			}
			data, *position = rest, batch.LastOffset()+1
		}
		atEnd = atEnd && *position >= p.HighWatermark
	}
	return atEnd, nil
}

// scan reads every partition to its end, one leader after another.
func (t *Topic) scan(ctx context.Context, visit func(partition int32, batch record.Batch) error) (read Tally, err error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	count := func(partition int32, batch record.Batch) error {
		read.Records += int64(batch.Count())
		read.Bytes += int64(len(batch))
		return visit(partition, batch)
	}
	for _, address := range slices.Sorted(maps.Keys(t.Leaders)) {
		c, err := dial(ctx, address)
		if err != nil {
			return read, err
		}
		r := newReader(c, t.Name, t.Leaders[address])
		for atEnd := false; !atEnd; read.Requests++ {
			if err := retry(ctx, func() (err error) { atEnd, err = r.fetch(count); return err }); err != nil {
				return read, fmt.Errorf("read %s: %w", t.Name, err)
			}
		}
	}
	return read, nil
}

// Read fetches the whole topic, and checks only that its offsets are contiguous.
func (t *Topic) Read(ctx context.Context) (Tally, error) {
	return t.scan(ctx, func(int32, record.Batch) error { return nil })
}

// Verify reads the topic back. It must hold what the writers had acknowledged and nothing else:
// each batch once, in order and byte for byte, and each transaction committed.
func (t *Topic) Verify(ctx context.Context, writers []*Writer) error {
	return retry(ctx, func() error {
		expected := newLedger(writers)
		if _, err := t.scan(ctx, expected.check); err != nil {
			return err
		}
		return expected.checkComplete()
	})
}

// ledger holds what each producer should have in each partition.
type ledger map[ledgerKey]*account

type ledgerKey struct {
	partition  int32
	producerID int64
}

type account struct {
	records             []byte
	want, seen, commits int64
	isTransactional     bool
	epoch               int16
	nextSequence        int32
}

func newLedger(writers []*Writer) ledger {
	l := ledger{}
	for _, w := range writers {
		for i, partition := range w.partitions {
			l[ledgerKey{partition, w.producer.id}] = &account{
				records: w.batches[i][record.HeaderSize:], want: w.acknowledged, isTransactional: w.producer.transactionalID != nil,
			}
		}
	}
	return l
}

func (l ledger) check(partition int32, batch record.Batch) error {
	if err := batch.CheckCRC(); err != nil {
		return err
	}
	a := l[ledgerKey{partition, batch.ProducerID()}]
	if a == nil {
		return fmt.Errorf("producer %d did not write here", batch.ProducerID())
	}
	if batch.IsControl() {
		if marker, err := batch.Marker(); err != nil || !marker.Commit {
			return errors.Join(errors.New("a transaction was not committed"), err)
		}
		a.commits++
		return nil
	}
	if batch.ProducerEpoch() > a.epoch {
		a.epoch, a.nextSequence = batch.ProducerEpoch(), 0
	}
	if batch.ProducerEpoch() != a.epoch || batch.BaseSequence() != a.nextSequence {
		return fmt.Errorf("the batch has epoch %d and sequence %d, want %d and %d", batch.ProducerEpoch(), batch.BaseSequence(), a.epoch, a.nextSequence)
	}
	if !bytes.Equal(batch[record.HeaderSize:], a.records) {
		return errors.New("the records differ from those sent")
	}
	a.seen++
	a.nextSequence += batch.Count()
	return nil
}

func (l ledger) checkComplete() error {
	for key, a := range l {
		if a.seen != a.want {
			return fmt.Errorf("partition %d has %d batches of producer %d, but %d were acknowledged", key.partition, a.seen, key.producerID, a.want)
		}
		if a.isTransactional && a.commits < a.want { // a commit is answered before its markers are written
			return fmt.Errorf("%w: partition %d has %d of producer %d's %d commits", errNotYet, key.partition, a.commits, key.producerID, a.want)
		}
	}
	return nil
}
