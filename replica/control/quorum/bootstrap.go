package quorum

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wait"
)

// Discover asks the controllers at some addresses for all the voters, on behalf of
// an observer that has only controller.quorum.bootstrap.servers. It goes on until one
// answers or ctx ends, and then says why each did not.
func Discover(ctx context.Context, nodeID int32, addresses []string, dial network.DialFunc) (map[int32]string, error) {
	self := status{raftID: newRaftID(nodeID), incarnation: protocol.NewUUID()}
	failures := make([]error, len(addresses))
	for delay := firstRedialDelay; ; delay = min(2*delay, maxRedialDelay) {
		for i, address := range addresses {
			peer, err := greet(ctx, self, address, dial)
			if err == nil && len(peer.addresses) > 0 {
				return peer.votersSeenFrom(address), nil
			} else if err == nil {
				err = fmt.Errorf("node %d has not found the voters itself", peer.nodeID())
			}
			if ctx.Err() == nil || failures[i] == nil {
				failures[i] = fmt.Errorf("%s: %w", address, err)
			}
		}
		if wait.Sleep(ctx, delay) != nil {
			return nil, errors.Join(failures...)
		}
	}
}

// greet returns the status of the controller at an address, and hangs up.
func greet(ctx context.Context, self status, address string, dial network.DialFunc) (status, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultElectionTimeout)
	defer cancel()
	conn, err := dial(ctx, address)
	if err != nil {
		return status{}, err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	// As no controller, it is sent nothing that a real link should carry.
	visitor := status{raftID: self.raftID, incarnation: self.incarnation, level: self.level}
	if err := writeGreeting(conn, visitor); err != nil {
		return status{}, err
	}
	peer, err := readGreeting(conn)
	if err != nil {
		return status{}, fmt.Errorf("no greeting from what must be a controller listener: %w", err)
	}
	if !peer.isController {
		return status{}, fmt.Errorf("node %d is no controller", peer.nodeID())
	}
	return peer, nil
}

// votersSeenFrom returns the voters of a controller that answered at an address. A sole voter
// knows itself only by what it listens on. The address that worked may be a name for any of
// several, so it replaces no other's.
func (s status) votersSeenFrom(address string) map[int32]string {
	if len(s.addresses) == 1 && has(s.addresses, s.nodeID()) {
		return map[int32]string{s.nodeID(): address}
	}
	return s.addresses
}

// Greet returns the controller that answers at an address.
func (n *Node) Greet(ctx context.Context, address string) (Peer, error) {
	peer, err := greet(ctx, n.peers.ownStatus(), address, n.options.Dial)
	return peer.process(), err
}

// search greets the addresses that the settings give and no voter has, for as long as there is
// no leader. That is how a new controller finds its cluster, and any node one whose voters have changed.
func (ps *peerSet) search() {
	n, began := ps.node, time.Now()
	for delay := minLinkInterval; n.ctx.Err() == nil; delay = min(2*delay, maxRedialDelay) {
		r := ps.currentRoute()
		if r.term != 0 {
			<-r.ctx.Done()
			continue
		}
		addresses := ps.unvisited()
		outcomes := make([]error, len(addresses))
		var visits sync.WaitGroup
		for i, address := range addresses {
			visits.Go(func() { outcomes[i] = ps.visit(address) })
		}
		visits.Wait()
		ps.concludeSearch(outcomes, time.Since(began) >= n.options.ElectionTimeout)
		wait.For(r.ctx, nil, delay)
	}
}

func (ps *peerSet) unvisited() []string {
	o := &ps.node.options
	addresses := slices.Clone(o.Bootstrap)
	for id, address := range o.Voters {
		if id != o.NodeID && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	dialed := slices.Collect(maps.Values(ps.ownStatus().addresses))
	return slices.DeleteFunc(addresses, func(address string) bool { return slices.Contains(dialed, address) })
}

// errOtherFounder is about a new controller that is set to found a cluster without this one.
var errOtherFounder = errors.New("it is about to found the cluster")

func (ps *peerSet) visit(address string) error {
	peer, err := greet(ps.node.ctx, ps.ownStatus(), address, ps.node.options.Dial)
	if err == nil {
		err = ps.noteVisit(address, peer)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	return nil
}

func (ps *peerSet) noteVisit(address string, peer status) error {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if peer.incarnation == ps.self.incarnation {
		return nil
	}
	if err := ps.admitLocked(peer); err != nil {
		return err
	}
	if len(peer.voters.raftIDs) > 0 {
		ps.book.told = peer.votersSeenFrom(address)
		if len(peer.addresses) == 1 {
			ps.book.found = ps.book.told
		}
	}
	ps.hearLocked(peer)
	ps.refreshLocked()
	// Of two that were each told to begin without the other, the lower id does.
	if peer.isBlank() && peer.nodeID() < ps.self.nodeID() &&
		has(peer.addresses, peer.nodeID()) && !has(peer.addresses, ps.self.nodeID()) {
		return errOtherFounder
	}
	return nil
}

// concludeSearch decides whether a cluster may be founded. A bootstrap server that does not answer may
// have one, or may be waiting for this node to be ready before it is started. So it gets some time.
func (ps *peerSet) concludeSearch(outcomes []error, hasWaited bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.searchErr = errors.Join(outcomes...)
	isStranger := errors.Is(ps.searchErr, ErrOtherCluster)
	if isStranger && ps.newest.index == 0 && len(ps.voters) == 0 {
		at := slices.IndexFunc(outcomes, func(err error) bool { return errors.Is(err, ErrOtherCluster) })
		ps.node.stop(outcomes[at])
	}
	mayFound := ps.searchErr == nil || hasWaited && !isStranger && !errors.Is(ps.searchErr, errOtherFounder)
	if mayFound != ps.hasSearched {
		ps.hasSearched = mayFound
		ps.changed.notifyAll()
	}
}

// mayFound reports whether this node has looked for an existing cluster, and has heard of none.
func (ps *peerSet) mayFound() bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.newest.index == 0 && (ps.hasSearched || len(ps.node.options.Bootstrap) == 0)
}

// checkOwnFounding stops a node that began a cluster alone, once it meets a controller of an
// earlier one in which it is a voter. It has lost its disk, and its settings named nobody to ask.
func (ps *peerSet) checkOwnFounding(stranger status) {
	self := ps.ownStatus()
	isOwnID := func(raftID uint64) bool { return nodeOf(raftID) == self.nodeID() }
	if self.voters.index == 1 && len(self.voters.raftIDs) == 1 && len(stranger.voters.raftIDs) > 1 &&
		slices.ContainsFunc(stranger.voters.raftIDs, isOwnID) {
		ps.node.stop(fmt.Errorf("%w: it has founded one of its own, but controller %d has it as a voter "+
			"of cluster %q; to rejoin that, list its controllers in controller.quorum.bootstrap.servers "+
			"and empty this node's log.dirs",
			ErrOtherCluster, stranger.nodeID(), stranger.cluster.id))
	}
}
