package quorum

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/klamm-io/klamm/protocol"
)

// Description is the quorum as its leader sees it.
type Description struct {
	LeaderID  int32
	Term      uint64
	Committed uint64
	Voters    []Replica
	// Observers includes the controllers that have no vote.
	Observers []Replica
}

// Replica is one node's progress. Times are Unix milliseconds, or -1 for never.
type Replica struct {
	NodeID int32
	// RaftID is zero for a node that keeps no log, and Directory for one that is out of reach.
	RaftID       uint64
	Directory    protocol.UUID
	Index        uint64
	HeardAtMs    int64
	CaughtUpAtMs int64
}

type progress struct {
	index                   uint64
	heardAtMs, caughtUpAtMs int64
}

func (p *progress) advance(index, committed uint64, nowMs int64) {
	p.index, p.heardAtMs = index, nowMs
	if index >= committed {
		p.caughtUpAtMs = nowMs
	}
}

func (p progress) describe(nodeID int32) Replica {
	return Replica{
		NodeID: nodeID, Index: p.index, HeardAtMs: cmp.Or(p.heardAtMs, -1), CaughtUpAtMs: cmp.Or(p.caughtUpAtMs, -1),
	}
}

// Describe reports how far each node has come.
func (l *Leadership) Describe(ctx context.Context) (Description, error) {
	n := l.node
	d := Description{LeaderID: n.options.NodeID, Term: l.term}
	err := l.await(ctx, func(result chan error) {
		d.Committed = n.loop.raft.BasicStatus().GetCommit()
		l.noteProgress()
		n.loop.raft.WithProgress(func(id uint64, kind raft.ProgressType, _ tracker.Progress) {
			list := &d.Voters
			if kind == raft.ProgressTypeLearner {
				list = &d.Observers
			}
			*list = append(*list, l.describeMember(id))
		})
		result <- nil
	})
	if err != nil {
		return Description{}, err
	}
	d.Observers = append(d.Observers, n.peers.observers()...)
	for _, list := range [][]Replica{d.Voters, d.Observers} {
		slices.SortFunc(list, func(a, b Replica) int { return cmp.Compare(a.NodeID, b.NodeID) })
	}
	return d, nil
}

func (l *Leadership) describeMember(raftID uint64) Replica {
	n, member := l.node, l.progress[raftID].describe(nodeOf(raftID))
	if member.RaftID = raftID; raftID == n.loop.raftID {
		member.Directory = n.options.Directory
	} else if link := n.peers.linkTo(raftID); link != nil {
		member.Directory = link.greeting.Directory
	}
	return member
}

// noteProgress samples the members that are in reach.
func (l *Leadership) noteProgress() {
	lp := l.node.loop
	committed := lp.raft.BasicStatus().GetCommit()
	lp.raft.WithProgress(func(id uint64, _ raft.ProgressType, tracked tracker.Progress) {
		p := l.progress[id]
		if id == lp.raftID {
			p.advance(max(tracked.Match, committed), committed, time.Now().UnixMilli())
		} else if link := l.node.peers.linkTo(id); link != nil {
			p.advance(tracked.Match, committed, link.heardAtMs.Load())
		}
		l.progress[id] = p
	})
}

func (ps *peerSet) observers() (observers []Replica) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for id, links := range ps.inbound {
		l := links[len(links)-1]
		l.mu.Lock()
		if l.followed.heardAtMs != 0 {
			observer := l.followed.describe(id)
			observer.Directory = l.greeting.Directory
			observers = append(observers, observer)
		}
		l.mu.Unlock()
	}
	return observers
}

// Reach is the quorum as any node sees it from its own links.
type Reach struct {
	// LeaderID is the voter that claims to lead, or -1.
	LeaderID int32
	// Voters are in order. InReach holds this node, if it is one, and those to which it has a link.
	Voters, InReach []int32
}

// Reach asks nobody. A link outlives the node at its other end by an election timeout or two.
func (n *Node) Reach() Reach {
	ps := n.peers
	ps.mu.Lock()
	defer ps.mu.Unlock()
	reach := Reach{LeaderID: -1, Voters: slices.Sorted(maps.Keys(ps.self.addresses))}
	if ps.route.link != nil {
		reach.LeaderID = ps.route.link.nodeID
	} else if ps.route.term != 0 {
		reach.LeaderID = n.options.NodeID
	}
	for _, id := range reach.Voters {
		if id == n.options.NodeID || ps.voters[id].outbound != nil {
			reach.InReach = append(reach.InReach, id)
		}
	}
	return reach
}
