package replica

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

var errNotHosted = protocol.Errorf(kerr.NotLeaderForPartition, "this broker has no replica of the partition")

// Manager owns a broker's replicas. It is safe for concurrent use, except that
// Apply and Close are called one at a time.
//
// A Partition's lock comes before every other lock of this package.
type Manager struct {
	options Options
	origin  time.Time // of instants

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	proposer         *proposer
	monitor          *monitor // of followers that lag
	joinMonitor      *monitor // of followers that are waited for, though not in sync yet
	catchUps         *catchUps
	assignments      assignments
	leaderThrottle   throttle
	followerThrottle throttle

	image        atomic.Pointer[metadata.Image] // the one being applied, or the last
	appliedIndex atomic.Uint64                  // of the last image whose roles are all assumed

	// reportedMissing passes from ReportLogs to the first Apply.
	reportedMissing map[protocol.PartitionID]bool
	// turn holds a token while replicas are added, replaced or removed. It is not a
	// mutex because opening one waits for the disk.
	turn     chan struct{}
	fetchers map[int32]*fetcher // by leader; guarded by turn
	ranShort signal             // a shortage has taken a replica offline

	mu         sync.RWMutex
	topics     map[protocol.UUID]*hostedTopic // written only in turn
	offline    map[protocol.PartitionID]struct{}
	newBrokers chan struct{} // closed and replaced when a registration changes
}

// hostedTopic is a topic of which this broker has at least one replica.
type hostedTopic struct {
	settings   *topicSettings
	partitions []*Partition // by index; nil where there is no replica here
}

// NewManager returns a Manager without replicas. Apply gives it some.
func NewManager(options Options) *Manager {
	m := &Manager{
		options:    options.withDefaults(),
		origin:     time.Now(),
		turn:       make(chan struct{}, 1),
		ranShort:   newSignal(),
		fetchers:   map[int32]*fetcher{},
		topics:     map[protocol.UUID]*hostedTopic{},
		offline:    map[protocol.PartitionID]struct{}{},
		newBrokers: make(chan struct{}),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.image.Store(metadata.Empty())
	m.proposer, m.catchUps = newProposer(&m.options), newCatchUps(options.CatchUp)
	m.monitor = newMonitor(m.options.ReplicaLagMax, (*Partition).checkLag)
	m.joinMonitor = newMonitor(joinPatience, (*Partition).checkJoiners)
	m.workers.Go(func() { m.options.Store.WatchWrites(m.ctx, m.options.OnOffline) })
	m.workers.Go(func() { m.runReopener(m.ctx) })
	m.workers.Go(func() { m.catchUps.run(m.ctx) })
	m.workers.Go(func() { m.joinMonitor.run(m.ctx) })
	m.workers.Go(func() { m.proposer.run(m.ctx) })
	m.workers.Go(func() { m.monitor.run(m.ctx) })
	return m
}

// Close fails whatever waits on a replica and stops replication. Nothing writes
// to a log afterwards. The Store stays open.
func (m *Manager) Close() {
	m.cancel()
	m.takeTurn()() // whoever takes it later sees ctx ended, and changes nothing
	stopping := protocol.Errorf(kerr.NotLeaderForPartition, "broker %d is stopping", m.options.NodeID)
	for _, topic := range m.topics {
		for _, p := range topic.partitions {
			if p != nil {
				p.retire(stopping)
			}
		}
	}
	m.workers.Wait()
}

func (m *Manager) takeTurn() (giveBack func()) {
	m.turn <- struct{}{}
	return func() { <-m.turn }
}

func (m *Manager) now() instant { return time.Since(m.origin) }

// Partition returns this broker's replica of a partition. The error is
// NOT_LEADER_OR_FOLLOWER if it has none, and KAFKA_STORAGE_ERROR if that is offline.
func (m *Manager) Partition(id protocol.PartitionID) (*Partition, error) {
	m.mu.RLock()
	p := m.topics[id.Topic].partition(id.Partition)
	_, isOffline := m.offline[id]
	m.mu.RUnlock()
	switch {
	case p == nil:
		return nil, errNotHosted
	case isOffline:
		return nil, p.checkLeader()
	}
	return p, nil
}

func (t *hostedTopic) partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.partitions) {
		return nil
	}
	return t.partitions[index]
}

// LogEnds says how far the given replicas reach, for an election among replicas
// that all stopped uncleanly. Those that are absent or offline are left out.
func (m *Manager) LogEnds(ids []protocol.PartitionID) []controller.LogEnd {
	var ends []controller.LogEnd
	for _, id := range ids {
		p, err := m.Partition(id)
		if err != nil {
			continue
		}
		// An epoch in which the replica led but kept no record says nothing of
		// what it holds, so the last record's epoch is the one that counts.
		offsets := p.log.Offsets()
		offsets.End = p.log.EndForElection()
		ends = append(ends, controller.LogEnd{PartitionID: id, LeaderEpoch: lastRecordEpoch(p.log, offsets), End: offsets.End})
	}
	return ends
}

// Offline lists the replicas that are damaged or lost.
func (m *Manager) Offline() []protocol.PartitionID {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Keys(m.offline), metadata.ComparePartitionIDs)
}

func (m *Manager) markOffline(id protocol.PartitionID) {
	m.mu.Lock()
	m.offline[id] = struct{}{}
	m.mu.Unlock()
	m.options.OnOffline()
}

// brokersChanged returns a channel that closes when any registration next changes.
func (m *Manager) brokersChanged() <-chan struct{} {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.newBrokers
}
