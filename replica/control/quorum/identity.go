package quorum

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/klamm-io/klamm/protocol"
)

// identity is what a data directory is, whatever its log holds.
type identity struct {
	raftID  uint64
	cluster cluster
}

// newRaftID returns an id whose low 31 bits are the node id and whose others
// are random. A node that has lost its disk has forgotten its votes, so Raft
// must take it for a stranger.
func newRaftID(nodeID int32) uint64 {
	for {
		var random [8]byte
		rand.Read(random[:])
		id := binary.BigEndian.Uint64(random[:])&^math.MaxInt32 | uint64(nodeID)
		if isRaftID(id) {
			return id
		}
	}
}

func isRaftID(id uint64) bool { return id != raft.None && !raft.IsLocalMsgTarget(id) }

func nodeOf(raftID uint64) int32 { return int32(raftID & math.MaxInt32) }

// cluster names a cluster. Either field is zero while unknown.
type cluster struct {
	id string
	// founding tells apart clusters that were given the same id. A broker that
	// followed a second founding would find none of its topics, and delete them.
	founding protocol.UUID
}

// conflict returns an error unless the two can be the same cluster.
func (c cluster) conflict(other cluster, where string) error {
	switch {
	case c.id != "" && other.id != "" && c.id != other.id:
		return fmt.Errorf("%w: it is in cluster %q, but %s is in cluster %q; "+
			"check log.dirs, cluster.id and controller.quorum.voters", ErrOtherCluster, c.id, where, other.id)
	case !c.founding.IsZero() && !other.founding.IsZero() && c.founding != other.founding:
		return fmt.Errorf("%w: %s has the same cluster id, %q, but its metadata was begun separately; "+
			"restore the controllers' data, or empty this node's log.dirs to join them", ErrOtherCluster, where, c.id)
	}
	return nil
}

// voterSet is the voters as of one index of the log.
type voterSet struct {
	index   uint64
	raftIDs []uint64
}

func (v voterSet) has(raftID uint64) bool { return slices.Contains(v.raftIDs, raftID) }

func majorityOf(count int) int { return count/2 + 1 }
