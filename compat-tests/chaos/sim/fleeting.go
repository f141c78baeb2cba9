package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos/workload"
)

const fleetingTopic = "fleeting"

// writeFleeting sends bursts with acks=1 to a topic whose retention is shorter
// than the pauses between them. So deposed leaders have tails to cut, logs
// become empty, and followers fall behind the log start. Clients are promised
// nothing here; only the auditor judges the result.
func writeFleeting(ctx context.Context, target workload.Target, plan workload.Plan, rng *rand.Rand) error {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(target.Addrs...), kgo.DefaultProduceTopic(fleetingTopic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RecordDeliveryTimeout(2 * time.Second), kgo.DisableClientMetrics(),
	}, target.ClientOptions...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	settings := map[string]*string{"retention.ms": new("1500"), "segment.ms": new("300")}
	for pause(ctx, 100*time.Millisecond) {
		if _, err := kadm.NewClient(client).CreateTopic(ctx, 1, plan.Replicas, settings, fleetingTopic); err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
			break
		}
	}
	for pause(ctx, randomDelay(rng, pick(rng, 150*time.Millisecond, 150*time.Millisecond, 400*time.Millisecond))) {
		client.TryProduce(ctx, &kgo.Record{Value: []byte(time.Now().Format(time.StampMicro))}, nil)
		if rng.IntN(25) == 0 {
			pause(ctx, randomDelay(rng, 8*time.Second))
		}
	}
	return nil
}

// pause returns false if ctx ends first.
func pause(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
