package quorum

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wait"
)

// peerSet is what this node knows about the others, from its links to them.
type peerSet struct {
	node    *Node
	changed broadcast // a link opened or closed, a status changed, or a dial was refused

	// mu guards the rest, each voterState and each link's peer. Methods take it themselves,
	// unless their names end in Locked. It comes before a link's own.
	mu       sync.Mutex
	self     status
	reached  mark // by this node's log
	book     addressBook
	voters   map[int32]*voterState // the others of self.addresses
	marks    map[int32]mark        // the furthest that each controller has told of
	inbound  map[int32][]*link
	route    *route
	newest   voterSet // the latest that any node has reported
	warnedAt map[string]time.Time

	isStarted   bool
	hasSearched bool  // and found nothing against founding a cluster
	searchErr   error // of the last round
}

// voterState is a voter at one address.
type voterState struct {
	nodeID  int32
	address string
	redial  wait.Signal
	ctx     context.Context // ends when it is no longer to be dialed
	dismiss context.CancelFunc

	// peerSet.mu guards the rest.
	outbound *link
	dialErr  error  // why there is no outbound link
	lastSeen status // outlives the links
}

// route is the way to the leader. Its context ends when there is another.
type route struct {
	term uint64 // 0 when no leader is known
	link *link  // nil when this node leads
	ctx  context.Context
	end  context.CancelFunc
}

func newPeerSet(n *Node, id identity) *peerSet {
	ps := &peerSet{
		node:     n,
		voters:   map[int32]*voterState{},
		marks:    map[int32]mark{},
		inbound:  map[int32][]*link{},
		route:    &route{},
		warnedAt: map[string]time.Time{},
		self: status{
			raftID:       id.raftID,
			incarnation:  protocol.NewUUID(),
			isController: n.options.IsController,
			holdsData:    n.options.HoldsData,
			cluster:      id.cluster,
			level:        n.options.Level,
			isBroker:     n.options.IsBroker,
			wantsVote:    n.options.WantsVote,
			address:      n.options.Address,
			directory:    n.options.Directory,
		},
	}
	if len(n.options.Voters) == 1 {
		ps.book.found = n.options.Voters
	}
	ps.route.ctx, ps.route.end = context.WithCancel(n.ctx)
	ps.reviewVotersLocked()
	return ps
}

func (ps *peerSet) ownStatus() status {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.self
}

func (ps *peerSet) currentRoute() *route {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.route
}

// announce changes this node's status and tells the others.
func (ps *peerSet) announce(update func(*status)) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	update(&ps.self)
	ps.announceLocked()
}

func (ps *peerSet) announceLocked() {
	ps.noteVotersLocked(ps.self.voters)
	ps.reviewVotersLocked()
	f := frame{kind: frameStatus, payload: ps.self.encode()}
	for _, l := range ps.linksLocked() {
		if err := ps.admitLocked(l.peer); err != nil {
			l.close(err)
		}
		l.send(f)
	}
	ps.refreshLocked()
}

func (ps *peerSet) linksLocked() []*link {
	links := slices.Concat(slices.Collect(maps.Values(ps.inbound))...)
	for _, v := range ps.voters {
		if v.outbound != nil {
			links = append(links, v.outbound)
		}
	}
	return links
}

func (ps *peerSet) admitLocked(peer status) error {
	return ps.self.cluster.conflict(peer.cluster, fmt.Sprintf("controller %d", peer.nodeID()))
}

func (ps *peerSet) add(l *link) error {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if err := ps.admitLocked(l.peer); err != nil {
		return err
	}
	v := ps.voters[l.nodeID]
	if l.dialed != nil {
		l.dialed.outbound, l.dialed.dialErr = l, nil
	} else {
		ps.inbound[l.nodeID] = append(ps.inbound[l.nodeID], l)
	}
	if l.nodeID == ps.self.nodeID() && l.incarnation != ps.self.incarnation {
		l.send(frame{kind: frameIDInUse})
	}
	ps.exchangeMarksLocked(l)
	l.send(frame{kind: frameStatus, payload: ps.self.encode()}) // it may have changed since the greeting
	ps.noteStatusLocked(l)
	if v != nil && v.outbound == nil {
		v.redial.Notify()
	}
	ps.refreshLocked()
	return nil
}

