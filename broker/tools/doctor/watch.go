package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/broker/tools"
)

// snapshot is one look at the cluster.
type snapshot struct {
	at     time.Time
	topics []tools.Topic
	groups []tools.Group
}

type place struct {
	topic     string
	partition int32
}

const lookEvery = time.Second

// watch looks again until what seemed stuck has moved on, or the time is up. It
// returns the last look that succeeded.
func (e *examination) watch(ctx context.Context, first snapshot) (snapshot, error) {
	last := first
	for last.at.Sub(first.at) < e.Watch {
		lagging, open := len(pursuits(first, last)), len(heldBack(first, last))
		if lagging+open == 0 {
			break
		}
		left := e.Watch - time.Since(first.at)
		e.Progress(fmt.Sprintf("Watching lag and open transactions for up to %v", max(0, left).Round(time.Second)))
		select {
		case <-time.After(min(lookEvery, left)):
		case <-ctx.Done():
			return last, context.Cause(ctx)
		}
		next := last
		next.at = time.Now()
		var err error
		if open > 0 {
			next.topics, err = e.topics(ctx)
		}
		if lagging > 0 && err == nil {
			next.groups, err = e.groups(ctx)
		}
		if err != nil {
			return last, err
		}
		last = next
	}
	return last, nil
}

// heldBack returns the partitions whose stable offset was short of the end and has not moved.
func heldBack(first, last snapshot) map[place]tools.Partition {
	before, held := map[place]int64{}, map[place]tools.Partition{}
	for _, t := range first.topics {
		for _, p := range t.Partitions {
			if p.StableOffset != tools.Unknown && p.StableOffset < p.EndOffset {
				before[place{t.Name, p.Partition}] = p.StableOffset
			}
		}
	}
	for _, t := range last.topics {
		for _, p := range t.Partitions {
			if stable, ok := before[place{t.Name, p.Partition}]; ok && stable == p.StableOffset {
				held[place{t.Name, p.Partition}] = p
			}
		}
	}
	return held
}
