package replica

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage"
)

// A shortage touches replicas in two ways, and both end by themselves.
//
// A directory that is full or hung leaves its replicas whole, and they serve reads.
// Heartbeats list them, and the controller takes them out of the ISR where enough
// others remain. Their fetches say so too, which keeps leaders from taking them back.
//
// A replica that ran short while opening or truncating is offline. It is opened
// again from its files, as a restart would do.

// reopenInterval is the pause between attempts at replicas that a shortage keeps offline.
const reopenInterval = time.Second

// DirRefusals says, in the order of log.dirs, why each directory takes no writes, or nil.
func (m *Manager) DirRefusals() []error { return m.options.Store.Refusals() }

// Unwritable lists the replicas whose directory takes no writes. It takes no
// partition's lock, since a hung write may hold that.
func (m *Manager) Unwritable() (ids []protocol.PartitionID) {
	if !slices.ContainsFunc(m.DirRefusals(), func(err error) bool { return err != nil }) {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, topic := range m.topics {
		for _, p := range topic.partitions {
			if p != nil && p.log != nil && p.log.Refusal() != nil {
				ids = append(ids, p.id)
			}
		}
	}
	return ids
}

// expectWriteLocked has a hung disk noticed, if another replica could take over.
func (p *Partition) expectWriteLocked() {
	if len(p.state.Replicas) > 1 {
		p.log.ExpectWrite()
	}
}

func (m *Manager) runReopener(ctx context.Context) {
	for m.ranShort.wait(ctx, forever) {
		sleep(ctx, reopenInterval)
		for _, id := range m.Offline() {
			m.reopen(id)
		}
	}
}

// reopen replaces an offline replica by a new one, if its cause may have passed.
func (m *Manager) reopen(id protocol.PartitionID) {
	defer m.takeTurn()()
	topic, image := m.topics[id.Topic], m.image.Load()
	failed := topic.partition(id.Partition)
	if m.ctx.Err() != nil || failed == nil || !failed.hasRunShort() {
		return
	}
	// Once the controller knows, the replica can lead only in a new epoch, which
	// coordinators and share groups need in order to take it up.
	self := image.Broker(m.options.NodeID)
	if self == nil || !self.IsOffline(id) || failed.log != nil && failed.log.Refusal() != nil {
		m.ranShort.Notify()
		return
	}
	p := &Partition{manager: m, id: id, name: failed.name}
	if m.open(p, topic); !p.markOnline() {
		return
	}
	state := image.Partition(id)
	p.assume(state, topic.settings, m.fetcherFor(state.Leader))
	m.options.Logger.Debug("a replica is back after a shortage", zap.Stringer("partition", p.name))
	m.options.OnOffline()
}

// markOnline takes a replica off the list of offline ones, unless it has failed too.
func (p *Partition) markOnline() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil {
		return false
	}
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	delete(p.manager.offline, p.id)
	return true
}

func (p *Partition) hasRunShort() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ranShort
}

// noteFailureLocked has the replica opened again later, if a shortage was the cause.
func (p *Partition) noteFailureLocked(cause error) {
	if p.ranShort = storage.IsShortage(cause); p.ranShort {
		p.manager.ranShort.Notify()
	}
}
