package quorum

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
)

// mesh is what this node knows about the others, from its links to them.
type mesh struct {
	node    *Node
	voters  map[int32]*voterState // the other configured voters; the map never changes
	changed signal                // a link opened or closed, a status changed, or a dial was refused

	mu         sync.Mutex
	self       status
	reached    mark // by this node's log
	inbound    map[int32][]*link
	route      *route
	newest     voterSet // the latest that any node has reported
	complaints map[string]time.Time
}

// voterState is guarded by the mesh's mutex, except for redial.
type voterState struct {
	outbound *link
	dialErr  error  // why there is no outbound link
	lastSeen status // outlives the links
	reached  mark   // the furthest that it has told of
	redial   chan struct{}
}

// route is the way to the leader. Its context ends when there is another.
type route struct {
	term uint64 // 0 when no leader is known
	link *link  // nil when this node leads
	ctx  context.Context
	end  context.CancelFunc
}

func newMesh(n *Node, id identity) *mesh {
	m := &mesh{
		node:       n,
		voters:     map[int32]*voterState{},
		inbound:    map[int32][]*link{},
		route:      &route{},
		complaints: map[string]time.Time{},
		self: status{
			raftID:       id.raftID,
			incarnation:  protocol.NewUUID(),
			isController: n.options.IsVoter,
			holdsData:    n.options.HoldsData,
			cluster:      id.cluster,
			level:        n.options.Level,
			isBroker:     n.options.IsBroker,
		},
	}
	if n.options.IsVoter {
		m.self.addresses = n.options.Voters
	}
	m.route.ctx, m.route.end = context.WithCancel(n.ctx)
	for id := range n.options.Voters {
		if id != n.options.NodeID {
			m.voters[id] = &voterState{redial: make(chan struct{}, 1)}
		}
	}
	return m
}

func (m *mesh) ownStatus() status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.self
}

func (m *mesh) currentRoute() *route {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.route
}

// announce changes this node's status and tells the others.
func (m *mesh) announce(change func(*status)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.self)
	m.noteVoters(m.self.voters)
	f := frame{kind: frameStatus, payload: m.self.encode()}
	for _, l := range m.links() {
		if err := m.admit(l.peer); err != nil {
			l.close(err)
		}
		l.send(f)
	}
	m.refresh()
}

// links needs the mutex.
func (m *mesh) links() []*link {
	links := slices.Concat(slices.Collect(maps.Values(m.inbound))...)
	for _, v := range m.voters {
		if v.outbound != nil {
			links = append(links, v.outbound)
		}
	}
	return links
}

func (m *mesh) admit(peer status) error {
	return m.self.cluster.conflict(peer.cluster, fmt.Sprintf("controller %d", peer.nodeID()))
}

func (m *mesh) add(l *link) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.admit(l.peer); err != nil {
		return err
	}
	v := m.voters[l.nodeID]
	if l.isOutbound {
		v.outbound, v.dialErr = l, nil
	} else {
		m.inbound[l.nodeID] = append(m.inbound[l.nodeID], l)
	}
	if l.nodeID == m.self.nodeID() && l.incarnation != m.self.incarnation {
		l.send(frame{kind: frameIDInUse})
	}
	m.exchangeMarks(l)
	l.send(frame{kind: frameStatus, payload: m.self.encode()}) // it may have changed since the greeting
	if v != nil {
		m.noteStatus(l)
		if v.outbound == nil {
			select {
			case v.redial <- struct{}{}:
			default:
			}
		}
	}
	m.refresh()
	return nil
}

func (m *mesh) update(l *link, peer status) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if peer.raftID != l.raftID || peer.isController != l.isController {
		return fmt.Errorf("%w: a node changed its identity", errMalformed)
	}
	if err := m.admit(peer); err != nil || bytes.Equal(peer.encode(), l.peer.encode()) {
		return err
	}
	l.peer = peer
	m.noteStatus(l)
	m.refresh()
	return nil
}

// noteStatus believes an inbound link only if the dialed one does not contradict it.
func (m *mesh) noteStatus(l *link) {
	v := m.voters[l.nodeID]
	if v != nil && l.isController && (v.outbound == nil || v.outbound == l) {
		v.lastSeen = l.peer
		m.noteVoters(l.peer.voters)
	}
}

func (m *mesh) noteVoters(voters voterSet) {
	if voters.index > m.newest.index {
		m.newest = voters
	}
}

func (m *mesh) remove(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.isOutbound {
		m.voters[l.nodeID].outbound = nil
	} else if rest := slices.DeleteFunc(m.inbound[l.nodeID], func(other *link) bool { return other == l }); len(rest) > 0 {
		m.inbound[l.nodeID] = rest
	} else {
		delete(m.inbound, l.nodeID)
	}
	m.refresh()
}

