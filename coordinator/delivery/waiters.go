package delivery

import (
	"sync"

	"github.com/klamm-io/klamm/protocol/wait"
)

// waiters are the fetches that wait for a partition. They have a lock of their
// own because the log wakes them from under its locks.
type waiters struct {
	mu      sync.Mutex
	signals map[wait.Signal]struct{}
}

func (w *waiters) add(signal wait.Signal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.signals == nil {
		w.signals = map[wait.Signal]struct{}{}
	}
	w.signals[signal] = struct{}{}
}

func (w *waiters) remove(signal wait.Signal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.signals, signal)
}

func (w *waiters) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for signal := range w.signals {
		signal.Notify()
	}
}
