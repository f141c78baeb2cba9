//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
	"github.com/klamm-io/klamm/protocol/record"
)

// scale is how large each run is.
type scale struct {
	duration time.Duration
	// bytes bounds what a run writes to each replica. It stays below a segment, and below what makes
	// the kernel hold writers back, so that the disk's speed is not what gets measured.
	bytes int64
	// many is the number of partitions, connections or groups, and perTopic the partitions in a topic.
	many, perTopic int
	toolRecords    int
}

var (
	fullScale  = scale{duration: 2 * time.Second, bytes: 640 * mib, many: 10_000, perTopic: 1000, toolRecords: 500_000}
	smokeScale = scale{duration: 30 * time.Millisecond, bytes: 10 * mib, many: 20, perTopic: 10, toolRecords: 1000}
)

var (
	smallRecord = load.Shape{ValueBytes: 100}
	usualBatch  = load.Shape{ValueBytes: 1024, MaxBatchBytes: 16 << 10}
	largeBatch  = load.Shape{ValueBytes: 1024, MaxBatchBytes: 256 << 10}
)

// workloads are in the order of running. Neighbours with the same number of nodes share clusters.
func workloads() []workload {
	const s = time.Second
	klamm := []string{report.Klamm}
	builds := []string{report.Klamm, report.Baseline}
	two := []string{report.Klamm, report.Baseline, report.Kafka}
	three := []string{report.Klamm, report.Baseline, report.Kafka, report.Kfake}
	with := func(systems []string, more ...string) []string { return slices.Concat(systems, more) }
	const klammSynced, kafkaSynced, floorSynced = report.KlammSynced, report.KafkaSynced, report.FloorSynced
	return append([]workload{
		{"start", with(three, klammSynced), 1, unstarted, 7, 0, startUp},

		{"small", with(three, klammSynced, kafkaSynced, floorSynced), 1, shared, 5, 90 * s, smallRequests(64)},
		{"single", with(two, klammSynced, kafkaSynced, floorSynced), 1, shared, 3, 10 * s, smallRequests(1)},
		{"batched-none", with(three, klammSynced, kafkaSynced, floorSynced), 1, shared, 5, 45 * s, batched(record.None)},
		{"batched-lz4", two, 1, shared, 5, 30 * s, batched(record.LZ4)},
		{"batched-zstd", two, 1, shared, 5, 30 * s, batched(record.Zstd)},
		{"bulk", with(three, report.Floor), 1, shared, 5, 30 * s, bulk},
		{"latency", with(three, klammSynced, kafkaSynced), 1, shared, 3, 30 * s, latency},
		{"tails", two, 1, shared, 3, 30 * s, tails},
		{"commits", with(two, klammSynced), 1, shared, 3, 45 * s, commits},
		{"share", two, 1, shared, 3, 45 * s, share},
		{"transactions", with(three, klammSynced), 1, shared, 5, 80 * s, transactions(64)},
		{"transactions-serial", two, 1, shared, 3, 10 * s, transactions(1)},
		{"tls", two, 1, shared, 5, 45 * s, overTLS},
		{"tools", two, 1, shared, 3, 0, kafkaTools},
		{"partitions", with(two, klammSynced), 1, fresh, 2, 0, warmedPartitions},

		{"replicated-none", with(two, klammSynced, kafkaSynced), 3, shared, 5, 600 * s, batched(record.None)},
		{"replicated-lz4", two, 3, shared, 3, 45 * s, batched(record.LZ4)},
		{"replicated-zstd", two, 3, shared, 3, 45 * s, batched(record.Zstd)},
		{"replicated-latency", two, 3, shared, 3, 60 * s, latency},
		{"failover", two, 3, shared, 3, 0, failover},

		{"idle-partitions", builds, 1, fresh, 1, 0, idlePartitions},
		{"grow-partitions-tenth", klamm, 1, fresh, 3, 0, tenth(manyPartitions)},
		{"grow-partitions", klamm, 1, fresh, 3, 0, manyPartitions},
		{"grow-connections-tenth", klamm, 1, fresh, 3, 0, tenth(manyConnections)},
		{"grow-connections", klamm, 1, fresh, 3, 0, manyConnections},
		{"grow-groups-tenth", klamm, 1, fresh, 3, 0, tenth(manyGroups)},
		{"grow-groups", klamm, 1, fresh, 3, 0, manyGroups},
		{"grow-bytes-tenth", klamm, 1, fresh, 3, 0, tenth(manyBytes)},
		{"grow-bytes", klamm, 1, fresh, 3, 0, manyBytes},
		{"beside-idle", klamm, 1, fresh, 3, 0, besideIdle},
		{"beside-idle-replicated", klamm, 3, fresh, 3, 0, besideIdle},
		{"catch-up", klamm, 1, fresh, 3, 0, catchUp(fetchBacklog)},
		{"catch-up-control", klamm, 1, fresh, 3, 0, catchUp(catBacklog)},
	}, dimensions()...)
}