// dialFailed stops the node once most voters have said that it is a stranger.
func (m *mesh) dialFailed(id int32, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	wasRefused := network.IsRefused(m.voters[id].dialErr)
	m.voters[id].dialErr = err
	if network.IsRefused(err) != wasRefused {
		m.changed.raise()
	}
	if !errors.Is(err, ErrOtherCluster) {
		return
	}
	strangers := 0
	for _, v := range m.voters {
		if errors.Is(v.dialErr, ErrOtherCluster) {
			strangers++
		}
	}
	if strangers >= majorityOf(len(m.node.options.Voters)) {
		m.node.stop(err)
	}
}

// refuseImpostors is called on a sign of life. If that came from the process
// at a voter's address, any other which has claimed its id for some time is
// not its successor.
func (m *mesh) refuseImpostors(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.inbound[l.nodeID] {
		isOld := time.Since(other.openedAt) > m.node.options.ElectionTimeout/2
		if l.isOutbound && isOld && other.incarnation != l.incarnation {
			other.send(frame{kind: frameIDInUse})
		}
	}
}

// refresh picks the route and wakes whoever watches the mesh.
func (m *mesh) refresh() {
	next := &route{term: m.self.leadingTerm}
	for _, v := range m.voters {
		if v.outbound != nil && v.outbound.peer.leadingTerm > next.term {
			next.term, next.link = v.outbound.peer.leadingTerm, v.outbound
		}
	}
	if next.term != m.route.term || next.link != m.route.link {
		next.ctx, next.end = context.WithCancel(m.node.ctx)
		m.route.end()
		m.route = next
	}
	m.changed.raise()
}

// linkTo returns a link to a Raft member, or nil.
func (m *mesh) linkTo(raftID uint64) *link {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v := m.voters[nodeOf(raftID)]; v != nil && v.outbound != nil && v.outbound.raftID == raftID {
		return v.outbound
	}
	for _, l := range slices.Backward(m.inbound[nodeOf(raftID)]) {
		if l.raftID == raftID && l.isController {
			return l
		}
	}
	return nil
}

// isSucceeded reports whether another process than the given one is at a voter's address.
func (m *mesh) isSucceeded(nodeID int32, incarnation protocol.UUID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.voters[nodeID]
	return v != nil && v.lastSeen.isController && v.lastSeen.incarnation != incarnation
}

// dialed returns the status of each process that is now at a voter's address.
func (m *mesh) dialed() (peers []status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range m.voters {
		if v.outbound != nil && v.outbound.isController {
			peers = append(peers, v.outbound.peer)
		}
	}
	return peers
}

// census returns the newest voters, and the last status of each configured
// voter that has been heard from, this node included.
func (m *mesh) census() (voterSet, map[int32]status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := map[int32]status{m.self.nodeID(): m.self}
	for id, v := range m.voters {
		if v.lastSeen.isController {
			seen[id] = v.lastSeen
		}
	}
	return m.newest, seen
}

func (m *mesh) unreachable() (reasons []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(m.voters)) {
		if err := m.voters[id].dialErr; err != nil {
			reasons = append(reasons, fmt.Sprintf("node %d: %v", id, err))
		}
	}
	return reasons
}

// Changed returns a channel that is closed at the next change to what Links,
// Peers, IsGone or IsMajorityGone return.
func (n *Node) Changed() <-chan struct{} { return n.mesh.changed.next() }

// LeaderChanged returns a channel that is closed when the leader is lost, found or replaced.
func (n *Node) LeaderChanged() <-chan struct{} { return n.mesh.currentRoute().ctx.Done() }

// Links counts the connections that processes with this node id hold to this one.
func (n *Node) Links(nodeID int32) int {
	n.mesh.mu.Lock()
	defer n.mesh.mu.Unlock()
	return len(n.mesh.inbound[nodeID])
}

// IsGone reports whether a voter has no connection to this node and refuses
// new ones. That is a strong hint, never proof, that its process has ended.
func (n *Node) IsGone(nodeID int32) bool {
	m := n.mesh
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.voters[nodeID]
	return v != nil && network.IsRefused(v.dialErr) && len(m.inbound[nodeID]) == 0
}

// IsMajorityGone reports whether too many voters are gone for any to lead.
func (n *Node) IsMajorityGone() bool {
	remaining := len(n.options.Voters)
	for id := range n.options.Voters {
		if n.IsGone(id) {
			remaining--
		}
	}
	return remaining < majorityOf(len(n.options.Voters))
}
