package replica

import (
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// A replica is dormant while it has no log and has taken on no role, which saves two thirds of its
// memory. It starts so if it is its partition's only one, and the store has nothing to recover or
// to choose for it. Manager.Partition wakes it, so no caller ever holds a dormant one.

// mayStartDormant needs the turn.
func (m *Manager) mayStartDormant(t transition) bool {
	name := t.partition.name
	return isSole(t.state) && !m.dirQueues.hasTask(name) && m.options.Store.CanMakeLater(name)
}

func isSole(state *metadata.Partition) bool { return len(state.Replicas) == 1 }

// startDormant makes a new replica known.
func (m *Manager) startDormant(t transition) {
	p := t.partition
	p.state, p.settings = t.state, t.topic.settings
	p.isDormant.Store(true)
	m.table.put(p)
}

// wake needs no turn, since a sole replica has no fetcher and a new log needs no disk.
func (p *Partition) wake() {
	if !p.isDormant.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeLocked()
}

func (p *Partition) wakeLocked() {
	if !p.isDormant.Load() {
		return
	}
	defer p.isDormant.Store(false) // last, so that whoever sees it finds the log
	log, err := p.manager.options.Store.SoleLog(p.name, p.id.Topic, p.settings.log)
	if p.attachLogLocked(log, p.settings, err); p.failure == nil {
		p.takeRoleLocked(nil)
	}
}

// wakeAll follows the failure of a directory, so that its dormant replicas go offline too.
func (m *Manager) wakeAll() {
	m.inTurn(func() {
		for p := range m.table.all {
			p.wake()
		}
	})
}

// IsDormant reports whether a replica has not been used yet, and so is empty. Those who look at
// every partition ask this first, since Partition would open it.
func (m *Manager) IsDormant(id protocol.PartitionID) bool {
	p, _ := m.table.get(id)
	return p != nil && p.isDormant.Load()
}

// DescribeDirs is Store.Describe with the dormant replicas.
func (m *Manager) DescribeDirs() []storage.DirInfo {
	var dormant []storage.PartitionInfo
	for p := range m.table.all {
		if p.isDormant.Load() {
			dormant = append(dormant, storage.PartitionInfo{TopicPartition: p.name})
		}
	}
	infos := m.options.Store.Describe()
	if only := &infos[0]; len(dormant) > 0 && only.Err == nil {
		// One that has woken meanwhile is in both lists, and the store's word counts.
		all := append(only.Partitions, dormant...)
		slices.SortStableFunc(all, func(a, b storage.PartitionInfo) int { return a.Compare(b.TopicPartition) })
		only.Partitions = slices.CompactFunc(all, func(a, b storage.PartitionInfo) bool {
			return a.TopicPartition == b.TopicPartition
		})
	}
	return infos
}