type runFunc = func(context.Context, *cluster, scale) (report.Metrics, error)

func (s scale) limit() load.Limit { return load.Limit{Duration: s.duration, Bytes: s.bytes} }

// fill is a limit of bytes alone.
func (s scale) fill() load.Limit { return load.Limit{Duration: runTimeout, Bytes: s.bytes} }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func startUp(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	began := time.Now()
	if err := c.nodes[0].Start(); err != nil {
		return nil, err
	}
	took, err := load.FirstRecord(ctx, c.addrs[0], began)
	time.Sleep(s.duration / 4)
	return report.Metrics{"ms": milliseconds(took), "idle_mib": c.residentMiB()}, err
}

// written measures writes to a new topic, and then checks and discards it.
func written(ctx context.Context, c *cluster, partitions int,
	connect func(*load.Topic) ([]*load.Writer, error), write func([]*load.Writer) (load.Tally, error),
) (report.Metrics, error) {
	topic, err := c.createTopic(ctx, partitions)
	if err != nil {
		return nil, err
	}
	writers, err := connect(topic)
	if err != nil {
		return nil, err
	}
	metrics, err := c.measure(func() (load.Tally, error) { return write(writers) })
	if err != nil {
		return nil, err
	}
	return metrics, c.checkAndDiscard(ctx, topic, writers)
}

func (c *cluster) checkAndDiscard(ctx context.Context, topic *load.Topic, writers []*load.Writer) error {
	if err := topic.CheckInSync(ctx); err != nil {
		return err
	}
	if err := topic.Verify(ctx, writers); err != nil {
		return err
	}
	return c.discard(ctx, topic)
}

// writtenToFloor is written for the floor, each of whose requests has so many batches.
func writtenToFloor(ctx context.Context, c *cluster, connections, batches int, shape load.Shape,
	write func(*load.Floor, load.Limit) (load.Tally, error), s scale,
) (report.Metrics, error) {
	floor, err := load.DialFloor(ctx, c.addrs[0], connections, batches, shape)
	if err != nil {
		return nil, err
	}
	metrics, err := c.measure(func() (load.Tally, error) { return write(floor, s.limit()) })
	if err != nil {
		return nil, err
	}
	return metrics, errors.Join(floor.Verify(), floor.Empty())
}

func smallRequests(connections int) runFunc {
	return func(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
		if c.isFloor() {
			return writtenToFloor(ctx, c, connections, 1, smallRecord, (*load.Floor).PingPong, s)
		}
		return written(ctx, c, 12,
			func(t *load.Topic) ([]*load.Writer, error) { return t.Spread(ctx, connections, smallRecord) },
			func(writers []*load.Writer) (load.Tally, error) { return load.PingPong(writers, s.limit()) })
	}
}

// batched has four producers, whose batches are of the Java producer's default size.
func batched(codec record.Codec) runFunc {
	shape := usualBatch
	shape.Codec = codec
	return func(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
		if c.isFloor() {
			if err := c.touchMemory(s.bytes); err != nil {
				return nil, err
			}
			return writtenToFloor(ctx, c, 4, 12, shape, (*load.Floor).Flood, s)
		}
		if len(c.nodes) > 1 {
			s.bytes /= 2
		}
		connect := func(t *load.Topic) ([]*load.Writer, error) {
			writers, err := t.Writers(ctx, 4, shape)
			return writers, errors.Join(err, c.touchMemory(s.bytes))
		}
		return written(ctx, c, 12, connect,
			func(writers []*load.Writer) (load.Tally, error) { return load.Flood(writers, s.limit()) })
	}
}

func transactions(producers int) runFunc {
	return func(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
		return written(ctx, c, 12,
			func(t *load.Topic) ([]*load.Writer, error) {
				return t.TransactionalWriters(ctx, producers, 3, smallRecord)
			},
			func(writers []*load.Writer) (load.Tally, error) { return load.Transact(ctx, writers, s.limit()) })
	}
}

// bulkLog is a topic, or the floor's file.
type bulkLog struct {
	write, read func() (load.Tally, error)
	finish      func() error
}

func openBulkLog(ctx context.Context, c *cluster, s scale) (bulkLog, error) {
	if c.isFloor() {
		floor, err := load.DialFloor(ctx, c.addrs[0], 1, 1, largeBatch)
		return bulkLog{
			func() (load.Tally, error) { return floor.Flood(s.fill()) },
			floor.Read,
			func() error { return errors.Join(floor.Verify(), floor.Empty()) },
		}, err
	}
	topic, err := c.createTopic(ctx, 1)
	if err != nil {
		return bulkLog{}, err
	}
	return openTopicLog(ctx, c, s, topic, 1, largeBatch)
}

