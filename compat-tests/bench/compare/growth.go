//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
	"github.com/klamm-io/klamm/protocol/wait"
)

func tenth(run runFunc) runFunc {
	return func(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
		s.many, s.bytes = s.many/10, s.bytes/10
		return run(ctx, c, s)
	}
}

// manyConnections keeps them all open, each with a producer that has written a record.
func manyConnections(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	topic, err := c.createTopic(ctx, 12)
	if err != nil {
		return nil, err
	}
	var writers []*load.Writer
	metrics, err := c.time(func() (err error) {
		writers, err = topic.Spread(ctx, s.many, smallRecord)
		return err
	})
	if err != nil {
		return nil, err
	}
	return metrics, topic.Verify(ctx, writers)
}

func manyGroups(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	topic, err := c.createTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	return c.time(func() error { return topic.FormGroups(ctx, s.many) })
}

// idlePartitions measures a node at rest with many partitions that have no records, and its next start.
func idlePartitions(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	const partitionsEach = 10
	var last *load.Topic
	create, err := c.time(func() (err error) {
		last, err = load.AddIdleTopics(ctx, c.addrs[0], s.many*94/partitionsEach, partitionsEach)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.settle()
	rest, err := c.time(func() error { return wait.Sleep(ctx, 10*s.duration) })
	if err != nil {
		return nil, err
	}
	metrics := report.Metrics{"idle_mib": c.residentMiB(), "idle_cores": rest["cpu_s"] / rest["seconds"]}
	c.nodes[0].Kill()
	began := time.Now()
	if err := c.start(ctx); err != nil {
		return nil, err
	}
	writers, err := last.Writers(ctx, 1, smallRecord)
	if err != nil {
		return nil, err
	}
	restart := report.Metrics{"seconds": time.Since(began).Seconds(), "cpu_s": c.cpuTime().Seconds(), "peak_mib": c.peakMiB()}
	return metrics.With("create_", create).With("restart_", restart), last.Verify(ctx, writers)
}

// manyBytes writes a partition, kills the node, and reads all of it from the node's next process.
func manyBytes(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	topic, writers, write, err := backlog(ctx, c, s)
	if err != nil {
		return nil, err
	}
	c.nodes[0].Kill()
	if err := c.nodes[0].Start(); err != nil {
		return nil, err
	}
	read, err := c.time(func() error { return errors.Join(c.awaitReady(ctx), topic.Verify(ctx, writers)) })
	return inSequence(write, read), err
}

func backlog(ctx context.Context, c *cluster, s scale) (topic *load.Topic, writers []*load.Writer, metrics report.Metrics, err error) {
	if topic, err = c.createTopic(ctx, 1); err == nil {
		writers, err = topic.Writers(ctx, 1, largeBatch)
	}
	if err == nil {
		err = c.touchMemory(s.bytes)
	}
	if err == nil {
		metrics, err = c.measure(func() (load.Tally, error) { return load.Flood(writers, s.fill()) })
	}
	return topic, writers, metrics, err
}

// besideIdle measures one busy partition before and after many others are created. On a lone node
// they are written to as well. On several, what could cost time is their place in the fetch sessions.
func besideIdle(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	topic, err := c.createTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	writers, err := topic.Writers(ctx, 8, smallRecord)
	if err != nil {
		return nil, err
	}
	s.duration /= 2
	busy := func() (load.Tally, error) { return load.PingPong(writers, s.limit()) }
	alone, err := c.measure(busy)
	switch {
	case err != nil:
	case len(c.nodes) == 1:
		_, _, err = populate(ctx, c, s)
	default:
		_, err = createMany(ctx, c, s)
	}
	if err != nil {
		return nil, err
	}
	c.settle()
	beside, err := c.measure(busy)
	if err != nil {
		return nil, err
	}
	return report.Metrics{}.With("alone_", alone).With("beside_", beside), topic.Verify(ctx, writers)
}

// backlogReader reads all of a topic once, and returns how many bytes that was.
type backlogReader func(context.Context, *cluster, *load.Topic) (int64, error)

func fetchBacklog(ctx context.Context, _ *cluster, topic *load.Topic) (int64, error) {
	read, err := topic.Read(ctx)
	return read.Bytes, err
}

// catBacklog leaves the broker out, and so shows what the machine itself does to live traffic.
func catBacklog(ctx context.Context, c *cluster, topic *load.Topic) (int64, error) {
	return 0, exec.CommandContext(ctx, "cat", c.segments(topic)...).Run()
}

// catchUp measures live traffic alone, and then while a backlog is read from the disk flat out.
func catchUp(read backlogReader) runFunc {
	return func(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // so that the live client does not queue behind the reader in this process
		old, _, _, err := backlog(ctx, c, s)
		if err == nil {
			err = c.evict(old)
		}
		if err != nil {
			return nil, err
		}
		time.Sleep(6 * s.duration) // a virtual machine has stalls for some seconds after that
		alone, err := liveTraffic(ctx, c, s)
		if err != nil {
			return nil, err
		}
		stopReading := keepReading(ctx, c, old, read)
		beside, err := liveTraffic(ctx, c, s)
		readBytes, readErr := stopReading()
		if err := errors.Join(err, readErr); err != nil {
			return nil, err
		}
		metrics := report.Metrics{"reader_mib_per_s": float64(readBytes) / mib / beside["seconds"]}
		return metrics.With("alone_", alone).With("beside_", beside), nil
	}
}

func liveTraffic(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	topic, err := c.createTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	return paced(ctx, c, topic, s)
}

// keepReading reads a topic from the disk again and again, until it is stopped.
func keepReading(ctx context.Context, c *cluster, topic *load.Topic, read backlogReader) (stop func() (bytes int64, err error)) {
	ctx, cancel := context.WithCancel(ctx)
	var total int64
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			var bytes int64
			bytes, err = read(ctx, c, topic)
			total += bytes
			err = errors.Join(err, c.evict(topic))
		}
		if ctx.Err() != nil {
			err = nil
		}
		ended <- err
	}()
	return func() (int64, error) {
		cancel()
		err := <-ended
		return total, err
	}
}

func (c *cluster) segments(topic *load.Topic) []string {
	paths, _ := filepath.Glob(filepath.Join(c.dataDirs[0], topic.Name+"-*", "*.log")) // the pattern is well formed
	return paths
}

// evict drops a topic's segments from the page cache.
func (c *cluster) evict(topic *load.Topic) error {
	segments := c.segments(topic)
	if len(segments) == 0 {
		return fmt.Errorf("%s has no segments", topic.Name)
	}
	for _, path := range segments {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
