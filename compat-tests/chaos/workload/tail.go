package workload

import (
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

// tail is a consumer without a group that follows every topic for the whole run.
type tail struct {
	name      string
	committed bool

	mu        sync.Mutex
	positions map[history.Partition]int64
}

func (r *Run) startTails() {
	r.tails = []*tail{{name: "committed-reader", committed: true}, {name: "uncommitted-reader"}}
	for _, t := range r.tails {
		t.positions = map[history.Partition]int64{}
		r.spawn(&r.readers, t.name, "", t.follow)
	}
}

func isolation(committed bool) kgo.IsolationLevel {
	if committed {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

func (t *tail) follow(w *worker) error {
	c, err := w.connect(kgo.ConsumeTopics(names(w.topics)...), kgo.FetchIsolationLevel(isolation(t.committed)),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchMaxPartitionBytes(pick[int32](w.random, 2<<10, 1<<20)))
	if err != nil {
		return err
	}
	defer c.end()
	for c.life.Err() == nil {
		fetches := c.PollFetches(c.life)
		w.report(fetches.Err())
		w.addPolls(history.Poll{Client: c.name, Committed: t.committed}, fetches, nil)
		t.mu.Lock()
		for record := range fetches.RecordsAll() {
			t.positions[partitionOf(record)] = record.Offset + 1
		}
		t.mu.Unlock()
	}
	return nil
}

func (t *tail) checkPast(sentinels map[history.Partition]int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for p, offset := range sentinels {
		if t.positions[p] <= offset {
			return fmt.Errorf("it is at offset %d of %v, whose last record is at %d", t.positions[p], p, offset)
		}
	}
	return nil
}
