package quorum

import (
	"fmt"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// entryOverheadBytes makes empty entries count toward the next snapshot.
const entryOverheadBytes = 64

func (lp *loop) apply(entries []*raftpb.Entry) error {
	n := lp.node
	votersIndex := lp.voters.index
	for _, e := range entries {
		if err := lp.applyEntry(e); err != nil {
			return fmt.Errorf("entry %d of the metadata log: %w", e.GetIndex(), err)
		}
		lp.bytesSinceSnapshot += entryOverheadBytes + len(e.GetData())
		n.applied.Store(e.GetIndex())
		if !lp.leads(e.GetTerm()) {
			continue
		}
		if l := n.leadership.Load(); l == nil {
			lp.takeOver(e.GetTerm())
		} else if hasData(e) {
			l.proposal <- nil
			l.proposal = nil
		}
	}
	n.progressed.notifyAll()
	// A new member accepts only a snapshot that lists it. Otherwise the log
	// must outgrow the last snapshot, which keeps the cost of writing linear.
	if lp.voters.index != votersIndex || lp.bytesSinceSnapshot >= max(n.options.SnapshotBytes, lp.lastSnapshotBytes) {
		lp.snapshot()
	}
	return nil
}

func (lp *loop) applyEntry(e *raftpb.Entry) error {
	switch {
	case hasData(e) && e.GetIndex() > lp.stuck.observed:
		return lp.node.options.Machine.Apply(e.GetIndex(), e.GetData())
	case e.GetType() == raftpb.EntryNormal:
		return nil
	case e.GetType() != raftpb.EntryConfChange:
		return newerFormatError("it", uint32(e.GetType()))
	}
	confChange := new(raftpb.ConfChange)
	if err := proto.Unmarshal(e.GetData(), confChange); err != nil {
		return err
	}
	lp.changeTerm = 0
	lp.setMembers(e.GetIndex(), lp.raft.ApplyConfChange(confChange))
	return nil
}

func (lp *loop) setMembers(index uint64, members *raftpb.ConfState) {
	lp.members, lp.voters = members, voterSet{index: index, raftIDs: members.GetVoters()}
	lp.node.peers.announce(func(self *status) {
		self.cluster, self.voters = lp.cluster, lp.voters
		self.wantsVote = self.wantsVote && !lp.voters.has(lp.raftID)
	})
}

func (lp *loop) restore(snapshot *raftpb.Snapshot) error {
	data, err := decodeSnapshotData(snapshot.GetData())
	if err != nil {
		return err
	}
	if snapshot.GetMetadata().GetIndex() > lp.stuck.observed {
		if err := lp.node.options.Machine.Restore(data.machine); err != nil {
			return err
		}
	}
	lp.cluster = data.cluster
	lp.bytesSinceSnapshot, lp.lastSnapshotBytes = 0, len(data.machine)
	lp.node.applied.Store(snapshot.GetMetadata().GetIndex())
	lp.setMembers(data.votersIndex, snapshot.GetMetadata().GetConfState())
	return nil
}

func (lp *loop) snapshot() {
	n := lp.node
	if lp.stuck.observed > n.applied.Load() {
		// The Machine is ahead of this log, so the snapshot stays due until that has caught up.
		lp.bytesSinceSnapshot = max(n.options.SnapshotBytes, lp.lastSnapshotBytes)
		return
	}
	index, members, encodeMachine := n.applied.Load(), lp.members, n.options.Machine.Snapshot()
	data := snapshotData{cluster: lp.cluster, votersIndex: lp.voters.index}
	lp.bytesSinceSnapshot = 0
	lp.backlog = append(lp.backlog, diskJob{
		write: func() error {
			data.machine = encodeMachine()
			return n.store.compact(index, members, data.encode())
		},
		then: func() error {
			lp.lastSnapshotBytes = len(data.machine)
			lp.sendHeartbeats()
			return nil
		},
	})
}
