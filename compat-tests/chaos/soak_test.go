package chaos

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	saturateFor = flag.Duration("saturate", 0, "how long TestSaturationCausesNoElection runs")
	shakeFor    = flag.Duration("shake", 0, "how long TestShaking runs")
	shakeSeed   = flag.Uint64("shake-seed", 0, "which faults TestShaking picks; 0 means a random seed")
)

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

// One fault follows another under load, mostly before the cluster has got over
// the last. Timers are short, so that silence is noticed often.
func TestShaking(t *testing.T) {
	if *shakeFor == 0 {
		t.Skip("needs -shake; see make cluster-shake")
	}
	seed := cmp.Or(*shakeSeed, mathrand.Uint64())
	t.Logf("-shake-seed %d", seed)
	random := mathrand.New(mathrand.NewPCG(seed, 0))
	c, load := startLoaded(t, Options{Proxies: true, Settings: map[string]string{
		"broker.session.timeout.ms": "1200", "broker.heartbeat.interval.ms": "200", "replica.lag.time.max.ms": "1500",
		"controller.quorum.fetch.timeout.ms": "400", "log.segment.bytes": "1048576",
	}})
	for end := time.Now().Add(*shakeFor); time.Now().Before(end); {
		n := c.Nodes[random.IntN(len(c.Nodes))]
		fault := faults[random.IntN(len(faults))]
		length := time.Duration(random.Float64() * random.Float64() * float64(4*time.Second))
		t.Logf("%s %s: node %d, %v", time.Now().Format("15:04:05.000"), fault.name, n.ID, length.Round(time.Millisecond))
		undo := fault.inject(c, n)
		time.Sleep(length)
		undo()
		if random.IntN(2) == 0 {
			load.AwaitProgress()
		}
	}
	finish(c, load)
}

var faults = []struct {
	name   string
	inject func(*Cluster, *Node) (undo func())
}{
	{"kill", func(_ *Cluster, n *Node) func() { n.Kill(); return n.Start }},
	{"stop", func(_ *Cluster, n *Node) func() { n.Stop(); return n.Start }},
	{"pause", func(_ *Cluster, n *Node) func() { n.Pause(); return n.Resume }},
	{"isolate", func(c *Cluster, n *Node) func() { c.Isolate(n); return c.Heal }},
	{"cut from followers", func(c *Cluster, n *Node) func() { c.CutReplication(n); return c.Heal }},
	{"cut from controllers", func(c *Cluster, n *Node) func() { c.CutControl(n, c.Except(n)...); return c.Heal }},
	{"cut from one controller", func(c *Cluster, n *Node) func() { c.CutControl(n, c.Except(n)[0]); return c.Heal }},
	{"kill the others", func(c *Cluster, n *Node) func() {
		c.Kill(c.Except(n)...)
		return func() { c.Start(c.Except(n)...) }
	}},
	{"kill all", func(c *Cluster, _ *Node) func() {
		c.Kill(c.Nodes...)
		return func() { c.Start(c.Nodes...) }
	}},
	{"wipe", func(c *Cluster, n *Node) func() {
		c.AwaitISR(orders, 3) // one lost copy at a time
		n.Kill()
		n.Wipe()
		return n.Start
	}},
}
