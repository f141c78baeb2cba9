package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var loneKills = flag.Int("lone-kills", 5, "how often TestKillingALoneNode kills it")

// TestKillingALoneNode kills a node that is appending, rolling, checkpointing and
// compacting. No other replica can make up for what it loses.
func TestKillingALoneNode(t *testing.T) {
	const compacted = "compacted"
	c := Start(t, Options{Settings: map[string]string{
		"log.cleaner.backoff.ms":                  "20",
		"log.flush.offset.checkpoint.interval.ms": "50",
		"offsets.topic.num.partitions":            "1",
	}})
	node := c.Node(1)
	c.CreateTopic(orders, 2, 1, "internal.segment.bytes", "300000")
	c.CreateTopic(compacted, 1, 1, "internal.segment.bytes", "2000", "cleanup.policy", "compact", "min.cleanable.dirty.ratio", "0.01")
	load := c.StartLoad(orders, 2, kgo.ProducerBatchMaxBytes(100_000))
	client := c.Client()
	admin := kadm.NewClient(client)

	var commits, updates counter
	commit := func(ctx context.Context, n int64) error {
		var offsets kadm.Offsets
		offsets.AddOffset(orders, 0, n, -1)
		return admin.CommitAllOffsets(ctx, "billing", offsets)
	}
	// The client retries an idempotent write for as long as it takes.
	stopUpdates := updates.start(t, func(_ context.Context, n int64) error {
		return client.ProduceSync(t.Context(), &kgo.Record{Topic: compacted, Key: updateKey(n), Value: []byte{1}}).FirstErr()
	})
	for kill := range *loneKills {
		stopCommits := commits.start(t, commit)
		commits.awaitMore(c, 1+rand.Int64N(30))
		updates.awaitMore(c, 1)
		node.Kill()
		stopCommits() // or the next commit would hide the loss of the last
		if kill%4 == 3 {
			node.Launch()
			time.Sleep(rand.N(20 * time.Millisecond)) // this kill lands in recovery, or near it
			node.Kill()
		}
		node.Start()
		c.Await("the committed offset", func() error {
			offsets, err := admin.FetchOffsets(t.Context(), "billing")
			if err == nil {
				require.Contains(t, []int64{commits.Load(), commits.Load() + 1}, offsets[orders][0].At)
			}
			return err
		})
		load.AwaitProgress()
	}
	stopUpdates()
	load.Finish()
	requireNewestUpdates(t, c.ReadAll(compacted)[0], updates.Load())
	node.Stop()
	output, err := exec.Command(Binary(t), "log", "verify", node.Dir).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Logf("%d kills under load and %d during start; acknowledged: %d records, %d compacted updates, %d offset commits",
		*loneKills, *loneKills/4, load.Acknowledged(0)+load.Acknowledged(1), updates.Load(), commits.Load())
}

const updateKeys = 50

func updateKey(n int64) []byte { return []byte{byte(n % updateKeys)} }

// requireNewestUpdates relies on update n being the record at offset n-1, which
// holds only if none was lost or written twice.
func requireNewestUpdates(t *testing.T, stored []*kgo.Record, count int64) {
	newest := map[byte]int64{}
	for _, r := range stored {
		require.Equal(t, updateKey(r.Offset+1), r.Key, "offset %d", r.Offset)
		newest[r.Key[0]] = r.Offset + 1
	}
	for n := max(count-updateKeys+1, 1); n <= count; n++ {
		require.Equal(t, n, newest[updateKey(n)[0]])
	}
}

// counter holds the number of the last acknowledged write.
type counter struct{ atomic.Int64 }

// start performs the next writes one at a time, repeating any that fails.
func (c *counter) start(t *testing.T, write func(ctx context.Context, n int64) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var task sync.WaitGroup
	task.Go(func() {
		for ctx.Err() == nil {
			if write(ctx, c.Load()+1) == nil {
				c.Add(1)
			}
		}
	})
	t.Cleanup(task.Wait)
	return func() { cancel(); task.Wait() }
}

func (c *counter) awaitMore(cluster *Cluster, more int64) {
	goal := c.Load() + more
	cluster.Await("more acknowledgements", func() error {
		if missing := goal - c.Load(); missing > 0 {
			return fmt.Errorf("%d are due", missing)
		}
		return nil
	})
}
