package replica

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol/wait"
)

// checksPerLimit is how often a monitor looks within the time limit that it enforces.
const checksPerLimit = 4

// monitor revisits the leaders that have a follower behind, since only there can
// time alone change anything. It sleeps while there are none.
type monitor struct {
	interval time.Duration
	check    func(*Partition)
	added    wait.Signal
	hurry    wait.Signal

	mu         sync.Mutex // guards partitions
	partitions map[*Partition]struct{}
}

func newMonitor(limit time.Duration, check func(*Partition)) *monitor {
	return &monitor{interval: limit / checksPerLimit, check: check, added: wait.NewSignal(), hurry: wait.NewSignal()}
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
	for wait.For(ctx, m.added, wait.Forever) {
		if wait.For(ctx, m.hurry, m.interval); ctx.Err() != nil {
			return
		}
		for _, p := range m.take() {
			m.check(p)
		}
	}
}
