package quorum

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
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
	if !has(n.options.Voters, self.nodeID()) || len(founders) < len(n.options.Voters) || !n.peers.mayFound() {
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
	voters, seen, expected := n.peers.knownVoters()
	if lost := lostVoters(voters, seen, expected); len(lost) > 0 {
		return fmt.Errorf("%w (nodes %v), so what was committed cannot be known; nothing has been deleted: "+
			"give them back their data directories, or see what `%s` can save on the node with the newest",
			ErrMajorityLost, lost, RebuildCommand)
	}
	return nil
}

// lostVoters returns the nodes that have lost their logs, if they are too many.
func lostVoters(voters voterSet, seen map[int32]status, expected int) (lost []int32) {
	if len(voters.raftIDs) == 0 {
		for _, s := range seen {
			if len(seen) == expected && !s.isBlank() {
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
	// present holds the Raft id of the process behind each other node that should be a member, if it is in touch.
	present map[int32]uint64
	// wanted are the nodes that should vote, and others those that should only learn.
	wanted, others map[int32]string
	// mayStay reports whether a member is spared that is not wanted.
	mayStay    func(raftID uint64) bool
	isCaughtUp func(raftID uint64) bool
}

// step is one change of Raft's members.
type step struct {
	kind   raftpb.ConfChangeType
	raftID uint64
	says   string
}

func drop(raftID uint64) step {
	return step{raftpb.ConfChangeRemoveNode, raftID, "drop its former place"}
}

// nextStep returns one step toward the wanted voters. A newcomer learns first. The
// id that it replaces goes before it is promoted, so no node ever has two votes.
func (r membership) nextStep() (next step, ok bool) {
	for _, id := range r.learners {
		current, isPresent := r.present[nodeOf(id)]
		isWanted := has(r.wanted, nodeOf(id))
		if isPresent && current != id || !isWanted && !has(r.others, nodeOf(id)) && !r.mayStay(id) {
			return drop(id), true
		}
		if !isPresent || !isWanted || !r.isCaughtUp(id) {
			continue
		}
		if i := slices.IndexFunc(r.voters, func(voter uint64) bool { return nodeOf(voter) == nodeOf(id) }); i >= 0 {
			return drop(r.voters[i]), true
		}
		return step{raftpb.ConfChangeAddNode, id, "give it a vote"}, true
	}
	for _, nodeID := range slices.Sorted(maps.Keys(r.present)) {
		if id := r.present[nodeID]; !slices.Contains(r.voters, id) && !slices.Contains(r.learners, id) {
			return step{raftpb.ConfChangeAddLearnerNode, id, "copy the metadata to it"}, true
		}
	}
	for _, id := range r.voters {
		switch {
		case has(r.wanted, nodeOf(id)) || r.mayStay(id):
		case has(r.others, nodeOf(id)):
			return step{raftpb.ConfChangeAddLearnerNode, id, "take its vote"}, true
		default:
			return drop(id), true
		}
	}
	return step{}, false
}

// membership goes by this node's own roster, which is the latest while it leads.
func (lp *loop) membership() membership {
	n := lp.node
	roster := n.peers.ownStatus().roster
	r := membership{
		voters: lp.members.GetVoters(), learners: lp.members.GetLearners(),
		present: map[int32]uint64{}, wanted: n.options.Voters, others: roster.Others,
		// Settings change on one node after another, so they drop only a voter that has also stopped.
		mayStay: func(id uint64) bool { return n.options.IsDynamic || n.peers.linkTo(id) != nil },
		isCaughtUp: func(id uint64) bool {
			state := lp.raft.Status()
			return state.Progress[id].Match >= state.GetCommit()
		},
	}
	if roster.overrules(&n.options) {
		r.wanted, r.mayStay = roster.Voters, func(uint64) bool { return false }
	}
	for _, peer := range n.Controllers() {
		if id := peer.NodeID; id != n.options.NodeID && (has(r.wanted, id) || has(r.others, id)) {
			r.present[id] = peer.RaftID
		}
	}
	return r
}

func (lp *loop) reconcileMembers() {
	n := lp.node
	l := n.leadership.Load()
	if l == nil || lp.changeTerm == l.term || n.options.Listener == nil {
		return
	}
	r := lp.membership()
	next, ok := r.nextStep()
	switch {
	case !ok:
	case next.raftID == lp.raftID:
		lp.makeWay(r)
	case lp.raft.ProposeConfChange(&raftpb.ConfChange{Type: &next.kind, NodeId: &next.raftID}) == nil:
		lp.changeTerm = l.term
		n.options.Logger.Info("changing the controller quorum",
			zap.Int32("member", nodeOf(next.raftID)), zap.String("step", next.says))
	}
}

// makeWay hands over to a voter that will stay, which then takes this node's vote. A leader
// that took its own would leave the others to wait for an election, and perhaps for its vote in it.
func (lp *loop) makeWay(r membership) {
	at := slices.IndexFunc(r.voters, func(id uint64) bool {
		return has(r.wanted, nodeOf(id)) && r.present[nodeOf(id)] == id && r.isCaughtUp(id)
	})
	if at >= 0 && lp.raft.BasicStatus().LeadTransferee == raft.None {
		lp.raft.TransferLeader(r.voters[at])
	}
}
