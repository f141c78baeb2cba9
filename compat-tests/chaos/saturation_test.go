package chaos

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var saturateFor = flag.Duration("saturate", 0, "how long TestSaturationCausesNoElection runs")

// Producers and a consumer go as fast as they can, while a topic is made every
// second so that Raft has to sync on the same busy disk. Only retention differs
// from the defaults, to bound the space used.
func TestSaturationCausesNoElection(t *testing.T) {
	if *saturateFor == 0 {
		t.Skip("needs -saturate; see make cluster-saturation")
	}
	c := Start(t, Options{Nodes: 3, Settings: map[string]string{"log.retention.check.interval.ms": "1000"}})
	c.CreateTopic(orders, partitions, 3, "min.insync.replicas", "2", "segment.bytes", "33554432", "retention.bytes", "67108864")
	_, termBefore := c.Controller()
	before, err := c.Node(1).Topic(orders)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), *saturateFor)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	var written, failed atomic.Int64
	value := make([]byte, 1000)
	rand.Read(value)
	for range 2 * runtime.NumCPU() {
		client := c.Client(kgo.DefaultProduceTopic(orders), kgo.ProducerBatchCompression(kgo.NoCompression()))
		tasks.Go(func() {
			for ctx.Err() == nil {
				client.Produce(ctx, kgo.SliceRecord(value), func(_ *kgo.Record, err error) {
					if err == nil {
						written.Add(1)
					} else if ctx.Err() == nil {
						failed.Add(1)
					}
				})
			}
		})
	}
	consumer := c.Client(kgo.ConsumeTopics(orders))
	tasks.Go(func() {
		for ctx.Err() == nil {
			consumer.PollFetches(ctx)
		}
	})
	admin := kadm.NewClient(c.Client())
	for i, seconds := 0, time.Tick(time.Second); ctx.Err() == nil; i++ {
		if _, err := admin.CreateTopic(ctx, 1, 3, nil, fmt.Sprint("topic", i)); ctx.Err() == nil {
			require.NoError(t, err)
		}
		<-seconds
	}

	t.Logf("%.0f MB/s acknowledged for %v", float64(written.Load())*float64(len(value))/1e6/saturateFor.Seconds(), *saturateFor)
	require.Positive(t, written.Load())
	require.Zero(t, failed.Load())
	_, termAfter := c.Controller()
	require.Equal(t, termBefore, termAfter, "the controller was elected again")
	after, err := c.Node(1).Topic(orders)
	require.NoError(t, err)
	for i, p := range after.Partitions {
		require.Equal(t, before.Partitions[i].LeaderEpoch, p.LeaderEpoch, "partition %d was given a leader again", p.Partition)
	}
}
