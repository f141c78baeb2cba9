package quorum

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/protocol"
)

const (
	electionTicks       = 10
	maxMessageBytes     = 1 << 20
	maxInflightMessages = 64
	maxDiskBacklog      = 1024
	// A leader whose disk hangs for this many election timeouts falls silent.
	stalledDiskTimeouts = 5
)

// loop is the goroutine that owns a voter's Raft state. It never waits for the
// disk or the network, so a slow fsync does not look like a dead leader.
type loop struct {
	node     *Node
	raftID   uint64
	raft     *raft.RawNode // nil while this node founds the cluster
	inbox    chan delivery
	commands chan func()

	backlog      []diskJob
	writing      []diskJob
	writingSince time.Time
	written      chan error

	cluster            cluster
	members            *raftpb.ConfState
	voters             voterSet
	bytesSinceSnapshot int
	lastSnapshotBytes  int

	ticker   *time.Ticker // nil for a sole voter
	election election
	stuck    stuckDisk
	// leaderProcess is the incarnation of the node that this one follows.
	leaderProcess protocol.UUID
	// changeTerm is the term in which a proposed change of members is pending.
	changeTerm uint64
}

// delivery is a Raft message, and the process that sent it.
type delivery struct {
	message *raftpb.Message
	sender  protocol.UUID
}

// diskJob is a change to the store, and what the loop does once that is durable.
type diskJob struct{ write, then func() error }

func newLoop(n *Node) (lp *loop, err error) {
	defer recoverRaftPanic(n, &err)
	lp = &loop{
		node:     n,
		raftID:   n.store.identity.raftID,
		inbox:    make(chan delivery),
		commands: make(chan func()),
		written:  make(chan error, 1),
	}
	return lp, lp.load()
}

// load starts Raft from what the store holds.
func (lp *loop) load() (err error) {
	n := lp.node
	if snapshot, _ := n.store.memory.Snapshot(); !raft.IsEmptySnap(snapshot) {
		if err := lp.restore(snapshot); err != nil {
			return n.store.describe(err)
		}
	}
	lp.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        lp.raftID,
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		Storage:                   n.store.memory,
		AsyncStorageWrites:        true,
		MaxSizePerMsg:             maxMessageBytes,
		MaxInflightMsgs:           maxInflightMessages,
		CheckQuorum:               true,
		PreVote:                   true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    raftLogger{n.options.Logger.Sugar()},
	})
	return err
}

// Raft panics when a peer's word contradicts the local log, as it does after a
// directory is put back from an old copy. That must not take down the program
// that embeds the node.
func recoverRaftPanic(n *Node, err *error) {
	if cause := recover(); cause != nil {
		n.options.Logger.Debug("consensus stopped", zap.Stack("stack"))
		*err = n.store.describe(fmt.Errorf("consensus cannot go on: %v; if this file is an old copy, "+
			"move it away and the node will fetch the current one", cause))
	}
}

// do has the loop run a command. It does not wait for it to finish.
func (lp *loop) do(ctx context.Context, command func()) error {
	select {
	case lp.commands <- command:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-lp.node.ctx.Done():
		return lp.node.Err()
	}
}

func (lp *loop) run() (err error) {
	n := lp.node
	defer recoverRaftPanic(n, &err)
	defer lp.stopTimers()
	var changed <-chan struct{}
	for n.ctx.Err() == nil && err == nil {
		if changed == nil {
			changed = n.peers.changed.next()
			if err := lp.reviewPeers(); err != nil {
				return err
			}
		}
		if err := lp.processReady(); err != nil {
			return err
		}
		inbox, commands, ticks, campaigns := lp.inbox, lp.commands, lp.ticks(), lp.election.due()
		if lp.raft == nil {
			inbox, commands, ticks, campaigns = nil, nil, nil, nil
		} else if lp.isBacklogFull() {
			campaigns = nil
		}
		select {
		case d := <-inbox:
			lp.receive(d)
		case command := <-commands:
			command()
		case <-ticks:
			lp.tick()
		case <-campaigns:
			lp.campaign()
		case <-changed:
			changed = nil
		case err = <-lp.written:
			err = lp.finishWrite(err)
		case <-n.ctx.Done():
		}
	}
	return err
}

func (lp *loop) isBacklogFull() bool { return len(lp.backlog) >= maxDiskBacklog }

func (lp *loop) receive(d delivery) {
	if lp.isBacklogFull() && d.message.GetType() != raftpb.MsgHeartbeat {
		return // Raft sends it again. Leaving it on the link would hold up the answers behind it.
	}
	_ = lp.raft.Step(d.message) // fails only for replies from former members
	switch d.message.GetType() {
	case raftpb.MsgApp, raftpb.MsgHeartbeat, raftpb.MsgSnap:
		if lp.raft.BasicStatus().Lead == d.message.GetFrom() {
			lp.leaderProcess = d.sender
		}
	}
}

