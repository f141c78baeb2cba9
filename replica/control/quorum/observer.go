package quorum

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/protocol/wait"
)

// An observer is no Raft member and keeps no log. It asks the leader for what
// is committed after the last index it has seen, starting from a snapshot.
//
//	request = after:u64
//	answer  = through:u64 snapshot:bytes entries

const (
	maxFollowWait  = 2 * time.Second
	maxFollowBytes = 1 << 20
)

// committed is the answer.
type committed struct {
	through  uint64
	snapshot []byte
	entries  []*raftpb.Entry
}

func (a *committed) fields(c *codec.Codec) {
	codec.Int64(c, &a.through)
	codec.SharedBytes(c, &a.snapshot)
	codec.List(c, &a.entries, entryFields)
}

func (a committed) encode() []byte { return encode(a.fields) }

func decodeCommitted(data []byte) (committed, error) {
	var c committed
	if decode(data, c.fields) != nil {
		return committed{}, fmt.Errorf("%w in the controller's log entries", errMalformed)
	}
	return c, nil
}

func (n *Node) observe() error {
	var after uint64
	for {
		answer, err := n.askLeader(n.ctx, frameFollow, appendUint64(nil, after))
		if err != nil {
			return err
		}
		c, err := decodeCommitted(answer)
		if err != nil {
			return err
		}
		if len(c.snapshot) > 0 {
			if err := n.observeSnapshot(c.snapshot); err != nil {
				return err
			}
		}
		for _, e := range c.entries {
			if hasData(e) {
				if err := n.options.Machine.Apply(e.GetIndex(), e.GetData()); err != nil {
					return err
				}
			}
		}
		after = c.through
	}
}

func (n *Node) observeSnapshot(encoded []byte) error {
	data, err := decodeSnapshotData(encoded)
	if err != nil {
		return err
	}
	if err := n.store.join(data.cluster); err != nil {
		return err
	}
	if err := n.store.flush(); err != nil {
		return err
	}
	n.peers.announce(func(self *status) { self.cluster = data.cluster })
	return n.options.Machine.Restore(data.machine)
}

func (n *Node) serveFollow(ctx context.Context, from *link, request []byte) ([]byte, error) {
	if from == nil {
		return nil, ErrNotLeader // a voter with a stuck disk, which has been elected since it asked
	}
	var after uint64
	_ = decode(request, func(c *codec.Codec) { codec.Int64(c, &after) }) // zero asks for everything
	progressed := n.progressed.next()
	applied := n.applied.Load()
	if !from.isController {
		from.mu.Lock()
		from.followed.advance(after, applied, time.Now().UnixMilli())
		from.mu.Unlock()
	}
	if after >= applied {
		if wait.For(ctx, progressed, maxFollowWait); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if applied = n.applied.Load(); after >= applied {
			return committed{through: after}.encode(), nil
		}
	}
	entries, err := n.store.memory.Entries(after+1, applied+1, maxFollowBytes)
	if errors.Is(err, raft.ErrCompacted) {
		snapshot, err := n.store.memory.Snapshot()
		return committed{through: snapshot.GetMetadata().GetIndex(), snapshot: snapshot.GetData()}.encode(), err
	}
	return committed{through: after + uint64(len(entries)), entries: entries}.encode(), err
}
