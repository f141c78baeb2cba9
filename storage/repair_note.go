package storage

import (
	"errors"
	"slices"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/sealed"
)

// repairNote is the content of klamm.repaired. A repair cannot know whether
// another replica has what it drops, so it leaves that to the replica's next role.
// One that follows a leader cuts its log at the first loss and fetches the rest.
// One that is elected, for want of a better, makes its log the partition's history.
type repairNote struct {
	firstLost int64
	// endings are for the transactions whose markers a truncating repair has cut off.
	endings []ending
}

type ending struct {
	ProducerID int64
	// LastOffset is that of the transaction's last record that is left.
	LastOffset int64
	Commit     bool
}

// encode returns the content of klamm.repaired, which is sealed. Sizes are in bytes:
//
//	body    | first lost offset 8 | count 4 | endings |
//	ending  | producer id 8 | last offset 8 | commit 1 |
func (n *repairNote) encode() []byte {
	return sealed.Encode(n.firstLost, int32(len(n.endings)), n.endings)
}

func parseRepairNote(data []byte) (*repairNote, error) {
	u, n := sealed.Decode(data), new(repairNote)
	u.Read(&n.firstLost)
	n.endings = sealed.ReadList[ending](u)
	return n, u.Finish()
}

func (l *Log) readRepairNote(found *listing) error {
	if !found.hasRepair {
		return nil
	}
	data, err := l.folder.readFile(repairName)
	if err != nil {
		return err
	}
	note, err := parseRepairNote(data)
	if errors.Is(err, sealed.ErrBroken) {
		note, err = &repairNote{}, nil // any record may be missing
	}
	l.repair.Store(note)
	return err
}

// writeRepairNote adds to what an earlier repair has noted, which knew more.
func (l *Log) writeRepairNote(note *repairNote) error {
	if note == nil {
		return nil
	}
	if earlier := l.repair.Load(); earlier != nil {
		note = &repairNote{min(earlier.firstLost, note.firstLost), slices.Concat(earlier.endings, note.endings)}
	}
	l.repair.Store(note)
	return l.dir.replace(l.folder.join(repairName), note.encode())
}

// IsRepaired reports whether YieldRepaired or AcceptRepair has anything to do.
func (l *Log) IsRepaired() bool { return l.repair.Load() != nil }

func (l *Log) clearRepairNote() error {
	if err := inOrder(func() error { return l.folder.remove(repairName) }, l.folder.sync); err != nil {
		return l.dir.writeFailed(err)
	}
	l.repair.Store(nil)
	return nil
}

// EndForElection returns the log end. A log with gaps from a repair claims less, so
// that it loses to any replica that reaches what it knows to be committed.
func (l *Log) EndForElection() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	note := l.repair.Load()
	if note == nil {
		return l.mu.end
	}
	return min(l.mu.end, max(l.mu.start, note.firstLost, l.highWatermark.Load()-1))
}

// UnbrokenOffsets is Offsets for the part of the log before any gap from a repair.
// A follower fetches from its end, so that it does not count as in sync with gaps.
func (l *Log) UnbrokenOffsets() Offsets {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.offsetsLocked()
	if note := l.repair.Load(); note != nil {
		o.End = min(o.End, max(o.Start, note.firstLost))
		o.HighWatermark, o.LastStable = min(o.HighWatermark, o.End), min(o.LastStable, o.End)
	}
	return o
}

// YieldRepaired cuts a repaired log to its unbroken part. A follower calls it once
// its leader has answered: until then, the rest may be the only copy.
func (l *Log) YieldRepaired() error {
	if !l.IsRepaired() {
		return nil
	}
	l.logger().Debug("a repaired replica gives way to its leader")
	if err := l.TruncateTo(l.UnbrokenOffsets().End); err != nil {
		return err
	}
	return l.clearRepairNote()
}

// AcceptRepair is for a new leader, before it serves. It ends the transactions
// whose markers a repair has cut off, since nobody will send those again.
func (l *Log) AcceptRepair(leaderEpoch int32) error {
	note := l.repair.Load()
	if note == nil {
		return nil
	}
	l.logger().Debug("a repaired replica becomes the leader")
	options := AppendOptions{LeaderEpoch: leaderEpoch, Origin: FromCoordinator}
	for _, e := range note.endings {
		if marker := l.markerFor(e); marker != nil {
			if _, err := l.Append(marker, options); err != nil {
				return err
			}
		}
	}
	if l.endsInGap(note) {
		// Followers get across a gap only by the batch behind it, and no write is taken until they have.
		if _, err := l.Append(record.NewEmptyBatch(), options); err != nil {
			return err
		}
	}
	return inOrder(l.Sync, l.clearRepairNote)
}

func (l *Log) endsInGap(note *repairNote) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	active := l.mu.segments.active()
	return note.firstLost < l.mu.end && active != nil && active.Size == 0
}

// markerFor returns nil if the transaction has ended already.
func (l *Log) markerFor(e ending) record.Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, isOpen := l.mu.producers.InTransactionAt(e.ProducerID, e.LastOffset)
	if !isOpen {
		return nil
	}
	return record.NewMarkerBatch(record.Marker{
		ProducerID: p.ProducerID, ProducerEpoch: p.Epoch, Commit: e.Commit, CoordinatorEpoch: p.CoordinatorEpoch,
	}, l.folder.clock.NowMs())
}
