package replica

import (
	"slices"
	"sync"
)

// Watcher learns that a partition's end, high watermark, last stable offset, log
// start, leadership or ISR may have changed, or that it was removed.
type Watcher interface {
	// Notify must not block, and must not call Watch or Unwatch or wait for
	// anything that does.
	Notify()
}

// watchers are the waiting fetches of one partition. They have a lock of their own, so
// that waking them keeps no append waiting.
type watchers struct {
	mu   sync.Mutex
	list []Watcher
}

// Watch notifies w of changes until Unwatch.
func (ws *watchers) Watch(w Watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.list = append(ws.list, w)
}

// Unwatch undoes one Watch.
func (ws *watchers) Unwatch(w Watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if at := slices.Index(ws.list, w); at >= 0 {
		last := len(ws.list) - 1
		ws.list[at], ws.list[last] = ws.list[last], nil
		ws.list = ws.list[:last]
	}
}

// notify is called without the partition's lock.
func (ws *watchers) notify() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.list {
		w.Notify()
	}
}
