package chaos

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/workload"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak runs")

const (
	sampleInterval = 5 * time.Second
	// soakWarmUp lets everything that expires begin to, and bounded caches fill.
	soakWarmUp = 5 * time.Minute
	// allowedGrowth is a share of a measure's early level.
	allowedGrowth = 0.1

	metadataLogName = "metadata.log"
)

// A measure is flat if its level in the last third of the run, warm-up aside,
// exceeds that in the first third by no more than allowedGrowth and its slack.
type measure struct {
	name string
	// quantile picks the level from the samples: low for what garbage and work in
	// progress add to, and high for a sawtooth.
	quantile float64
	slack    float64
}

var measures = []measure{
	{"process_resident_memory_bytes", 0.5, 2 << 20},
	{"go_memstats_heap_alloc_bytes", 0.5, 256 << 10},
	{"go_memstats_next_gc_bytes", 0.5, 256 << 10}, // twice the live heap
	{"go_memstats_heap_objects", 0.5, 1000},
	{"go_goroutines", 0.1, 5},
	{"process_open_fds", 0.1, 5},
	{"metadata log bytes", 1, 64 << 10},
	{"metadata image bytes", 1, 2 << 10},
	{"klamm_cluster_partitions", 0.1, 8},
	{"klamm_replicas", 0.1, 8},
	{"klamm_groups", 0.5, 20},
	{"transactional ids", 0.5, 20},
	{"metric series", 0.5, 100},
	{"internal topic bytes", 0.5, 128 << 10},
	{"files", 0.5, 30},
}

func (m measure) judge(samples []float64) (early, late float64, flat bool) {
	level := func(part []float64) float64 {
		return slices.Sorted(slices.Values(part))[int(m.quantile*float64(len(part)-1))]
	}
	third := len(samples) / 3
	early, late = level(samples[:third]), level(samples[len(samples)-third:])
	return early, late, late <= early*(1+allowedGrowth)+m.slack
}

func TestSoakTellsALeakFromASawtooth(t *testing.T) {
	var sawtooth, leak []float64
	for i := range 300 {
		sawtooth = append(sawtooth, float64(1000+i%37*30))
		leak = append(leak, sawtooth[i]+float64(2*i))
	}
	for _, quantile := range []float64{0, 0.1, 0.5, 1} {
		_, _, flat := measure{quantile: quantile}.judge(sawtooth)
		require.True(t, flat)
		_, _, flat = measure{quantile: quantile}.judge(leak)
		require.False(t, flat)
	}
}

// TestSoak requires that nothing grows under churn. All that expires does so
// within about a minute, so that a run holds many generations.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("needs -soak; see make soak")
	}
	require.GreaterOrEqual(t, *soakFor, 4*soakWarmUp, "too short to tell a trend")
	ctx, cancel := context.WithTimeout(interruptible(t), *soakFor)
	defer cancel()
	c, metricsAddrs := startSoakCluster(t)
	control := c.Client()
	load := &churn{cluster: c, control: control, admin: kadm.NewClient(control)}
	churned := make(chan error, 1)
	go func() {
		churned <- load.run(ctx)
		cancel()
	}()

	samples := map[*Node]map[string][]float64{}
	began := time.Now()
	for ticks := time.Tick(sampleInterval); ctx.Err() == nil; <-ticks {
		for i, n := range c.Nodes {
			sample, err := takeSample(ctx, n, metricsAddrs[i], control.Broker(int(n.ID)))
			if ctx.Err() != nil {
				break
			}
			require.NoError(t, err)
			if samples[n] == nil {
				samples[n] = map[string][]float64{}
			}
			for _, m := range measures {
				require.Contains(t, sample, m.name)
				if time.Since(began) > soakWarmUp {
					samples[n][m.name] = append(samples[n][m.name], sample[m.name])
				}
			}
		}
	}
	require.NoError(t, <-churned)
	require.ErrorIs(t, ctx.Err(), context.DeadlineExceeded, "interrupted")

	t.Logf("%d topics, groups and transactional ids each came and went, and %d connections", load.cycles.Load(), load.dials.Load())
	assert.Greater(t, load.cycles.Load(), int64(*soakFor/churnInterval)*3/4, "the machine could not keep up the churn")
	var series strings.Builder
	for _, m := range measures {
		line := fmt.Sprintf("%-30s", m.name)
		for _, n := range c.Nodes {
			early, late, flat := m.judge(samples[n][m.name])
			assert.True(t, flat, "on node %d, %s grew from %.0f to %.0f", n.ID, m.name, early, late)
			line += fmt.Sprintf(" %10.0f to %-10.0f", early, late)
			fmt.Fprintf(&series, "node %d, %s: %.0f\n", n.ID, m.name, samples[n][m.name])
		}
		t.Log(line)
	}
	require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), "samples.txt"), []byte(series.String()), 0o644))
}

