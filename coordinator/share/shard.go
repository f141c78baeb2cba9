package share

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/replica/metadata"
)

// noLeaderEpoch is the LeaderEpoch of a state that no leader has read since it was set.
const noLeaderEpoch int32 = -1

// shard is one partition of __share_group_state: Kafka's ShareCoordinatorShard. It is
// guarded by the runtime's turn. A snapshot is never modified.
type shard struct {
	snapshots map[key]*snapshot
}

// Apply implements coordinator.Machine.
func (s *shard) Apply(entry coordinator.Entry) error {
	if !bytes.HasPrefix(entry.Key, []byte{0, keySnapshot}) {
		return fmt.Errorf("a key that begins %.2x is unknown to this release of Klamm; run the release that wrote it",
			entry.Key)
	}
	var k key
	if err := codec.ReadKey(entry.Key, k.fields); err != nil {
		return err
	}
	if entry.Value == nil {
		delete(s.snapshots, k)
		return nil
	}
	read := &snapshot{State: State{DeliveryCompleteCount: -1}}
	if err := codec.ReadValue(entry.Value, 0, read.fields); err != nil {
		return err
	}
	s.snapshots[k] = read
	return nil
}

// Loaded implements coordinator.Machine.
func (s *shard) Loaded(op *coordinator.Op) { s.scheduleSweep(op) }

// ImageChanged implements coordinator.ImageWatcher.
func (s *shard) ImageChanged(op *coordinator.Op, change metadata.Change) {
	if slices.ContainsFunc(change.Topics, func(id protocol.UUID) bool { return change.New.TopicByID(id) == nil }) {
		s.scheduleSweep(op)
	}
}

// scheduleSweep deletes the state of deleted topics, by a timer so that a failed
// write is tried again.
func (s *shard) scheduleSweep(op *coordinator.Op) {
	if len(s.snapshots) == 0 || op.IsScheduled(s) {
		return
	}
	op.Schedule(s, coordinator.SweepDelay(len(s.snapshots)), func(op *coordinator.Op) error {
		var tombstones []coordinator.Record
		for k := range s.snapshots {
			if op.Image().TopicByID(k.Topic) == nil {
				tombstones = append(tombstones, coordinator.Record{Key: codec.Key(keySnapshot, k.fields)})
			}
		}
		return op.WriteMany(tombstones...)
	})
}

func (s *shard) store(op *coordinator.Op, k key, state State) error {
	next := snapshot{State: state, createdMs: op.NowMs, writtenMs: op.NowMs}
	if last := s.snapshots[k]; last != nil {
		next.snapshotEpoch = last.snapshotEpoch + 1
	}
	return op.Write(coordinator.Record{Key: codec.Key(keySnapshot, k.fields), Value: codec.Value(0, next.fields)})
}

// initialize sets the start offset. Repeating it at the same state epoch changes
// nothing, so a delayed copy cannot undo what has been consumed since.
func (s *shard) initialize(op *coordinator.Op, k key, arg *State) error {
	current := s.snapshots[k]
	switch {
	case arg.StateEpoch < 0:
		return protocol.Errorf(kerr.InvalidRequest, "the state epoch is negative")
	case current != nil && arg.StateEpoch < current.StateEpoch:
		return errStateEpoch(arg, current)
	case current != nil && arg.StateEpoch == current.StateEpoch:
		return nil
	}
	state := State{
		StateEpoch: arg.StateEpoch, LeaderEpoch: noLeaderEpoch, StartOffset: max(arg.StartOffset, NoStartOffset),
	}
	if state.StartOffset == NoStartOffset {
		state.DeliveryCompleteCount = -1
	}
	return s.store(op, k, state)
}

func errStateEpoch(arg *State, current *snapshot) error {
	return protocol.Errorf(kerr.FencedStateEpoch, "the state has epoch %d, not %d", current.StateEpoch, arg.StateEpoch)
}

// forLeader returns the state, unless a later leader has read it.
func (s *shard) forLeader(k key, leaderEpoch int32) (*snapshot, error) {
	current := s.snapshots[k]
	switch {
	case leaderEpoch < 0:
		return nil, protocol.Errorf(kerr.InvalidRequest, "the leader epoch is negative")
	case current == nil:
		return nil, protocol.Errorf(kerr.InvalidRequest, "share group %q has not been assigned the partition", k.group)
	case leaderEpoch < current.LeaderEpoch:
		return nil, protocol.Errorf(kerr.FencedLeaderEpoch,
			"the partition has had a leader of epoch %d", current.LeaderEpoch)
	}
	return current, nil
}

// read fences earlier leaders, so that none confirms what the reader has not seen.
func (s *shard) read(op *coordinator.Op, k key, arg *State) error {
	current, err := s.forLeader(k, arg.LeaderEpoch)
	if err != nil {
		return err
	}
	leaderEpoch := arg.LeaderEpoch
	if *arg = current.State; leaderEpoch == current.LeaderEpoch {
		return nil
	}
	arg.LeaderEpoch = leaderEpoch
	return s.store(op, k, *arg)
}

// write merges a leader's batches into the stored ones. The start offset never goes back.
func (s *shard) write(op *coordinator.Op, k key, arg *State) error {
	if arg.StateEpoch < 0 || !areWellFormed(arg.Batches) {
		return protocol.Errorf(kerr.InvalidRequest,
			"the state epoch is negative, or the batches are out of order or in no known state")
	}
	current, err := s.forLeader(k, arg.LeaderEpoch)
	switch {
	case err != nil:
		return err
	case arg.StateEpoch != current.StateEpoch:
		return errStateEpoch(arg, current)
	case arg.LeaderEpoch != current.LeaderEpoch:
		return protocol.Errorf(kerr.FencedStateEpoch, "the state has been set since this leader read it")
	}
	next := current.State
	next.StartOffset = max(next.StartOffset, arg.StartOffset)
	next.Batches = merge(next.Batches, arg.Batches, next.StartOffset)
	next.DeliveryCompleteCount = countTerminal(next.Batches)
	if next.StartOffset == current.StartOffset && slices.Equal(next.Batches, current.Batches) {
		return nil
	}
	return s.store(op, k, next)
}

func (s *shard) remove(op *coordinator.Op, k key, _ *State) error {
	if s.snapshots[k] == nil {
		return nil
	}
	return op.Write(coordinator.Record{Key: codec.Key(keySnapshot, k.fields)})
}

func (s *shard) summarize(_ *coordinator.Op, k key, result *State) error {
	*result = State{StartOffset: NoStartOffset, DeliveryCompleteCount: -1}
	if current := s.snapshots[k]; current != nil {
		*result = current.State
		result.LeaderEpoch, result.Batches = max(0, current.LeaderEpoch), nil
	}
	return nil
}
