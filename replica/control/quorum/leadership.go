package quorum

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.etcd.io/raft/v3"
	"go.uber.org/zap"
)

// ErrNotLeader says that this node does not lead, or is handing over. After
// Commit it leaves open whether the entry will be committed.
var ErrNotLeader = errors.New("this node is not the active controller")

// Leader is what runs on the leading node, for one term.
type Leader interface {
	// Run does the work that no request starts, until ctx ends with the term.
	Run(ctx context.Context)
	// Answer is called concurrently. After an error the asker tries again.
	Answer(ctx context.Context, from Peer, request []byte) ([]byte, error)
}

// Leadership is this node's hold on one term.
type Leadership struct {
	node   *Node
	term   uint64
	leader Leader
	ctx    context.Context
	end    context.CancelFunc

	// The rest belongs to the loop.
	proposal      chan error // of the one entry that is not yet applied
	confirmations map[string]chan error
	reads         []raft.ReadState // confirmed, but not yet applied up to their index
	lastConfirmID uint64
	progress      map[uint64]progress
}

// Node returns the node that leads.
func (l *Leadership) Node() *Node { return l.node }

// Commit appends an entry and returns once the Machine has applied it.
//
// It takes one entry at a time, and cannot be abandoned before the term ends.
// Raft keeps an entry behind the very entries that it was appended to, so an
// entry is only ever applied to the state that the Machine had at this call.
func (l *Leadership) Commit(data []byte) error {
	if len(data) > MaxPayloadBytes {
		return ErrTooLarge
	}
	return l.await(l.ctx, func(result chan error) {
		if l.proposal != nil || l.node.loop.raft.Propose(data) != nil {
			result <- ErrNotLeader
		} else {
			l.proposal = result
		}
	})
}

// Confirm returns nil once a majority has shown that this node still led when
// it was called, and the Machine has applied all that was committed then.
func (l *Leadership) Confirm(ctx context.Context) error {
	return l.await(ctx, func(result chan error) {
		l.lastConfirmID++
		id := appendUint64(nil, l.lastConfirmID)
		l.confirmations[string(id)] = result
		l.node.loop.raft.ReadIndex(id)
	})
}

// answerReads runs in the loop.
func (l *Leadership) answerReads(confirmed []raft.ReadState) {
	l.reads = append(l.reads, confirmed...)
	for ; len(l.reads) > 0 && l.reads[0].Index <= l.node.applied.Load(); l.reads = l.reads[1:] {
		id := string(l.reads[0].RequestCtx)
		if result := l.confirmations[id]; result != nil {
			delete(l.confirmations, id)
			result <- nil
		}
	}
}

// await runs begin in the loop, if this term still lasts, and waits for its result.
func (l *Leadership) await(ctx context.Context, begin func(result chan error)) error {
	result := make(chan error, 1)
	loop := l.node.loop
	err := loop.do(ctx, func() {
		if loop.leads(l.term) {
			begin(result)
		} else {
			result <- ErrNotLeader
		}
	})
	if err != nil {
		return ErrNotLeader
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	case <-l.ctx.Done():
	}
	return ErrNotLeader
}

func (lp *loop) leads(term uint64) bool {
	state := lp.raft.BasicStatus()
	return state.RaftState == raft.StateLeader && state.GetTerm() == term
}

// takeOver is called on applying the first entry of this node's own term, by
// which time every entry of earlier terms has been applied.
func (lp *loop) takeOver(term uint64) {
	n := lp.node
	l := &Leadership{node: n, term: term, confirmations: map[string]chan error{}, progress: map[uint64]progress{}}
	l.ctx, l.end = context.WithCancel(n.ctx)
	l.leader = n.options.Lead(l)
	n.leadership.Store(l)
	n.peers.announce(func(self *status) { self.leadingTerm = term })
	n.tasks.Go(func() { l.leader.Run(l.ctx) })
	if !n.IsSoleVoter() {
		n.options.Logger.Info("this node is now the active controller", zap.Uint64("term", term))
	}
}

func (lp *loop) resignIfDeposed() {
	n := lp.node
	if l := n.leadership.Load(); l != nil && !lp.leads(l.term) {
		n.leadership.Store(nil)
		l.end()
		n.peers.announce(func(self *status) { self.leadingTerm = 0 })
	}
}

// StepDown hands leadership to another voter, if this node leads and one is in
// reach. It returns when that voter has taken over or has had its chance.
func (n *Node) StepDown(ctx context.Context) error {
	l := n.leadership.Load()
	if l == nil {
		return nil
	}
	var successor uint64
	err := l.await(ctx, func(result chan error) {
		if successor = n.loop.bestSuccessor(); successor != raft.None {
			n.loop.raft.TransferLeader(successor)
		}
		result <- nil
	})
	if err != nil || successor == raft.None {
		return ctx.Err()
	}
	limited, cancel := context.WithTimeout(ctx, n.options.ElectionTimeout)
	defer cancel()
	for {
		changed := n.Changed()
		if n.peers.currentRoute().term > l.term || n.IsGone(nodeOf(successor)) || n.await(limited, changed) != nil {
			return ctx.Err()
		}
	}
}

func (lp *loop) bestSuccessor() (best uint64) {
	progress := lp.raft.Status().Progress
	for _, id := range slices.Sorted(maps.Keys(progress)) {
		isEligible := id != lp.raftID && !progress[id].IsLearner && lp.node.peers.linkTo(id) != nil
		if isEligible && (best == raft.None || progress[id].Match > progress[best].Match) {
			best = id
		}
	}
	return best
}
