package quorum

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// campaignStep separates the campaigns of successive voters, so that they
// rarely split the vote.
const campaignStep = 25 * time.Millisecond

// election campaigns on evidence, ahead of Raft's own timeout: when a majority
// comes into reach with no leader, or the leader's process is seen to be gone.
// A campaign begins with a pre-vote, which voters who still hear from a leader
// ignore, so false evidence unseats nobody.
type election struct {
	timer     *time.Timer
	attempts  int
	term      uint64   // as of the last attempt
	reachable []uint64 // the voters that the timer was set for
}

func (e *election) due() <-chan time.Time {
	if e.timer == nil {
		return nil
	}
	return e.timer.C
}

func (e *election) cancel() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

func (e *election) schedule(delay time.Duration) {
	e.cancel()
	e.timer = time.NewTimer(delay)
}

// reviewPeers reacts to a change in the links.
func (lp *loop) reviewPeers() error {
	if lp.raft == nil {
		return nil
	}
	if err := lp.checkMajority(); err != nil || lp.foundIfDue() {
		return err
	}
	if lp.hasLeaderDied() {
		_ = lp.raft.ForgetLeader() // a follower cannot fail to
		lp.scheduleCampaign()
	} else if !slices.Equal(lp.reachableVoters(), lp.election.reachable) {
		lp.scheduleCampaign()
	}
	lp.sendHeartbeats()
	return nil
}

// hasLeaderDied is asked at every change of links, not once: a dead leader's
// last messages can arrive after its successor's first.
func (lp *loop) hasLeaderDied() bool {
	leader, n := lp.raft.BasicStatus().Lead, lp.node
	return leader != raft.None && (n.IsGone(nodeOf(leader)) || n.peers.isReplaced(nodeOf(leader), lp.leaderProcess))
}

func (lp *loop) reachableVoters() []uint64 {
	return slices.DeleteFunc(slices.Clone(lp.voters.raftIDs), func(id uint64) bool {
		return id != lp.raftID && lp.node.peers.linkTo(id) == nil
	})
}

// campaignDelay is how long this node gives the voters in reach that have lower node
// ids. It is negative when a campaign is needless or hopeless.
func (lp *loop) campaignDelay() time.Duration {
	reachable := lp.reachableVoters()
	if lp.raft.BasicStatus().Lead != raft.None || !lp.voters.has(lp.raftID) || lp.node.IsWindingDown() ||
		len(reachable) < majorityOf(len(lp.voters.raftIDs)) {
		return -1
	}
	var stagger time.Duration
	for _, id := range reachable {
		if nodeOf(id) < nodeOf(lp.raftID) {
			stagger += campaignStep
		}
	}
	return stagger
}

func (lp *loop) scheduleCampaign() {
	e := &lp.election
	e.reachable, e.attempts, e.term = lp.reachableVoters(), 0, lp.raft.BasicStatus().GetTerm()
	if stagger := lp.campaignDelay(); stagger >= 0 {
		e.schedule(stagger)
	}
}

func (lp *loop) campaign() {
	e := &lp.election
	e.cancel()
	stagger, state := lp.campaignDelay(), lp.raft.BasicStatus()
	if stagger < 0 {
		return
	}
	// A new term or an unfinished write means that votes are on their way.
	isVoting := state.GetTerm() != e.term || lp.writing != nil && len(e.reachable) > 1
	if !isVoting && (state.RaftState != raft.StateCandidate || e.attempts > 1) {
		_ = lp.raft.Campaign() // a campaign that cannot begin is ignored
	}
	e.term = state.GetTerm()
	if delay := (2*campaignStep + stagger) << e.attempts; delay < lp.node.options.ElectionTimeout {
		e.attempts++
		e.schedule(delay)
	}
}

// sendHeartbeats sends the leader's heartbeat ahead of the next tick, so that a member
// which has just connected, or is due a snapshot, hears from it at once.
func (lp *loop) sendHeartbeats() {
	state := lp.raft.BasicStatus()
	if state.RaftState != raft.StateLeader {
		return
	}
	for _, id := range allMembers(lp.members) {
		if id != lp.raftID {
			lp.send(&raftpb.Message{
				Type: raftpb.MsgHeartbeat.Enum(), From: &lp.raftID, To: &id, Term: new(state.GetTerm()),
			})
		}
	}
}
