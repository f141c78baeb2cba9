//go:build linux

package main

import (
	"context"

	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
)

// tails has 100 consumers wait for each record of one partition.
func tails(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	var consumers *load.Tails
	return written(ctx, c, 1,
		func(t *load.Topic) (_ []*load.Writer, err error) {
			if consumers, err = t.Tails(ctx, 100, smallRecord); err != nil {
				return nil, err
			}
			return []*load.Writer{consumers.Writer}, nil
		},
		func([]*load.Writer) (load.Tally, error) { return consumers.Follow(s.limit()) })
}

// share has four members of a share group accept a backlog in 12 partitions.
func share(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	const partitions = 12
	var group *load.ShareGroup
	return written(ctx, c, partitions,
		func(t *load.Topic) ([]*load.Writer, error) {
			writers, err := t.Writers(ctx, 1, usualBatch)
			if err == nil {
				_, err = load.Flood(writers, s.fill())
			}
			if err == nil {
				group, err = t.ShareGroup(ctx, 4, load.Written(writers).Records/partitions)
			}
			return writers, err
		},
		func([]*load.Writer) (load.Tally, error) { return group.Drain() })
}

// commits has 64 groups commit the offsets of three partitions, one request at a time each.
func commits(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	const partitions = 3
	topic, err := c.createTopic(ctx, partitions)
	if err != nil {
		return nil, err
	}
	committers, err := topic.Committers(ctx, 64, partitions)
	if err != nil {
		return nil, err
	}
	metrics, err := c.measure(func() (load.Tally, error) { return committers.Commit(s.limit()) })
	if err == nil {
		err = committers.Verify()
	}
	if err != nil {
		return nil, err
	}
	return metrics, c.discard(ctx, topic)
}
