package quorum

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"
)

// life returns the Raft id of a node's nth data directory.
func life(nodeID int32, n uint64) uint64 { return n<<31 | uint64(nodeID) }

func TestRaftIDsAreRandomAndNameTheirNode(t *testing.T) {
	for _, nodeID := range []int32{0, 1, math.MaxInt32} {
		require.Equal(t, nodeID, nodeOf(newRaftID(nodeID)))
		require.NotEqual(t, newRaftID(nodeID), newRaftID(nodeID))
	}
}

func TestWipedVoterLearnsThenReplacesItsOldID(t *testing.T) {
	var caughtUp []uint64
	r := membership{
		voters:     []uint64{life(1, 1), life(2, 1), life(3, 1)},
		wanted:     map[int32]string{1: "a", 2: "b", 3: "c"},
		present:    map[int32]uint64{2: life(2, 1), 3: life(3, 2)},
		mayStay:    func(uint64) bool { return false },
		isCaughtUp: func(id uint64) bool { return slices.Contains(caughtUp, id) },
	}
	expect := func(wantKind raftpb.ConfChangeType, wantID uint64) {
		t.Helper()
		next, ok := r.nextStep()
		kind, id := next.kind, next.raftID
		require.Equal(t, []any{wantKind, wantID, wantID != 0}, []any{kind, id, ok})
		isChanged := func(member uint64) bool { return member == id }
		r.voters, r.learners = slices.DeleteFunc(r.voters, isChanged), slices.DeleteFunc(r.learners, isChanged)
		if kind == raftpb.ConfChangeAddLearnerNode {
			r.learners = append(r.learners, id)
		} else if ok && kind == raftpb.ConfChangeAddNode {
			r.voters = append(r.voters, id)
		}
	}
	expect(raftpb.ConfChangeAddLearnerNode, life(3, 2))
	expect(0, 0)

	r.present[3] = life(3, 3) // wiped again before it caught up
	expect(raftpb.ConfChangeRemoveNode, life(3, 2))
	expect(raftpb.ConfChangeAddLearnerNode, life(3, 3))
	caughtUp = append(caughtUp, life(3, 3))
	expect(raftpb.ConfChangeRemoveNode, life(3, 1))
	expect(raftpb.ConfChangeAddNode, life(3, 3))
	expect(0, 0)
}

func TestLostVoters(t *testing.T) {
	voters := voterSet{index: 1, raftIDs: []uint64{life(1, 1), life(2, 1), life(3, 1)}}
	seen := map[int32]status{1: {raftID: life(1, 1)}, 2: {raftID: life(2, 2)}}
	require.Empty(t, lostVoters(voters, seen, 3), "node 3 may yet come back")
	seen[3] = status{raftID: life(3, 2)}
	require.Equal(t, []int32{2, 3}, lostVoters(voters, seen, 3))

	require.Empty(t, lostVoters(voterSet{}, seen, 3), "all are blank")
	seen[3] = status{raftID: life(3, 2), holdsData: true}
	require.Equal(t, []int32{1, 2, 3}, lostVoters(voterSet{}, seen, 3))
	require.Empty(t, lostVoters(voterSet{}, seen, 4), "the fourth may have the log")
}
