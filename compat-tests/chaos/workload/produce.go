package workload

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

// sendWindow bounds a producer's unanswered records for one partition.
const sendWindow = 30

func (r *Run) startProducers() {
	r.spawn(&r.writers, "producer1", "producer1", func(w *worker) error { return produce(w, present(r.plain, r.ledger)) })
	r.spawn(&r.writers, "producer2", "producer2", func(w *worker) error { return produce(w, present(r.plain, r.ledger, r.trimmed)) })
	r.spawn(&r.writers, "repeater", "repeater", repeat)
	if r.table != nil {
		r.spawn(&r.writers, "updater", "updater", func(w *worker) error { return produce(w, present(r.table)) })
	}
}

// produce is an idempotent producer that retries for as long as it lives.
func produce(w *worker, topics []*topic) error {
	codec := pick(w.random, kgo.NoCompression(), kgo.NoCompression(), kgo.SnappyCompression(), kgo.Lz4Compression())
	c, err := w.connect(kgo.ProducerBatchCompression(codec), kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
		w.log.Notef("%s is told that its sequence in %s-%d has a gap, and starts a new epoch", w.name, topic, partition)
	}))
	if err != nil {
		return err
	}
	defer c.end()
	if topics[0] != w.table { // a tombstone of unknown fate would excuse the loss of its key for good
		w.doom(c)
	}
	var pending sync.WaitGroup
	defer pending.Wait()
	windows := map[history.Partition]*atomic.Int32{}
	for c.life.Err() == nil && w.pause(1) {
		for range 1 + w.random.IntN(4) {
			s := w.newSend(pick(w.random, topics...))
			if windows[s.Partition] == nil {
				windows[s.Partition] = new(atomic.Int32)
			}
			window := windows[s.Partition]
			if window.Load() >= sendWindow {
				continue
			}
			window.Add(1)
			pending.Add(1)
			w.send(c, s, func(_ int64, err error) {
				defer pending.Done()
				window.Add(-1)
				if w.report(err); err == nil {
					w.completed.Add(1)
				}
			})
		}
	}
	return nil
}
