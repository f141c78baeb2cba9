package quorum

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
)

// foundIfDue begins a cluster once every configured voter is connected and
// blank. Only the lowest node id does, so there is one beginning: a snapshot
// at index 1, which the others receive from it like any other.
func (lp *loop) foundIfDue() bool {
	n := lp.node
	self := n.peers.ownStatus()
	founders := append(n.peers.dialed(), self)
	if len(founders) < len(n.options.Voters) {
		return false
	}
	members := new(raftpb.ConfState)
	c := cluster{founding: protocol.NewUUID()}
	level := self.level
	for _, s := range founders {
		if !s.isBlank() || s.nodeID() < self.nodeID() || c.conflict(s.cluster, "") != nil {
			return false
		}
		c.id, level = cmp.Or(c.id, s.cluster.id), min(level, s.level)
		members.Voters = append(members.Voters, s.raftID)
	}
	c.id = cmp.Or(c.id, protocol.NewUUID().String())
	data := snapshotData{cluster: c, votersIndex: 1, machine: n.options.Machine.Genesis(c.id, level)}
	lp.raft = nil
	lp.backlog = append(lp.backlog, diskJob{
		write: func() error { return n.store.install(newSnapshot(1, 1, members, data.encode())) },
		then:  lp.load,
	})
	return true
}

// checkMajority fails when no leader can ever be elected again.
func (lp *loop) checkMajority() error {
	n := lp.node
	if n.peers.currentRoute().term != 0 {
		return nil
	}
	if n.options.Listener == nil && len(lp.voters.raftIDs) > 1 {
		return fmt.Errorf("the metadata in %s is shared with other controllers; list them in controller.quorum.voters",
			n.options.Dir)
	}
	voters, seen := n.peers.knownVoters()
	if lost := lostVoters(voters, seen, len(n.options.Voters)); len(lost) > 0 {
		return fmt.Errorf("%w (nodes %v), so what was committed cannot be known; nothing has been deleted: "+
			"give them back their data directories, or see what `%s` can save on the node with the newest",
			ErrMajorityLost, lost, RebuildCommand)
	}
	return nil
}

// lostVoters returns the nodes that have lost their logs, if they are too many.
func lostVoters(voters voterSet, seen map[int32]status, configured int) (lost []int32) {
	if len(voters.raftIDs) == 0 {
		for _, s := range seen {
			if len(seen) == configured && !s.isBlank() {
				return slices.Sorted(maps.Keys(seen))
			}
		}
		return nil
	}
	for _, id := range voters.raftIDs {
		if s, ok := seen[nodeOf(id)]; ok && s.raftID != id {
			lost = append(lost, nodeOf(id))
		}
	}
	if len(voters.raftIDs)-len(lost) >= majorityOf(len(voters.raftIDs)) {
		return nil
	}
	slices.Sort(lost)
	return lost
}

func allMembers(members *raftpb.ConfState) []uint64 {
	return slices.Concat(members.GetVoters(), members.GetLearners())
}

// membership is what the leader knows when it weighs a change of members.
type membership struct {
	voters, learners []uint64
	// dialed holds the Raft id of the process at each other configured address.
	dialed     map[int32]uint64
	isRemoved  func(raftID uint64) bool // neither configured nor connected
	isCaughtUp func(raftID uint64) bool
}

// nextChange returns one step toward the configured voters. A newcomer learns
// first. The id that it replaces goes before it is promoted, so no node ever
// has two votes.
func (r membership) nextChange() (kind raftpb.ConfChangeType, raftID uint64, ok bool) {
	for _, id := range r.learners {
		if current, ok := r.dialed[nodeOf(id)]; ok && current != id || r.isRemoved(id) {
			return raftpb.ConfChangeRemoveNode, id, true
		}
		if r.dialed[nodeOf(id)] != id || !r.isCaughtUp(id) {
			continue
		}
		if i := slices.IndexFunc(r.voters, func(voter uint64) bool { return nodeOf(voter) == nodeOf(id) }); i >= 0 {
			return raftpb.ConfChangeRemoveNode, r.voters[i], true
		}
		return raftpb.ConfChangeAddNode, id, true
	}
	for _, nodeID := range slices.Sorted(maps.Keys(r.dialed)) {
		if id := r.dialed[nodeID]; !slices.Contains(r.voters, id) && !slices.Contains(r.learners, id) {
			return raftpb.ConfChangeAddLearnerNode, id, true
		}
	}
	if i := slices.IndexFunc(r.voters, r.isRemoved); i >= 0 {
		return raftpb.ConfChangeRemoveNode, r.voters[i], true
	}
	return 0, 0, false
}

func (lp *loop) reconcileMembers() {
	n := lp.node
	l := n.leadership.Load()
	if l == nil || lp.changeTerm == l.term || n.options.Listener == nil {
		return
	}
	r := membership{
		voters:   lp.members.GetVoters(),
		learners: lp.members.GetLearners(),
		dialed:   map[int32]uint64{},
		isRemoved: func(id uint64) bool {
			_, isConfigured := n.options.Voters[nodeOf(id)]
			return !isConfigured && n.peers.linkTo(id) == nil
		},
		isCaughtUp: func(id uint64) bool {
			state := lp.raft.Status()
			return state.Progress[id].Match >= state.GetCommit()
		},
	}
	for _, peer := range n.peers.dialed() {
		r.dialed[peer.nodeID()] = peer.raftID
	}
	kind, id, ok := r.nextChange()
	if ok && lp.raft.ProposeConfChange(&raftpb.ConfChange{Type: &kind, NodeId: &id}) == nil {
		lp.changeTerm = l.term
		n.options.Logger.Info("changing the controller quorum",
			zap.Int32("member", nodeOf(id)), zap.String("step", changeName(kind)))
	}
}

func changeName(kind raftpb.ConfChangeType) string {
	switch kind {
	case raftpb.ConfChangeAddLearnerNode:
		return "copy the metadata to it"
	case raftpb.ConfChangeAddNode:
		return "give it a vote"
	}
	return "drop its former place"
}
