package quorum

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/protocol/wait"
)

// Who the voters are is said in three places, and each follows the one before:
//
//  1. Options.Voters, from the settings. They found the cluster.
//  2. The Roster, which the Machine stores. It only mirrors the leader's settings until a request
//     adds or removes a voter (KIP-853). From then on it is managed, and the settings just
//     tell a node where to begin looking.
//  3. Raft's members, which alone decide elections and commits. The leader moves them toward the
//     roster, one step at a time (members.go).
//
// So a change is one entry of the log, and any later leader finishes it. Safety rests on Raft's
// members only: a node with a wrong or old roster dials the wrong nodes, and that is all.
//
// A node cannot read the roster before it has found the leader, so controllers also tell theirs
// in their status. It spreads over every link, and by the greetings of bootstrap.go.

// Roster is the controllers that a cluster should have.
type Roster struct {
	// Epoch is above every index of the Machine before it had this roster. Zero means that there is none.
	Epoch uint64
	// IsManaged says that it overrules Options.Voters.
	IsManaged bool
	// Both hold addresses. The Others keep the log without a vote, as Raft's learners.
	Voters, Others map[int32]string
}

func (r *Roster) fields(c *codec.Codec) {
	codec.Int64(c, &r.Epoch)
	codec.Bool(c, &r.IsManaged)
	addressesField(c, &r.Voters)
	addressesField(c, &r.Others)
}

func (r Roster) lists(nodeID int32) bool { return has(r.Voters, nodeID) || has(r.Others, nodeID) }

func has[V any](byID map[int32]V, nodeID int32) bool {
	_, ok := byID[nodeID]
	return ok
}

// overrules reports whether a roster counts in place of the given settings.
func (r Roster) overrules(o *Options) bool {
	isAlone := o.IsController && o.Listener == nil
	return r.Epoch > 0 && (r.IsManaged || o.IsDynamic) && !isAlone
}

// watchedMachine tells the peers of each roster that a Machine comes to hold.
type watchedMachine struct {
	Machine
	peers *peerSet
}

func (m watchedMachine) Restore(snapshot []byte) error {
	defer func() { m.peers.noteOwnRoster(m.Roster()) }()
	return m.Machine.Restore(snapshot)
}

func (m watchedMachine) Apply(index uint64, data []byte) error {
	defer func() { m.peers.noteOwnRoster(m.Roster()) }()
	return m.Machine.Apply(index, data)
}

// addressBook is what a node has learned of where the voters are. peerSet.mu guards it.
type addressBook struct {
	roster Roster // the newest, this node's own or a peer's
	// ownIndex is how far this node's Machine has got. It knows better than any roster up to there.
	ownIndex uint64
	// found holds the addresses at which controllers have answered a search.
	found map[int32]string
	// told is the voters of such a controller, for a cluster without a roster.
	told map[int32]string
}

// voters returns whom a node takes for the voters. One that the roster has dismissed
// stays until Raft has, since it may still lead.
func (b *addressBook) voters(o *Options, members voterSet) map[int32]string {
	switch {
	case b.roster.overrules(o):
	case o.IsDynamic && len(b.told) > 0:
		return b.told
	case len(o.Voters) == 0 && len(members.raftIDs) == 1 && nodeOf(members.raftIDs[0]) == o.NodeID:
		return map[int32]string{o.NodeID: o.Address} // it once founded the cluster, or has been rebuilt
	default:
		return o.Voters
	}
	voters := map[int32]string{}
	maps.Copy(voters, b.roster.Voters)
	for id, address := range voters {
		if len(voters) == 1 { // a sole voter may know itself only by what it listens on
			voters[id] = cmp.Or(b.found[id], address)
		}
	}
	for _, raftID := range members.raftIDs {
		if address, ok := b.roster.Others[nodeOf(raftID)]; ok {
			voters[nodeOf(raftID)] = address
		}
	}
	return voters
}

func (ps *peerSet) noteOwnRoster(roster Roster, index uint64) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.book.ownIndex = index
	isNews := roster.Epoch != ps.book.roster.Epoch && index >= ps.book.roster.Epoch
	if isNews {
		ps.book.roster = roster
	}
	if isNews || roster.Epoch != ps.self.roster.Epoch {
		ps.self.roster = roster
		ps.announceLocked()
	}
}

// hearLocked takes in what a controller says of the quorum.
func (ps *peerSet) hearLocked(peer status) {
	ps.noteVotersLocked(peer.voters)
	if peer.roster.Epoch > max(ps.book.roster.Epoch, ps.book.ownIndex) {
		ps.book.roster = peer.roster
	}
	if ps.reviewVotersLocked() {
		ps.announceLocked()
	}
}

// reviewVotersLocked makes this node dial the voters and no others. It reports whether they have changed.
func (ps *peerSet) reviewVotersLocked() bool {
	n := ps.node
	voters := ps.book.voters(&n.options, ps.newest)
	if maps.Equal(voters, ps.self.addresses) {
		return false
	}
	ps.self.addresses = voters
	for id, v := range ps.voters {
		if address, ok := voters[id]; !ok || address != v.address {
			v.dismiss()
			delete(ps.voters, id)
		}
	}
	for id, address := range voters {
		if id == n.options.NodeID || has(ps.voters, id) {
			continue
		}
		v := &voterState{nodeID: id, address: address, redial: wait.NewSignal()}
		v.ctx, v.dismiss = context.WithCancel(n.ctx)
		if ps.voters[id] = v; ps.isStarted {
			n.tasks.Go(func() { ps.keepDialing(v) })
		}
	}
	return true
}

// Voters returns the address of each node that this one takes for a voter. The caller must not change it.
func (n *Node) Voters() map[int32]string { return n.peers.ownStatus().addresses }

// IsSoleVoter reports whether this node knows of no voter but itself.
func (n *Node) IsSoleVoter() bool {
	voters := n.Voters()
	return len(voters) == 1 && has(voters, n.options.NodeID)
}

// Controllers returns this process, and the one behind each other node id that is a controller and in
// touch. For a voter that is the one at its address. An id that several processes claim is left out.
func (n *Node) Controllers() []Peer {
	ps := n.peers
	ps.mu.Lock()
	defer ps.mu.Unlock()
	controllers := []Peer{ps.self.process()}
	for _, v := range ps.voters {
		if v.outbound != nil && v.outbound.isController {
			controllers = append(controllers, v.outbound.peer.process())
		}
	}
	for id := range ps.inbound {
		if peer, ok := ps.callerLocked(id); ok && !has(ps.voters, id) {
			controllers = append(controllers, peer)
		}
	}
	slices.SortFunc(controllers, func(a, b Peer) int { return cmp.Compare(a.NodeID, b.NodeID) })
	return controllers
}

// Caller returns the other controller that has dialed this one under a node id, if just one has.
func (n *Node) Caller(nodeID int32) (Peer, bool) {
	n.peers.mu.Lock()
	defer n.peers.mu.Unlock()
	return n.peers.callerLocked(nodeID)
}

func (ps *peerSet) callerLocked(nodeID int32) (peer Peer, ok bool) {
	for _, l := range ps.inbound[nodeID] {
		if !l.isController {
			continue
		}
		if ok && peer.RaftID != l.raftID || nodeID == ps.self.nodeID() {
			return Peer{}, false
		}
		peer, ok = l.peer.process(), true
	}
	return peer, ok
}
