package load

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/protocol/record"
)

const (
	pacedValueBytes = 100
	// maxPacedRecords fills a batch of 16 KiB.
	maxPacedRecords = 148
)

// Latencies are in ascending order.
type Latencies []time.Duration

// Quantile returns the latency that the given share of the records did not exceed.
func (l Latencies) Quantile(share float64) time.Duration {
	return l[min(int(share*float64(len(l))), len(l)-1)]
}

// pacedRun sends record i at began + i*interval, or as soon after as the producer may.
type pacedRun struct {
	topic    string
	writer   *Writer
	reader   *reader
	interval time.Duration
	count    int
	began    time.Time
	// ticker is a timer of the kernel's, since Go's round up to a millisecond in an idle process.
	ticker *os.File
	// unanswered has an element for each request in flight.
	unanswered chan struct{}
}

// Pace writes to a new topic of one partition at a fixed rate, while a consumer waits on it. A
// record's latency runs from when it was due to be sent until the consumer has it, so a stall counts
// against every record that it delays. The producer does not linger: it batches only the records
// that fall due while five requests are unanswered.
func (t *Topic) Pace(ctx context.Context, perSecond int, duration time.Duration) (Latencies, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	writers, err := t.Writers(ctx, 1, Shape{ValueBytes: pacedValueBytes})
	if err != nil {
		return nil, err
	}
	c, err := dial(ctx, t.soleLeader())
	if err != nil {
		return nil, err
	}
	interval := time.Second / time.Duration(perSecond)
	p := &pacedRun{
		topic: t.Name, writer: writers[0], reader: newReader(c, t.Name, []int32{0}),
		interval: interval, count: int(duration / interval), unanswered: make(chan struct{}, inFlight),
	}
	p.reader.request.MaxWaitMillis = 500
	if _, err := p.reader.fetch(func(int32, record.Batch) error { return nil }); err != nil { // the writer's first record
		return nil, err
	}
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	p.ticker = os.NewFile(uintptr(fd), "ticker")
	defer func() { _ = p.ticker.Close() }()
	period := unix.NsecToTimespec(int64(interval))
	latencies := make(Latencies, 0, p.count)
	sent := make(chan struct{}, inFlight)
	p.began = time.Now() // just before the ticker starts, so that each tick finds a record due
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: period, Value: period}, nil); err != nil {
		return nil, err
	}
	err = together([]func() error{
		func() error { defer close(sent); return p.produce(ctx, sent) },
		func() error { return p.collectAcks(sent) },
		func() error { return p.consume(&latencies) },
	}, func(part func() error) error {
		err := part()
		if err != nil {
			stop(err)
			return context.Cause(ctx)
		}
		return nil
	})
	slices.Sort(latencies)
	return latencies, err
}

func (p *pacedRun) produce(ctx context.Context, sent chan<- struct{}) error {
	value, ticks := make([]byte, pacedValueBytes), make([]byte, 8)
	for next := 0; next < p.count; {
		for time.Since(p.began) < time.Duration(next)*p.interval {
			if _, err := p.ticker.Read(ticks); err != nil {
				return err
			}
		}
		select {
		case p.unanswered <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		producer, builder := p.writer.producer, record.NewBuilder(record.Header{})
		sequence := int32(next + 1)
		for due := min(int(time.Since(p.began)/p.interval)+1, p.count, next+maxPacedRecords); next < due; next++ {
			binary.BigEndian.PutUint64(value, uint64(next))
			builder.Add(time.Now().UnixMilli(), nil, value)
		}
		batch := builder.Finish()
		sign(batch, producer, sequence)
		if err := p.writer.conn.send(encode(produceRequest(p.topic, nil, []kmsg.ProduceRequestTopicPartition{{Records: batch}}))); err != nil {
			return err
		}
		sent <- struct{}{}
	}
	return nil
}

func (p *pacedRun) collectAcks(sent <-chan struct{}) error {
	for range sent {
		if err := p.writer.receive(); err != nil {
			return err
		}
		<-p.unanswered
	}
	return nil
}

func (p *pacedRun) consume(latencies *Latencies) (err error) {
	arrive := func(r *record.Record) error {
		index := len(*latencies)
		if len(r.Value) != pacedValueBytes || binary.BigEndian.Uint64(r.Value) != uint64(index) {
			return fmt.Errorf("the record is not number %d", index)
		}
		*latencies = append(*latencies, time.Since(p.began)-time.Duration(index)*p.interval)
		return nil
	}
	for err == nil && len(*latencies) < p.count {
		_, err = p.reader.fetch(func(_ int32, batch record.Batch) error {
			if err := batch.CheckCRC(); err != nil {
				return err
			}
			return batch.Each(arrive)
		})
	}
	return err
}
