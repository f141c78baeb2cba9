package replica

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

var (
	errNotHosted = protocol.Errorf(kerr.NotLeaderForPartition, "this broker has no replica of the partition")
	errOpening   = protocol.Errorf(kerr.NotLeaderForPartition, "this broker's replica is waiting for its disk")
)

// Manager owns a broker's replicas, and the parts that they share. It is safe for
// concurrent use, except that Apply and Close are called one at a time.
type Manager struct {
	options Options
	origin  time.Time // of instants

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	// turn belongs to whoever adds, replaces or removes replicas, or changes their roles.
	// It is taken before any mutex. Only the first Apply keeps it while a disk hangs.
	turn wait.Turn

	table            partitionTable
	fetchers         fetchers
	storedLogs       storedLogs
	dirQueues        *dirQueues
	alterPartition   *alterPartitionSender
	lagMonitor       *monitor // of followers in the ISR that are behind
	joinMonitor      *monitor // of followers that are waited for, though not in sync yet
	confirmer        confirmer
	followerPolls    followerPolls
	leaderThrottle   throttle
	followerThrottle throttle
	shortages        wait.Signal // a shortage has taken a replica offline

	image          atomic.Pointer[metadata.Image] // the one being applied, or the last
	appliedIndex   atomic.Uint64                  // of the last image whose roles are all taken on
	brokersChanged atomic.Pointer[chan struct{}]  // closed and replaced when a registration changes
}

// NewManager returns a Manager without replicas. Apply gives it some.
func NewManager(options Options) *Manager {
	m := &Manager{
		options: withDefaults(options), origin: time.Now(), turn: wait.NewTurn(), shortages: wait.NewSignal(),
		table: partitionTable{offline: map[protocol.PartitionID]struct{}{}},
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.image.Store(metadata.Empty())
	m.brokersChanged.Store(new(make(chan struct{})))
	m.fetchers = fetchers{manager: m, running: map[fetcherKey]*fetcher{}}
	m.storedLogs = storedLogs{options: &m.options}
	m.dirQueues = newDirQueues(options.Store, &m.workers)
	m.alterPartition = newAlterPartitionSender(&m.options)
	m.confirmer = confirmer{options: &m.options, image: m.image.Load, catchUps: newCatchUps(options.CatchUp)}
	m.lagMonitor = newMonitor(m.options.ReplicaLagMax, (*Partition).checkLag)
	m.joinMonitor = newMonitor(joinPatience, (*Partition).checkJoiners)
	m.options.Store.OnDirOffline(m.wakeAll)
	m.workers.Go(func() { m.options.Store.WatchWrites(m.ctx, m.options.OnOffline) })
	m.workers.Go(func() { m.runReopener(m.ctx) })
	m.workers.Go(func() { m.confirmer.catchUps.run(m.ctx) })
	m.workers.Go(func() { m.joinMonitor.run(m.ctx) })
	m.workers.Go(func() { m.alterPartition.run(m.ctx) })
	m.workers.Go(func() { m.lagMonitor.run(m.ctx) })
	return m
}

// Close fails whatever waits on a replica and stops replication. Nothing writes
// to a log afterwards. The Store stays open.
func (m *Manager) Close() {
	m.cancel()
	m.turn.Take()
	m.turn.Give() // whoever takes it later sees ctx ended, and changes nothing
	stopping := protocol.Errorf(kerr.NotLeaderForPartition, "broker %d is stopping", m.options.NodeID)
	for _, p := range slices.Collect(m.table.all) {
		p.stop(stopping)
	}
	m.workers.Wait()
}

// inTurn makes a change to the replicas, unless the Manager is closed.
func (m *Manager) inTurn(change func()) {
	m.turn.Take()
	defer m.turn.Give()
	if m.ctx.Err() == nil {
		change()
	}
}

func (m *Manager) now() instant { return time.Since(m.origin) }

// Partition returns this broker's replica of a partition. The error is
// NOT_LEADER_OR_FOLLOWER if it has none, and KAFKA_STORAGE_ERROR if that is offline.
func (m *Manager) Partition(id protocol.PartitionID) (*Partition, error) {
	p, isOffline := m.table.get(id)
	for p != nil && p.isDormant.Load() {
		p.wake()
		p, isOffline = m.table.get(id) // its directory may have failed
	}
	switch {
	case p == nil:
		return nil, errNotHosted
	case isOffline:
		return nil, cmp.Or(p.checkLeader(), errOpening) // it may be on its way back
	default:
		return p, nil
	}
}

// LogEnds says how far the given replicas reach, for an election among replicas
// that all stopped uncleanly. Those that are absent or offline are left out.
func (m *Manager) LogEnds(ids []protocol.PartitionID) []controller.LogEnd {
	var ends []controller.LogEnd
	for _, id := range ids {
		p, err := m.Partition(id)
		if err != nil || !p.isOpen() {
			continue
		}
		// An epoch in which the replica led but kept no record says nothing of
		// what it holds, so the last record's epoch is the one that counts.
		offsets := p.log().Offsets()
		offsets.End = p.log().EndForElection()
		epoch := lastRecordEpoch(p.log(), offsets)
		ends = append(ends, controller.LogEnd{
			PartitionID: id, LeaderEpoch: epoch, End: offsets.End, IsRepaired: p.log().IsRepaired(),
		})
	}
	return ends
}

// Image returns the metadata that the replicas act on. It may be ahead of what clients are told.
func (m *Manager) Image() *metadata.Image { return m.image.Load() }

// Offline lists the replicas that are damaged or lost.
func (m *Manager) Offline() []protocol.PartitionID { return m.table.offlineIDs() }
