package replica

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// checksPerLimit is how often a monitor looks within the time limit that it enforces.
const checksPerLimit = 4

// monitor revisits the leaders that have a follower behind, since only there can
// time alone change anything. It sleeps while there are none.
type monitor struct {
	interval time.Duration
	check    func(*Partition)
	added    signal
	hurry    signal

	mu         sync.Mutex
	partitions map[*Partition]struct{}
}

func newMonitor(limit time.Duration, check func(*Partition)) *monitor {
	return &monitor{interval: limit / checksPerLimit, check: check, added: newSignal(), hurry: newSignal()}
}

func (m *monitor) add(p *Partition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.partitions == nil {
		m.partitions = map[*Partition]struct{}{}
		m.added.Notify()
	}
	m.partitions[p] = struct{}{}
}

func (m *monitor) take() []*Partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := slices.Collect(maps.Keys(m.partitions))
	m.partitions = nil
	return taken
}

func (m *monitor) run(ctx context.Context) {
	for m.added.wait(ctx, forever) && m.hurry.wait(ctx, m.interval) {
		for _, p := range m.take() {
			m.check(p)
		}
	}
}

// checkLag proposes to drop the followers that have lagged too long. The
// partition returns to the monitor if it still has a deadline.
func (p *Partition) checkLag() {
	p.mu.Lock()
	p.monitored = false
	if p.leading != nil {
		p.manager.proposer.submit(p, p.leading.shrink(p.situationLocked()))
	}
	p.mu.Unlock()
	p.settle()
}

// checkJoiners lets the high watermark pass the followers that did not join in time.
func (p *Partition) checkJoiners() {
	p.mu.Lock()
	p.awaitsJoiner = false
	p.mu.Unlock()
	p.settle()
}
