//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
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
	return report.Metrics{"seconds": write["seconds"] + read["seconds"], "peak_mib": max(write["peak_mib"], read["peak_mib"])}, err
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

// catchUp measures live traffic alone, and then while a backlog is read from the disk flat out.
func catchUp(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // so that the live client does not queue behind the reader in this process
	old, _, _, err := backlog(ctx, c, s)
	if err == nil {
		err = c.evict(old)
	}
	if err != nil {
		return nil, err
	}
	live := func() (report.Metrics, error) {
		topic, err := c.createTopic(ctx, 1)
		if err != nil {
			return nil, err
		}
		return paced(ctx, c, topic, s)
	}
	alone, err := live()
	if err != nil {
		return nil, err
	}
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	var readBytes int64
	readErr := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			var read load.Tally
			read, err = old.Read(reading)
			readBytes += read.Bytes
			err = errors.Join(err, c.evict(old))
		}
		if reading.Err() != nil {
			err = nil
		}
		readErr <- err
	}()
	beside, err := live()
	stopReading()
	if err := errors.Join(err, <-readErr); err != nil {
		return nil, err
	}
	metrics := report.Metrics{"reader_mib_per_s": float64(readBytes) / mib / beside["seconds"]}
	return metrics.With("alone_", alone).With("beside_", beside), nil
}

// evict drops a topic's segments from the page cache.
func (c *cluster) evict(topic *load.Topic) error {
	segments, _ := filepath.Glob(filepath.Join(c.dataDirs[0], topic.Name+"-*", "*.log"))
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