func (ps *peerSet) update(l *link, peer status) error {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if peer.raftID != l.raftID || peer.isController != l.isController {
		return fmt.Errorf("%w: a node changed its identity", errMalformed)
	}
	if err := ps.admitLocked(peer); err != nil || bytes.Equal(peer.encode(), l.peer.encode()) {
		return err
	}
	l.peer = peer
	ps.noteStatusLocked(l)
	ps.refreshLocked()
	return nil
}

// noteStatusLocked believes an inbound link only if the dialed one does not contradict it.
func (ps *peerSet) noteStatusLocked(l *link) {
	v := ps.voters[l.nodeID]
	if !l.isController || v != nil && v.outbound != nil && v.outbound != l {
		return
	}
	if v != nil {
		v.lastSeen = l.peer
	}
	ps.hearLocked(l.peer)
}

func (ps *peerSet) noteVotersLocked(voters voterSet) {
	if voters.index > ps.newest.index {
		ps.newest = voters
	}
}

func (ps *peerSet) remove(l *link) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	isThis := func(other *link) bool { return other == l }
	if l.dialed != nil {
		l.dialed.outbound = nil
	} else if rest := slices.DeleteFunc(ps.inbound[l.nodeID], isThis); len(rest) > 0 {
		ps.inbound[l.nodeID] = rest
	} else {
		delete(ps.inbound, l.nodeID)
	}
	ps.refreshLocked()
}

// dialFailed stops the node once most voters have said that it is a stranger.
func (ps *peerSet) dialFailed(v *voterState, err error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	wasRefused := network.IsRefused(v.dialErr)
	v.dialErr = err
	if network.IsRefused(err) != wasRefused {
		ps.changed.notifyAll()
	}
	if !errors.Is(err, ErrOtherCluster) {
		return
	}
	strangers := 0
	for _, v := range ps.voters {
		if errors.Is(v.dialErr, ErrOtherCluster) {
			strangers++
		}
	}
	if strangers >= majorityOf(len(ps.self.addresses)) {
		ps.node.stop(err)
	}
}

// refuseDuplicateIDs is called on a sign of life. If that came from the process
// at a voter's address, any other which has claimed its id for some time is
// not its successor.
func (ps *peerSet) refuseDuplicateIDs(l *link) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, other := range ps.inbound[l.nodeID] {
		isOld := time.Since(other.openedAt) > ps.node.options.ElectionTimeout/2
		if l.dialed != nil && isOld && other.incarnation != l.incarnation {
			other.send(frame{kind: frameIDInUse})
		}
	}
}

// refreshLocked picks the route and wakes whoever watches the peers.
func (ps *peerSet) refreshLocked() {
	next := &route{term: ps.self.leadingTerm}
	for _, v := range ps.voters {
		if v.outbound != nil && v.outbound.peer.leadingTerm > next.term {
			next.term, next.link = v.outbound.peer.leadingTerm, v.outbound
		}
	}
	if next.term != ps.route.term || next.link != ps.route.link {
		next.ctx, next.end = context.WithCancel(ps.node.ctx)
		ps.route.end()
		ps.route = next
	}
	ps.changed.notifyAll()
}

// linkTo returns a link to a Raft member, or nil.
func (ps *peerSet) linkTo(raftID uint64) *link {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if v := ps.voters[nodeOf(raftID)]; v != nil && v.outbound != nil && v.outbound.raftID == raftID {
		return v.outbound
	}
	for _, l := range slices.Backward(ps.inbound[nodeOf(raftID)]) {
		if l.raftID == raftID && l.isController {
			return l
		}
	}
	return nil
}

// isReplaced reports whether another process than the given one is at a voter's address.
func (ps *peerSet) isReplaced(nodeID int32, incarnation protocol.UUID) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	v := ps.voters[nodeID]
	return v != nil && v.lastSeen.isController && v.lastSeen.incarnation != incarnation
}

// dialed returns the status of each process that is now at a voter's address.
func (ps *peerSet) dialed() (peers []status) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, v := range ps.voters {
		if v.outbound != nil && v.outbound.isController {
			peers = append(peers, v.outbound.peer)
		}
	}
	return peers
}

