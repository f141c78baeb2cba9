package load

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"
)

// FirstRecord does all that an idempotent producer must, against a broker that is just starting:
// it connects, asks for versions, asks for the topic until it has been auto-created, gets a
// producer id and writes one record. It returns the time from began to the acknowledgement.
func FirstRecord(ctx context.Context, address string, began time.Time) (time.Duration, error) {
	t := &Topic{Name: "first", Leaders: map[string][]int32{address: {0}}, bootstrap: address, partitions: 1, replicas: 1}
	w := &Writer{partitions: []int32{0}}
	w.batches = append(w.batches, Shape{ValueBytes: 100}.batch(0))
	steps := []func() error{
		func() (err error) {
			if w.conn, err = dial(ctx, address); err == nil {
				_, err = exchange[*kmsg.ApiVersionsResponse](w.conn, &kmsg.ApiVersionsRequest{})
			}
			return err
		},
		func() error { return autoCreate(w.conn, t.Name) },
		func() (err error) { w.producer, err = initProducer(w.conn, nil); return err },
		func() error {
			sign(w.batches[0], w.producer, 0)
			w.frame = encode(produceRequest(t.Name, nil, []kmsg.ProduceRequestTopicPartition{{Records: w.batches[0]}}))
			return w.writeOnce()
		},
	}
	for _, step := range steps {
		for err := step(); err != nil; err = step() {
			if ctx.Err() != nil {
				return 0, fmt.Errorf("%w: %w", ctx.Err(), err)
			}
			// Go's timers round up to a millisecond, which is too coarse here.
			pause := unix.NsecToTimespec(int64(max(100*time.Microsecond, time.Since(began)/200)))
			_ = unix.Nanosleep(&pause, nil) // an interrupted pause is only a shorter one
		}
	}
	took := time.Since(began)
	return took, t.Verify(ctx, []*Writer{w})
}

func autoCreate(c *conn, topic string) error {
	response, err := exchange[*kmsg.MetadataResponse](c,
		&kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	if err != nil {
		return err
	}
	if len(response.Topics[0].Partitions) == 0 {
		return cmp.Or(kerr.ErrorForCode(response.Topics[0].ErrorCode), errNotYet)
	}
	return nil
}
