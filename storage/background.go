package storage

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	highWatermarkCheckpointInterval = 5 * time.Second
	// firstRetentionDelay is short so that a node started with a full disk soon makes room.
	firstRetentionDelay = 30 * time.Second
	// retryPause comes before another try at what a reader or a shortage has held up.
	retryPause = time.Second
)

// background runs the store's goroutines: a fixed number for each directory, however many
// partitions there are. None serves two directories, so a disk that hangs holds up only its own.
// Failures are reported where they occur, and what has failed is tried again at the next round.
type background struct {
	stop    chan struct{}
	workers sync.WaitGroup
}

// dirWork is what others ask of a directory's goroutines.
type dirWork struct {
	// toSync are the logs to sync and checkpoint, and changed those whose OnChange to call.
	toSync, changed workSet[*Log]
	// haveAllChanged stands for every log in changed.
	haveAllChanged atomic.Bool
	// retuned tells the cleaner of a new Tuning.
	retuned wait.Signal
}

func newDirWork() *dirWork {
	w := &dirWork{retuned: wait.NewSignal()}
	w.toSync.wake, w.changed.wake = wait.NewSignal(), wait.NewSignal()
	return w
}

func (w *dirWork) changeAll() {
	w.haveAllChanged.Store(true)
	w.changed.wake.Notify()
}

// workSet is a queue that holds each item once, which bounds it. Adding never blocks.
type workSet[T comparable] struct {
	wake wait.Signal

	mu      sync.Mutex
	items   []T
	present map[T]bool
}

func (w *workSet[T]) add(item T) {
	w.keep(item)
	w.wake.Notify()
}

// keep adds without waking the worker.
func (w *workSet[T]) keep(item T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.present == nil {
		w.present = map[T]bool{}
	}
	if !w.present[item] {
		w.present[item], w.items = true, append(w.items, item)
	}
}

func (w *workSet[T]) drain() []T {
	w.mu.Lock()
	defer w.mu.Unlock()
	items := w.items
	w.items, w.present = nil, nil
	return items
}

func (s *Store) startBackground() {
	for _, d := range s.dirs {
		s.onWake(d.work.toSync.wake, d.syncRequested)
		s.onWake(d.work.changed.wake, d.notify)
		j := d.journal
		s.onWake(j.copies.unattended.wake, j.copies.runUnattended)
		s.onWake(j.inPlace.unattended.wake, j.inPlace.runUnattended)
		s.onWake(j.needsEmptying, j.makeWay)
		s.workers.Go(d.reaper.run)
		s.every(highWatermarkCheckpointInterval, d.checkpointHighWatermarks)
		s.every(s.options.CheckpointInterval, d.checkpointAll)
		s.every(s.options.ProducerExpiryCheckInterval, d.expireProducers)
		retentionPause := s.options.RetentionCheckInterval
		s.repeat(min(firstRetentionDelay, retentionPause), retentionPause, d.applyRetention)
		if !s.options.DisableCleaner {
			s.workers.Go(d.runCleaner)
		}
	}
}

func (b *background) stopBackground() {
	close(b.stop)
	b.workers.Wait()
}

func (b *background) stopping() bool {
	select {
	case <-b.stop:
		return true
	default:
		return false
	}
}

func (b *background) onWake(wake <-chan struct{}, work func()) {
	b.workers.Go(func() {
		for {
			select {
			case <-b.stop:
				return
			case <-wake:
				work()
			}
		}
	})
}

func (b *background) every(pause time.Duration, work func()) { b.repeat(pause, pause, work) }

func (b *background) repeat(firstPause, pause time.Duration, work func()) {
	b.workers.Go(func() {
		timer := time.NewTimer(firstPause)
		defer timer.Stop()
		for {
			select {
			case <-b.stop:
				return
			case <-timer.C:
				work()
				timer.Reset(pause)
			}
		}
	})
}

// parallelSyncs is enough for a journaling file system to batch its commits.
const parallelSyncs = 16

// inParallel calls work for every log. It returns only the first error, since thousands may share it.
func inParallel(logs []*Log, work func(*Log) error) error {
	var first atomic.Pointer[error]
	_ = wait.InParallel(logs, parallelSyncs, func(l *Log) error {
		if err := work(l); err != nil {
			first.CompareAndSwap(nil, new(err))
		}
		return nil
	})
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}

// eachInService calls work for the logs that are open, until the store stops.
func (s *Store) eachInService(logs []*Log, work func(*Log)) {
	for _, l := range logs {
		if l.inService() && !s.stopping() {
			work(l)
		}
	}
}

// syncRequested serves the logs that have rolled, moved their start, begun to lead, run out of
// flush.ms or failed to sync.
func (d *logDir) syncRequested() {
	_ = inParallel(d.work.toSync.drain(), func(l *Log) error {
		if !l.inService() || d.store.stopping() {
			return nil
		}
		err := errors.Join(l.checkpointer.flush(math.MaxInt64), retention{l}.dropBelowStart())
		if l.Config().waitsForSyncs() {
			d.work.changed.add(l)
		}
		return err
	})
}

// OnDirOffline sets the function that is called once a directory has failed and its logs have
// been told. It is called from one of the store's goroutines, with no lock held.
func (s *Store) OnDirOffline(fn func()) { s.onDirOffline.Store(&fn) }

func (d *logDir) notify() {
	logs, haveAllChanged := d.work.changed.drain(), d.work.haveAllChanged.Swap(false)
	if haveAllChanged {
		logs = append(logs, d.store.logsIn(d)...)
	}
	for _, l := range logs {
		l.tellOfChange()
	}
	if fn := d.store.onDirOffline.Load(); fn != nil && haveAllChanged && d.err() != nil {
		(*fn)()
	}
}

func (d *logDir) checkpointHighWatermarks() {
	if d.highWatermarksMoved.Load() {
		d.turn.Take()
		defer d.turn.Give()
		_ = d.writeHighWatermarks()
	}
}

// checkpointAll bounds what a power loss can take and what a restart must scan.
// It goes one log at a time, to leave the disk to the clients.
func (d *logDir) checkpointAll() {
	d.store.eachInService(d.store.logsIn(d), func(l *Log) { _ = l.checkpointer.flush(periodicCheckpointBytes) })
	_ = d.journal.empty()
	_ = d.writeCheckpoints()
}

func (d *logDir) expireProducers() {
	beforeMs := d.store.options.Clock.ReachedMs() - d.store.tuning().ProducerExpiry.Milliseconds()
	d.store.eachInService(d.store.logsIn(d), func(l *Log) {
		l.mu.lockForFiles()
		defer l.mu.Unlock()
		l.mu.producers.Expire(beforeMs)
	})
}
