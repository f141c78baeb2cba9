package replica

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// lagChecksPerLimit is how often, within replica.lag.time.max.ms, lag is checked.
const lagChecksPerLimit = 4

// monitor revisits the leaders that have a follower behind, since only there can
// time alone change anything. It sleeps while there are none.
type monitor struct {
	interval time.Duration
	added    signal
	hurry    signal

	mu         sync.Mutex
	partitions map[*Partition]struct{}
}

func newMonitor(lagMax time.Duration) *monitor {
	return &monitor{interval: lagMax / lagChecksPerLimit, added: newSignal(), hurry: newSignal()}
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
			p.checkLag()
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
