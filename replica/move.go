package replica

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage"
)

// MoveReplica begins to move this broker's replica to the log directory with an absolute path
// (KIP-113), and ends any move to another. Storage does the work: see storage/move.go.
//
// If the broker has no such replica, the error is REPLICA_NOT_AVAILABLE or, if no broker has one,
// UNKNOWN_TOPIC_OR_PARTITION. One that is assigned to it later is then made in that directory, so a
// reassignment copies it only once.
func (m *Manager) MoveReplica(name protocol.TopicPartition, path string) error {
	store := m.options.Store
	if err := storage.CheckMovable(name); err != nil {
		return err
	}
	dirIndex, err := store.Destination(path)
	if err != nil {
		return err
	}
	topic := m.image.Load().Topic(name.Topic)
	if topic.Partition(name.Partition) == nil {
		store.Prefer(name, dirIndex)
		return protocol.Errorf(kerr.UnknownTopicOrPartition, "there is no partition %.300q", name)
	}
	p, err := m.Partition(protocol.PartitionID{Topic: topic.ID, Partition: name.Partition})
	if err == nil {
		err = p.checkMovable()
	}
	if err == nil {
		err = p.checkLog(store.Move(name, p.id.Topic, dirIndex, logOwner{p}))
	}
	if errors.Is(err, kerr.NotLeaderForPartition) {
		store.Prefer(name, dirIndex)
		return protocol.Errorf(kerr.ReplicaNotAvailable, "broker %d has no replica of %s yet", m.options.NodeID, name)
	}
	return err
}

func (p *Partition) checkMovable() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checkMovableLocked()
}

// checkMovableLocked keeps a replica whose files are away from getting a folder. The next start
// would take that for the files, or for a sign that the partition had gone on without them.
func (p *Partition) checkMovableLocked() error {
	if err := p.checkLocked(unknown, false); err != nil {
		return err
	}
	if p.state.IsLost() || p.state.LostOn(p.manager.options.NodeID) != nil {
		return protocol.Errorf(kerr.KafkaStorageError, "%s waits for files that are gone", p.name)
	}
	return nil
}

// logOwner is a replica's side of the end of a move.
//
// The pause is disk work like any other: a follower does not fetch, and does not begin to lead.
// A leader keeps its epoch and goes on serving reads and commits. Its writes find the log
// unprepared, and wait in prepareLocked, so that one which finds no move pays nothing.
type logOwner struct{ partition *Partition }

func (o logOwner) PauseWrites() (resume func(), ok bool) {
	p := o.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.checkMovableLocked() != nil || p.diskWork != nil {
		return nil, false
	}
	p.diskWork, p.isPrepared = make(chan struct{}), false
	before := p.log()
	return func() {
		p.mu.Lock()
		p.endDiskWorkLocked(nil)
		p.mu.Unlock()
		p.logChanged() // the move has synced all records, so the high watermark may rise
		if p.log() != before {
			p.manager.followFromNewDir(p)
		}
	}, true
}

func (o logOwner) ReplaceLog(swap func() *storage.Log) {
	p := o.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	p.openLog.Store(swap())
}

// followFromNewDir hands a follower to the fetcher of the directory that it has moved to.
func (m *Manager) followFromNewDir(p *Partition) {
	m.inTurn(func() {
		if current, _ := m.table.get(p.id); current == p {
			m.applyLatestState(p)
		}
	})
}

// awaitSwitchLocked releases mu while a move holds back the leader's writes. It comes before
// the check of the role.
func (p *Partition) awaitSwitchLocked() {
	for p.leading != nil && p.diskWork != nil {
		done := p.diskWork
		p.mu.Unlock()
		<-done
		p.mu.Lock()
	}
}
