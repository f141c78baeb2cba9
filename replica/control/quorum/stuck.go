package quorum

import (
	"context"
	"time"
)

// stuckDisk is how a voter gets by while its disk is full or hung. Raft applies only
// what is stored here, so such a voter would decide nothing as the leader, and learn
// nothing as a follower. So a leader hands over, and a follower feeds its Machine as
// an observer does. It acknowledges and votes only once its disk allows, as ever.
type stuckDisk struct {
	// outrunSince is when the other voters committed an entry that this leader has yet to store.
	outrunSince time.Time
	// stopObserving is set while a goroutine asks the leader for what is committed.
	stopObserving context.CancelFunc
	// observed is the last entry that reached the Machine that way. Raft's own copies up to it are skipped.
	observed uint64
}

// reviewDisk runs at every tick.
func (lp *loop) reviewDisk() {
	s, state := &lp.stuck, lp.raft.BasicStatus()
	patience, leads := lp.node.options.ElectionTimeout/2, lp.leads(state.GetTerm())

	switch isOutrun := leads && lp.writing != nil && state.GetCommit() > lp.node.applied.Load(); {
	case !isOutrun:
		s.outrunSince = time.Time{}
	case s.outrunSince.Before(lp.writingSince):
		s.outrunSince = time.Now()
	case time.Since(s.outrunSince) > max(patience, s.outrunSince.Sub(lp.writingSince)):
		// It has had twice as long as the others, so their disks are not just as slow.
		if successor := lp.bestSuccessor(); successor != 0 {
			lp.raft.TransferLeader(successor)
		}
	}

	isStuck := !leads && lp.writing != nil && time.Since(lp.writingSince) > patience && lp.node.applied.Load() > 0
	if isStuck && s.stopObserving == nil {
		ctx, stop := context.WithCancel(lp.node.ctx)
		after := lp.machineIndex()
		s.stopObserving = stop
		lp.node.tasks.Go(func() { lp.observe(ctx, after) })
	} else if !isStuck && s.stopObserving != nil {
		s.stopObserving()
		s.stopObserving = nil
	}
}

// machineIndex returns the last entry that the Machine has taken in.
func (lp *loop) machineIndex() uint64 { return max(lp.node.applied.Load(), lp.stuck.observed) }

// observe runs beside the loop until ctx ends.
func (lp *loop) observe(ctx context.Context, after uint64) {
	n := lp.node
	for {
		answer, err := n.askLeader(ctx, frameFollow, appendUint64(nil, after))
		if err != nil {
			return
		}
		c, err := decodeCommitted(answer)
		if err != nil {
			n.stop(err)
			return
		}
		if lp.do(ctx, func() {
			if err := lp.takeObserved(c); err != nil {
				n.stop(err)
			}
		}) != nil {
			return
		}
		after = c.through
	}
}

func (lp *loop) takeObserved(c committed) error {
	machine, known := lp.node.options.Machine, lp.machineIndex()
	if c.through <= known {
		return nil
	}
	if len(c.snapshot) > 0 {
		data, err := decodeSnapshotData(c.snapshot)
		if err != nil {
			return err
		}
		if err := machine.Restore(data.machine); err != nil {
			return err
		}
	}
	for _, e := range c.entries {
		if e.GetIndex() > known && hasData(e) {
			if err := machine.Apply(e.GetIndex(), e.GetData()); err != nil {
				return err
			}
		}
	}
	lp.stuck.observed = c.through
	return nil
}