func startSoakCluster(t *testing.T) (c *Cluster, metricsAddrs []string) {
	t.Setenv("GOGC", "100") // the command's own steps would hide a growing heap
	settings := workload.BrokerSettings()
	maps.Copy(settings, map[string]string{
		"min.insync.replicas": "2", "log.roll.ms": "15000", "log.cleaner.delete.retention.ms": "15000", "log.cleaner.min.cleanable.ratio": "0.1",
		"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "5000",
		"transactional.id.expiration.ms": "60000", "transaction.remove.expired.transaction.cleanup.interval.ms": "5000",
		"producer.id.expiration.ms": "60000", "producer.id.expiration.check.interval.ms": "5000",
		"log.segment.delete.delay.ms": "5000", "group.consumer.session.timeout.ms": "20000", "group.share.session.timeout.ms": "20000",
	})
	c = New(t, Options{Nodes: 3, Settings: settings})
	for _, n := range c.Nodes {
		metricsAddrs = append(metricsAddrs, c.freeAddress())
		n.Args = []string{"--http", metricsAddrs[len(metricsAddrs)-1]}
	}
	c.Start(c.Nodes...)
	c.CreateTopic(steadyTopic, 3, 3, "retention.ms", "45000")
	return c, metricsAddrs
}

func takeSample(ctx context.Context, n *Node, metricsAddr string, broker kmsg.Requestor) (map[string]float64, error) {
	sample := map[string]float64{"klamm_groups": 0} // which has no series without groups
	listed, err := kmsg.NewPtrListTransactionsRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	sample["transactional ids"] = float64(len(listed.TransactionStates))
	return sample, errors.Join(scrape(ctx, metricsAddr, sample), measureFiles(n.Dir, sample))
}

// scrape adds up each metric over its labels.
func scrape(ctx context.Context, address string, sample map[string]float64) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }() // it has been read
	lines := bufio.NewScanner(resp.Body)
	for lines.Scan() {
		if line := lines.Text(); !strings.HasPrefix(line, "#") {
			value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			if err != nil {
				return fmt.Errorf("/metrics says %q", line)
			}
			sample[line[:strings.IndexAny(line, "{ ")]] += value
			sample["metric series"]++
		}
	}
	return lines.Err()
}

func measureFiles(dir string, sample map[string]float64) error {
	sample["internal topic bytes"] = 0
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) { // it was deleted meanwhile
			return nil
		} else if err != nil {
			return err
		}
		sample["files"]++
		if entry.Name() == metadataLogName {
			sample["metadata log bytes"] = float64(info.Size())
			sample["metadata image bytes"], err = snapshotBytes(path)
		} else if strings.HasPrefix(filepath.Base(filepath.Dir(path)), "__") {
			sample["internal topic bytes"] += float64(info.Size())
		}
		return err
	})
}

// snapshotBytes returns the length of a metadata log's first record. That is
// the whole image that the node had in memory at its last snapshot, encoded.
func snapshotBytes(path string) (float64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	var start [16]byte // the magic, the version and the length
	_, err = io.ReadFull(file, start[:])
	return float64(binary.BigEndian.Uint32(start[12:])), errors.Join(err, file.Close())
}