// knownVoters returns the newest voters, and the last status of each dialed
// voter that has been heard from, this node included. expected counts those and the rest.
func (ps *peerSet) knownVoters() (newest voterSet, seen map[int32]status, expected int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	seen = map[int32]status{ps.self.nodeID(): ps.self}
	for id, v := range ps.voters {
		if v.lastSeen.isController {
			seen[id] = v.lastSeen
		}
	}
	if expected = len(ps.voters) + 1; len(ps.voters) == 0 {
		expected += len(ps.node.options.Bootstrap) // any of them may have the log
	}
	return ps.newest, seen, expected
}

func (ps *peerSet) unreachable() (reasons []string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(ps.voters)) {
		if err := ps.voters[id].dialErr; err != nil {
			reasons = append(reasons, fmt.Sprintf("node %d: %v", id, err))
		}
	}
	if ps.searchErr != nil {
		reasons = append(reasons, strings.Split(ps.searchErr.Error(), "\n")...)
	}
	return reasons
}

// Changed returns a channel that is closed at the next change to what Links,
// Peers, IsGone or IsMajorityGone return.
func (n *Node) Changed() <-chan struct{} { return n.peers.changed.next() }

// LeaderChanged returns a channel that is closed when the leader is lost, found or replaced.
func (n *Node) LeaderChanged() <-chan struct{} { return n.peers.currentRoute().ctx.Done() }

// Links counts the connections that processes with this node id hold to this one.
func (n *Node) Links(nodeID int32) int {
	n.peers.mu.Lock()
	defer n.peers.mu.Unlock()
	return len(n.peers.inbound[nodeID])
}

// IsGone reports whether a voter has no connection to this node and refuses
// new ones. That is a strong hint, never proof, that its process has ended.
func (n *Node) IsGone(nodeID int32) bool {
	ps := n.peers
	ps.mu.Lock()
	defer ps.mu.Unlock()
	v := ps.voters[nodeID]
	return v != nil && network.IsRefused(v.dialErr) && len(ps.inbound[nodeID]) == 0
}

// IsMajorityGone reports whether too many voters are gone for any to lead. It goes by Raft's, if it
// knows those: one that is only meant to vote, as the others are after a rebuild, is not missed.
func (n *Node) IsMajorityGone() bool {
	members, _, _ := n.peers.knownVoters()
	var voters []int32
	for _, raftID := range members.raftIDs {
		voters = append(voters, nodeOf(raftID))
	}
	if len(voters) == 0 {
		voters = slices.Collect(maps.Keys(n.Voters()))
	}
	needed := majorityOf(len(voters))
	return len(slices.DeleteFunc(voters, n.IsGone)) < needed
}

// Peer is the process at the other end of a link, or this one.
type Peer struct {
	NodeID int32
	// RaftID changes when the node loses its log.
	RaftID uint64
	// Voters is where it looks for those.
	Voters map[int32]string
	// The rest is its Options. The first release does not say, which leaves them zero.
	Level    int16
	IsBroker bool
	// WantsVote says that it asks to be made a voter. It stops once it has been one.
	WantsVote bool
	// Address is where it believes its controller listener to be.
	Address string
	// Directory is the id of the directory for its metadata.
	Directory protocol.UUID
}

// Peers returns this process and every one that has a link to it. A node id can
// appear more than once. Changed tells when to ask again.
func (n *Node) Peers() []Peer {
	ps := n.peers
	ps.mu.Lock()
	defer ps.mu.Unlock()
	peers := []Peer{ps.self.process()}
	for _, links := range ps.inbound {
		for _, l := range links {
			peers = append(peers, l.peer.process())
		}
	}
	return peers
}

// Self returns this process.
func (n *Node) Self() Peer { return n.peers.ownStatus().process() }

func (s status) process() Peer {
	return Peer{
		NodeID: s.nodeID(), RaftID: s.raftID, Voters: s.addresses,
		Level: s.level, IsBroker: s.isBroker, WantsVote: s.wantsVote, Address: s.address, Directory: s.directory,
	}
}
