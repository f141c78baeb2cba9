package replica

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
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
	for p := range m.table.all {
		if p.isDormant.Load() || p.isOpen() && p.log().Refusal() != nil { // a dormant one has the only directory
			ids = append(ids, p.id)
		}
	}
	return ids
}

// expectWriteLocked has a hung disk noticed, if another replica could take over.
func (p *Partition) expectWriteLocked() {
	if len(p.state.Replicas) > 1 {
		p.log().ExpectWrite()
	}
}

func (m *Manager) runReopener(ctx context.Context) {
	for wait.For(ctx, m.shortages, wait.Forever) && wait.Sleep(ctx, reopenInterval) == nil {
		for _, id := range m.Offline() {
			m.inTurn(func() { m.maybeReopen(id) })
		}
	}
}

// maybeReopen has an offline replica's log opened again, if its cause may have passed. It needs the turn.
func (m *Manager) maybeReopen(id protocol.PartitionID) {
	failed, _ := m.table.get(id)
	if failed == nil || !failed.hasHitShortage() {
		return
	}
	// Once the controller knows, the replica can lead only in a new epoch, which
	// coordinators and share groups need in order to take it up.
	self := m.image.Load().Broker(m.options.NodeID)
	isRefused := failed.isOpen() && failed.log().Refusal() != nil
	if self == nil || !self.IsOffline(id) || isRefused || m.dirQueues.hasTask(failed.name) {
		m.shortages.Notify()
		return
	}
	settings := m.table.topic(id.Topic).settings
	openLog := m.logOpener(failed, settings)
	m.dirQueues.add(failed.name, func() {
		log, err := openLog()
		m.inTurn(func() {
			if current, _ := m.table.get(id); current == failed {
				p := newPartition(m, id, failed.name.Topic)
				p.attachLog(log, settings, err)
				m.replaceOffline(p)
			}
		})
	})
}

// replaceOffline puts a new replica in the place of the offline one. It needs the turn.
func (m *Manager) replaceOffline(p *Partition) {
	if m.table.put(p); p.markOnline() {
		m.applyLatestState(p)
		m.options.Logger.Debug("a replica is back after a shortage", zap.Stringer("partition", p.name))
		m.options.OnOffline()
	}
}

// markOnline takes a replica off the list of offline ones, unless it has failed too.
func (p *Partition) markOnline() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil {
		return false
	}
	p.manager.table.setOffline(p.id, false)
	return true
}

func (p *Partition) hasHitShortage() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hitShortage
}

// noteFailureLocked has the replica opened again later, if a shortage was the cause.
func (p *Partition) noteFailureLocked(cause error) {
	if p.hitShortage = storage.IsShortage(cause); p.hitShortage {
		p.manager.shortages.Notify()
	}
}
