package storage

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	highWatermarkCheckpointInterval = 5 * time.Second
	// firstRetentionDelay is short so that a node started with a full disk soon makes room.
	firstRetentionDelay = 30 * time.Second
	// retryPause comes before another try at what a reader or a shortage has held up.
	retryPause = time.Second
)

// background is the store's share of goroutines: a fixed number, however many
// partitions there are. Failures are reported where they occur, and what has
// failed is tried again at the next round.
type background struct {
	stop    chan struct{}
	workers *sync.WaitGroup
	tuner   *tuner

	toSync      *workSet[*Log]
	changed     *workSet[*Log]
	changedDirs *workSet[*logDir]
	deadFiles   *workSet[*file]
	deadFolders *workSet[deadFolder]
	undeleted   *workSet[*Log]
}

type deadFolder struct {
	dir    *logDir
	folder *folder
}

func newBackground() background {
	notify, reap := make(chan struct{}, 1), make(chan struct{}, 1)
	return background{
		stop: make(chan struct{}), workers: new(sync.WaitGroup), tuner: newTuner(),
		toSync:      &workSet[*Log]{wake: make(chan struct{}, 1)},
		changed:     &workSet[*Log]{wake: notify},
		changedDirs: &workSet[*logDir]{wake: notify},
		deadFiles:   &workSet[*file]{wake: reap},
		deadFolders: &workSet[deadFolder]{wake: reap},
		undeleted:   &workSet[*Log]{wake: reap},
	}
}

// workSet is a queue that holds each item once, which bounds it. Adding never blocks.
type workSet[T comparable] struct {
	wake chan struct{}

	mu      sync.Mutex
	items   []T
	present map[T]bool
}

func (w *workSet[T]) add(item T) {
	w.keep(item)
	wake(w.wake)
}

func wake(worker chan<- struct{}) {
	select {
	case worker <- struct{}{}:
	default:
	}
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
	s.onWake(s.toSync.wake, s.syncRequested)
	s.onWake(s.changed.wake, s.notify)
	for _, d := range s.dirs {
		j := d.journal
		s.onWake(j.copies.unattended.wake, j.copies.runUnattended)
		s.onWake(j.inPlace.unattended.wake, j.inPlace.runUnattended)
		s.onWake(j.needsEmptying, j.makeWay)
	}
	s.workers.Go(s.runReaper)
	s.every(highWatermarkCheckpointInterval, s.checkpointHighWatermarks)
	s.every(s.options.CheckpointInterval, s.checkpointAll)
	s.every(s.options.ProducerExpiryCheckInterval, s.expireProducers)
	s.repeat(min(firstRetentionDelay, s.options.RetentionCheckInterval), s.options.RetentionCheckInterval, s.applyRetention)
	if !s.options.DisableCleaner {
		s.workers.Go(s.runCleaner)
	}
}

func (s *Store) stopBackground() {
	close(s.stop)
	s.workers.Wait()
}

func (s *Store) stopping() bool {
	select {
	case <-s.stop:
		return true
	default:
		return false
	}
}

func (s *Store) onWake(wake <-chan struct{}, work func()) {
	s.workers.Go(func() {
		for {
			select {
			case <-s.stop:
				return
			case <-wake:
				work()
			}
		}
	})
}

func (s *Store) every(pause time.Duration, work func()) { s.repeat(pause, pause, work) }

func (s *Store) repeat(firstPause, pause time.Duration, work func()) {
	s.workers.Go(func() {
		timer := time.NewTimer(firstPause)
		defer timer.Stop()
		for {
			select {
			case <-s.stop:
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

// inParallel calls work for every log, and returns one of the errors.
func inParallel(logs []*Log, work func(*Log) error) error {
	var next atomic.Int64
	var failure atomic.Pointer[error]
	var workers sync.WaitGroup
	run := func() {
		for i := next.Add(1); i <= int64(len(logs)); i = next.Add(1) {
			if err := work(logs[i-1]); err != nil {
				failure.CompareAndSwap(nil, &err)
			}
		}
	}
	for range min(parallelSyncs, len(logs)) - 1 {
		workers.Go(run)
	}
	run()
	workers.Wait()
	if err := failure.Load(); err != nil {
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
func (s *Store) syncRequested() {
	_ = inParallel(s.toSync.drain(), func(l *Log) error {
		if !l.inService() || s.stopping() {
			return nil
		}
		err := errors.Join(l.checkpointer.flush(math.MaxInt64), retention{l}.dropBelowStart())
		if l.Config().waitsForSyncs() {
			s.changed.add(l)
		}
		return err
	})
}

func (s *Store) notify() {
	logs := s.changed.drain()
	for _, d := range s.changedDirs.drain() {
		logs = append(logs, s.logsIn(d)...)
	}
	for _, l := range logs {
		l.tellOfChange()
	}
}

func (s *Store) checkpointHighWatermarks() {
	for _, d := range s.dirs {
		if d.highWatermarksMoved.Load() {
			d.turn.Take()
			_ = d.writeHighWatermarks()
			d.turn.Give()
		}
	}
}

// checkpointAll bounds what a power loss can take and what a restart must scan.
// It goes one log at a time, to leave the disk to the clients.
func (s *Store) checkpointAll() {
	s.eachInService(s.logsIn(nil), func(l *Log) { _ = l.checkpointer.flush(periodicCheckpointBytes) })
	for _, d := range s.dirs {
		_ = d.journal.empty()
		_ = d.writeCheckpoints()
	}
}

func (s *Store) expireProducers() {
	beforeMs := s.options.Clock.ReachedMs() - s.tuning().ProducerExpiry.Milliseconds()
	s.eachInService(s.logsIn(nil), func(l *Log) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.mu.producers.Expire(beforeMs)
	})
}