func (lp *loop) ticks() <-chan time.Time {
	if lp.ticker == nil {
		if len(allMembers(lp.members)) <= 1 && lp.node.IsSoleVoter() {
			return nil
		}
		lp.ticker = time.NewTicker(lp.node.options.ElectionTimeout / electionTicks)
	}
	return lp.ticker.C
}

func (lp *loop) stopTimers() {
	lp.election.cancel()
	if lp.ticker != nil {
		lp.ticker.Stop()
	}
}

func (lp *loop) tick() {
	l := lp.node.leadership.Load()
	if l != nil {
		l.noteProgress()
	}
	lp.reviewDisk()
	isStalled := lp.isBacklogFull() ||
		lp.writing != nil && time.Since(lp.writingSince) > stalledDiskTimeouts*lp.node.options.ElectionTimeout
	// A vote counts only once it is synced. If that time ran against the election
	// timeout, voters with slow disks would give up every election before its votes were in.
	isStoringVote := lp.writing != nil && lp.raft.BasicStatus().Lead == raft.None
	if !isStalled && !isStoringVote && !lp.node.IsWindingDown() {
		lp.raft.Tick()
	}
}

// processReady does all the work that Raft has for this goroutine.
func (lp *loop) processReady() error {
	for lp.raft != nil {
		lp.resignIfDeposed()
		lp.reconcileMembers()
		if !lp.raft.HasReady() {
			break
		}
		if err := lp.handleReady(lp.raft.Ready()); err != nil {
			return err
		}
	}
	if lp.writing == nil && len(lp.backlog) > 0 {
		jobs := lp.backlog
		lp.writing, lp.backlog, lp.writingSince = jobs, nil, time.Now()
		lp.node.tasks.Go(func() { lp.written <- lp.write(jobs) })
	}
	return nil
}

func (lp *loop) handleReady(ready raft.Ready) error {
	for _, m := range ready.Messages {
		switch m.GetTo() {
		case raft.LocalAppendThread:
			lp.backlog = append(lp.backlog, diskJob{
				write: func() error { return lp.node.store.save(m) },
				then:  func() error { return lp.saved(m) },
			})
		case raft.LocalApplyThread:
			if err := lp.apply(m.GetEntries()); err != nil {
				return err
			}
			lp.sendAll(m.GetResponses())
		default:
			lp.send(m)
		}
	}
	if l := lp.node.leadership.Load(); l != nil {
		l.answerReads(ready.ReadStates)
	}
	return nil
}

// write runs beside the loop. All its jobs share one sync.
func (lp *loop) write(jobs []diskJob) (err error) {
	defer recoverRaftPanic(lp.node, &err)
	for _, job := range jobs {
		if err := job.write(); err != nil {
			return err
		}
	}
	return lp.node.store.flush()
}

func (lp *loop) finishWrite(err error) error {
	jobs := lp.writing
	lp.writing = nil
	for i := 0; err == nil && i < len(jobs); i++ {
		err = jobs[i].then()
	}
	return err
}

// saved releases the votes and acknowledgements that waited for a write.
func (lp *loop) saved(m *raftpb.Message) error {
	if lp.raft == nil {
		return nil
	}
	if !raft.IsEmptySnap(m.GetSnapshot()) {
		if err := lp.restore(m.GetSnapshot()); err != nil {
			return err
		}
	}
	lp.sendAll(m.GetResponses())
	return nil
}

func (lp *loop) sendAll(messages []*raftpb.Message) {
	for _, m := range messages {
		lp.send(m)
	}
}

func (lp *loop) send(m *raftpb.Message) {
	to := m.GetTo()
	if to == lp.raftID {
		_ = lp.raft.Step(m) // fails only if this node is no member
		return
	}
	if m.GetType() == raftpb.MsgSnap && !slices.Contains(allMembers(m.GetSnapshot().GetMetadata().GetConfState()), to) {
		// It would be turned down and sent again without end. One that lists the member is being written.
		lp.raft.ReportSnapshot(to, raft.SnapshotFailure)
		return
	}
	link := lp.node.peers.linkTo(to)
	outcome := raft.SnapshotFinish
	if link == nil {
		outcome = raft.SnapshotFailure
		lp.raft.ReportUnreachable(to)
	} else if payload, err := proto.Marshal(m); err == nil && len(payload) <= maxFrameBytes {
		link.send(frame{kind: frameRaft, payload: payload})
	} else {
		outcome = raft.SnapshotFailure
		lp.node.peers.warnRarely("a Raft message is too large to send", zap.Int("bytes", len(payload)), zap.Error(err))
	}
	if m.GetType() == raftpb.MsgSnap {
		lp.raft.ReportSnapshot(to, outcome)
	}
}
