package sim

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// watchdogPatience is in real time.
const watchdogPatience = 15 * time.Second

// watchdog ends the process, with every stack, if the fake clock has stopped. It stops
// for good when a goroutine spins, or waits for a mutex whose holder waits for the disk.
type watchdog struct {
	fed  atomic.Bool
	done chan struct{}
}

// startWatchdog must be called outside the fake clock's bubble.
func startWatchdog(seed uint64) *watchdog {
	w := &watchdog{done: make(chan struct{})}
	go func() {
		for {
			select {
			case <-w.done:
				return
			case <-time.After(watchdogPatience):
			}
			if !w.fed.Swap(false) {
				debug.SetTraceback("all")
				panic(fmt.Sprintf("the clock of seed %d has stopped", seed))
			}
		}
	}()
	return w
}

func (w *watchdog) stop() { close(w.done) }
