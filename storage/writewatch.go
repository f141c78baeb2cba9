package storage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	probeName     = "klamm.probe"
	probeInterval = time.Second
	// hungAfter is how long a probe may take before its disk counts as hung.
	hungAfter = 5 * time.Second

	probeBlockBytes = 4 << 10
	// roomBytes is what a directory must take after a shortage: more than a usual batch.
	roomBytes = 2 << 20

	// A directory is trusted again once its probes have succeeded for a time, which
	// doubles with each relapse and is forgiven after relapseWindow without one.
	minProbation  = 2 * time.Second
	maxProbation  = 30 * time.Second
	relapseWindow = 5 * time.Minute
)

var errHung = fmt.Errorf("its disk has taken over %v to store one block", hungAfter)

// writeWatch judges whether a directory takes writes, so that its replicas can
// make way for others. It probes with a small file: after a write has met a
// shortage, and while writes that others wait for are coming in. Otherwise it sleeps.
//
// Its verdict stops no write. A sole replica resumes as soon as its own succeed.
type writeWatch struct {
	dir  *logDir
	wake wait.Signal

	isArmed  atomic.Bool
	shortage atomic.Pointer[error] // the latest since the last probe
	refusal  atomic.Pointer[error]

	// The rest belongs to run.
	onChange      func()
	shortAt, okAt time.Time
	probation     time.Duration
}

func newWriteWatch(d *logDir) *writeWatch {
	return &writeWatch{dir: d, wake: wait.NewSignal()}
}

// WatchWrites keeps Refusals up to date until ctx ends. It calls onChange, which
// must not block, at each change; the directory's logs then call their OnChange.
func (s *Store) WatchWrites(ctx context.Context, onChange func()) {
	var watches sync.WaitGroup
	for _, d := range s.dirs {
		d.watch.onChange = onChange
		watches.Go(func() { d.watch.run(ctx) })
	}
	watches.Wait()
}

// Refusals says, in the order of log.dirs, why each directory takes no writes for
// now, or nil. It never waits for a disk.
func (s *Store) Refusals() []error {
	refusals := make([]error, len(s.dirs))
	for i, d := range s.dirs {
		refusals[i] = d.watch.err()
	}
	return refusals
}

// Refusal is its directory's entry in Store.Refusals.
func (l *Log) Refusal() error { return l.dir.watch.err() }

// ExpectWrite comes before a write whose hanging must be noticed. It costs one atomic load.
func (l *Log) ExpectWrite() { l.dir.watch.arm() }

func (w *writeWatch) err() error {
	if refusal := w.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

func (w *writeWatch) arm() {
	if !w.isArmed.Load() && !w.isArmed.Swap(true) {
		w.wake.Notify()
	}
}

func (w *writeWatch) noteShortage(cause error) {
	w.shortage.Store(&cause)
	w.arm()
}

func (w *writeWatch) run(ctx context.Context) {
	for {
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
		w.isArmed.Store(false)
		if err := w.examine(); err != nil {
			w.refuse(err)
			w.awaitRecovery(ctx)
		}
		_ = wait.Sleep(ctx, probeInterval) // the select sees the end too
	}
}

// examine lets one shortage pass if there is room again, but not two in a row.
func (w *writeWatch) examine() error {
	shortage := w.shortage.Swap(nil)
	if shortage == nil {
		return w.probe(probeBlockBytes)
	}
	if time.Since(w.shortAt) < 2*probeInterval {
		return *shortage
	}
	err := w.probe(roomBytes)
	w.shortAt = time.Now()
	return err
}

func (w *writeWatch) refuse(cause error) {
	refusal := fmt.Errorf("the log directory %s takes no writes: %w", w.dir.path, cause)
	if w.refusal.Swap(&refusal) == nil {
		w.dir.store.logger.Warn("a log directory takes no writes; its replicas make way for others until it does",
			zap.String("dir", w.dir.path), zap.Error(cause))
		w.announce()
	}
}

func (w *writeWatch) announce() {
	w.onChange()
	w.dir.work.changeAll()
}

func (w *writeWatch) awaitRecovery(ctx context.Context) {
	if w.probation = min(2*w.probation, maxProbation); time.Since(w.okAt) > relapseWindow {
		w.probation = minProbation
	}
	for troubledAt := time.Now(); time.Since(troubledAt) < w.probation; {
		if wait.Sleep(ctx, probeInterval) != nil {
			return
		}
		if w.shortage.Swap(nil) != nil || w.probe(roomBytes) != nil {
			troubledAt = time.Now()
		}
	}
	w.okAt = time.Now()
	w.refusal.Store(nil)
	w.dir.store.logger.Info("a log directory takes writes again", zap.String("dir", w.dir.path))
	w.announce()
}

// probe returns a shortage or errHung, and refuses writes as soon as it hangs.
// Other failures are left to the writes of logs, which take the directory offline.
func (w *writeWatch) probe(bytes int) error {
	refused := make(chan struct{})
	alarm := time.AfterFunc(hungAfter, func() {
		defer close(refused)
		w.refuse(errHung)
	})
	err := w.writeProbe(bytes)
	if !alarm.Stop() {
		<-refused
		return errHung
	}
	if isTransient(err) {
		return err
	}
	return nil
}

func (w *writeWatch) writeProbe(bytes int) error {
	fsys, path := w.dir.store.fs, w.dir.join(probeName)
	file, err := fsys.Create(path)
	if err != nil {
		return err
	}
	block := make([]byte, min(bytes, 64<<10))
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // cannot fail; zeros would take no room where files are compressed
	for at := 0; at < bytes && err == nil; at += len(block) {
		_, err = file.WriteAt(block, int64(at))
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close(), fsys.Remove(path))
}