func openTopicLog(ctx context.Context, c *cluster, s scale, topic *load.Topic, producers int, shape load.Shape) (bulkLog, error) {
	writers, err := topic.Writers(ctx, producers, shape)
	return bulkLog{
		func() (load.Tally, error) { return load.Flood(writers, s.fill()) },
		func() (load.Tally, error) { return topic.Read(ctx) },
		func() error { return c.checkAndDiscard(ctx, topic, writers) },
	}, err
}

// bulk writes large batches on one connection, and reads them back from the page cache.
func bulk(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	log, err := openBulkLog(ctx, c, s)
	if err != nil {
		return nil, err
	}
	return log.measure(c, s)
}

func (log bulkLog) measure(c *cluster, s scale) (report.Metrics, error) {
	if err := c.touchMemory(s.bytes); err != nil {
		return nil, err
	}
	write, err := c.measure(log.write)
	if err != nil {
		return nil, err
	}
	read, err := c.measure(log.read)
	if err != nil {
		return nil, err
	}
	return report.Metrics{}.With("write_", write).With("read_", read), log.finish()
}

func latency(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	topic, err := c.createTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	metrics, err := paced(ctx, c, topic, s)
	if err == nil {
		err = topic.CheckInSync(ctx)
	}
	if err != nil {
		return nil, err
	}
	return metrics, c.discard(ctx, topic)
}

func paced(ctx context.Context, c *cluster, topic *load.Topic, s scale) (report.Metrics, error) {
	var latencies load.Latencies
	metrics, err := c.time(func() (err error) {
		latencies, err = topic.Pace(ctx, 10_000, s.duration)
		return err
	})
	if err != nil {
		return nil, err
	}
	for name, share := range map[string]float64{"p50_ms": 0.5, "p99_ms": 0.99, "max_ms": 1} {
		metrics[name] = milliseconds(latencies.Quantile(share))
	}
	return metrics, nil
}

// createMany asks for all the topics before it waits for any.
func createMany(ctx context.Context, c *cluster, s scale) (topics []*load.Topic, err error) {
	for left := s.many; left > 0; left -= s.perTopic {
		topic, err := load.RequestTopic(ctx, c.addrs[0], c.nextTopicName(), min(left, s.perTopic), len(c.nodes), nil)
		if err != nil {
			return nil, err
		}
		topics = append(topics, topic)
	}
	for _, topic := range topics {
		if err := topic.AwaitInSync(ctx); err != nil {
			return nil, err
		}
	}
	return topics, nil
}

// populate creates topics, and then writes a record to each partition.
func populate(ctx context.Context, c *cluster, s scale) (topics []*load.Topic, writers [][]*load.Writer, err error) {
	if topics, err = createMany(ctx, c, s); err != nil {
		return nil, nil, err
	}
	for _, topic := range topics {
		first, err := topic.Writers(ctx, 1, smallRecord)
		if err != nil {
			return nil, nil, err
		}
		writers = append(writers, first)
	}
	return topics, writers, nil
}

func manyPartitions(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	var topics []*load.Topic
	var writers [][]*load.Writer
	metrics, err := c.time(func() (err error) {
		topics, writers, err = populate(ctx, c, s)
		return err
	})
	for i := 0; err == nil && i < len(topics); i++ {
		err = topics[i].Verify(ctx, writers[i])
	}
	return metrics, err
}

// warmedPartitions is for a new cluster, as deleting so many partitions takes longer than starting
// another. A fifth as many come first, unmeasured.
func warmedPartitions(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	fifth := s
	fifth.many /= 5
	if _, _, err := populate(ctx, c, fifth); err != nil {
		return nil, err
	}
	c.settle()
	return manyPartitions(ctx, c, s)
}

// failover kills another node each time, so that three runs include the active controller at least once.
func failover(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	victim := c.topics % len(c.nodes)
	ids := []int32{1, 2, 3}
	topic, err := load.CreateTopicOn(ctx, c.addrs[(victim+1)%len(ids)], c.nextTopicName(), slices.Concat(ids[victim:], ids[:victim]))
	if err != nil {
		return nil, err
	}
	writers, err := topic.Writers(ctx, 1, smallRecord)
	if err != nil {
		return nil, err
	}
	if _, err := load.PingPong(writers, load.Limit{Duration: s.duration / 4, Bytes: s.bytes}); err != nil {
		return nil, err
	}
	if len(topic.Leaders[c.addrs[victim]]) == 0 {
		return nil, fmt.Errorf("node %d does not lead the partition that was placed on it", victim+1)
	}
	began := time.Now()
	c.nodes[victim].Kill()
	if err := topic.Resume(ctx, writers[0]); err != nil {
		return nil, err
	}
	metrics := report.Metrics{"ms": milliseconds(time.Since(began))}
	for _, step := range []func() error{
		c.nodes[victim].Start,
		func() error { return c.awaitReady(ctx) },
		func() error { return topic.AwaitInSync(ctx) },
		func() error { return c.checkAndDiscard(ctx, topic, writers) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return metrics, nil
}
