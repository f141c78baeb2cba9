package storage

import (
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/protocol/wait"
)

// rounds is group commit. Logs join the next round while the present one waits for the disk, and
// whoever first waits for a round runs it for all. A lone writer therefore needs no other goroutine.
type rounds struct {
	work func([]*Log)
	// turn is held while a round runs.
	turn wait.Turn
	// unattended are the logs whose round nobody waits for. The store runs it, and tells them.
	unattended workSet[*Log]

	mu   sync.Mutex
	next *round // nil until a log joins
}

type round struct {
	of   *rounds
	logs []*Log
	// hasStarted means that it is too late for records appended from now on.
	hasStarted atomic.Bool
	done       chan struct{}
}

func newRounds(work func([]*Log)) *rounds {
	return &rounds{work: work, turn: wait.NewTurn(), unattended: workSet[*Log]{wake: wait.NewSignal()}}
}

func (g *rounds) join(l *Log) *round {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.next == nil {
		g.next = &round{of: g, done: make(chan struct{})}
	}
	g.next.logs = append(g.next.logs, l)
	return g.next
}

// await returns when the round is over. Its logs tell whether it succeeded.
func (r *round) await() {
	select {
	case <-r.done:
	case r.of.turn <- struct{}{}:
		defer r.of.turn.Give()
		if !r.hasStarted.Load() {
			r.of.runNext()
		}
	}
}

// runNext needs the turn.
func (g *rounds) runNext() {
	g.mu.Lock()
	r := g.next
	g.next = nil
	g.mu.Unlock()
	if r == nil {
		return
	}
	r.hasStarted.Store(true)
	defer close(r.done)
	g.work(r.logs)
	r.logs = nil
}

func (g *rounds) runUnattended() {
	logs := g.unattended.drain()
	g.turn.Take()
	g.runNext()
	g.turn.Give()
	for _, l := range logs {
		l.tellOfChange()
	}
}
