// Package quorum keeps one replicated log for a cluster, on etcd Raft. Voters
// store the log and elect a leader; observers follow what is committed. Any
// node can put a request to the leader. Entries and requests are opaque here.
//
// It does the job of Kafka's KafkaRaftClient, with a protocol of its own. Raft's term is
// Kafka's epoch, an index is an offset plus one, and the commit index is the high watermark.
//
// Start with loop.go, the goroutine that drives Raft, and leadership.go. The log on disk
// is in store.go and logformat.go, the connections in peers.go and wire.go, and the
// founding of a cluster and changes of its voters in roster.go and members.go.
//
// It is not offered to other programs.
package quorum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	defaultElectionTimeout = 2 * time.Second
	defaultSnapshotBytes   = 256 << 10
)

// The reasons for which a Node stops by itself, besides a failing disk.
var (
	ErrOtherCluster = errors.New("this node belongs to another cluster")
	ErrIDInUse      = errors.New("this node.id is in use")
	ErrMajorityLost = errors.New("a majority of the controllers have lost the cluster's metadata")
)

// ErrClosed is the cause of a Node's end after Close.
var ErrClosed = errors.New("the node is stopping")

// Machine is the state that the log builds. Its methods are called one at a
// time and must be quick. An error stops the node.
type Machine interface {
	// Genesis returns the snapshot with which a new cluster begins. level is the
	// lowest Peer.Level of its founders.
	Genesis(clusterID string, level int16) []byte
	// Restore replaces the state with a snapshot.
	Restore(snapshot []byte) error
	// Apply takes in a committed entry. Indexes rise, with gaps.
	Apply(index uint64, data []byte) error
	// Snapshot captures the state, for another goroutine to encode.
	Snapshot() (encode func() []byte)
	// Roster returns the controllers that the state names, and the last index that it has taken in.
	Roster() (roster Roster, index uint64)
}

// Options configures a Node.
type Options struct {
	NodeID       int32
	IsController bool
	// Voters holds the address of every voter, as the settings have them. They found the
	// cluster. It is empty on a controller that is only to join one.
	Voters map[int32]string
	// IsDynamic says that any Roster overrules Voters, and not only one that is managed.
	IsDynamic bool
	// Bootstrap holds addresses of controllers that may know the voters.
	Bootstrap []string
	// ClusterID is the cluster that this node must join or found, if known.
	ClusterID string
	// HoldsData says that the node has data which only an existing cluster's
	// log can account for, so it must not help to found a new one.
	HoldsData bool
	// Level tells the other nodes how much this one's Machine can read.
	Level int16
	// These are only passed on, in Peer.
	IsBroker, WantsVote bool
	Address             string
	Directory           protocol.UUID

	FS  vfs.FS
	Dir string
	// Witness tells whether the log in Dir has gone back. Nil means that nothing does.
	Witness *Witness
	// Listener is nil for observers, and for a sole voter that has none.
	// The Node closes it.
	Listener net.Listener
	Dial     network.DialFunc

	// ElectionTimeout is the least silence after which a leader is replaced.
	ElectionTimeout time.Duration
	// SnapshotBytes is the least growth of the log between snapshots.
	SnapshotBytes int
	Logger        *zap.Logger

	Machine Machine
	// Lead is called when this node takes over, once Machine holds everything
	// that earlier leaders committed. It must be quick.
	Lead func(*Leadership) Leader
}

func (o *Options) check() error {
	_, isListed := o.Voters[o.NodeID]
	switch {
	case o.NodeID < 0:
		return fmt.Errorf("node.id is %d; it cannot be negative", o.NodeID)
	case len(o.Voters) == 0 && len(o.Bootstrap) == 0:
		return errors.New("controller.quorum.voters is empty")
	case o.IsController && !isListed && !o.IsDynamic:
		return fmt.Errorf("node %d has the controller role but is not in controller.quorum.voters", o.NodeID)
	case !o.IsController && isListed:
		return fmt.Errorf("node %d is in controller.quorum.voters but lacks the controller role", o.NodeID)
	case o.IsController && o.namesOthers() && o.Listener == nil:
		return errors.New("a controller needs a controller listener when there are other voters")
	}
	return nil
}

// namesOthers reports whether a controller's settings tell of any other.
func (o *Options) namesOthers() bool { return len(o.Voters) > 1 || len(o.Bootstrap) > 0 }

// Node is one process's part in the quorum.
type Node struct {
	options Options
	ctx     context.Context
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup

	store *store
	peers *peerSet
	loop  *loop // nil on an observer

	leadership    atomic.Pointer[Leadership]
	applied       atomic.Uint64
	progressed    broadcast // applied has risen
	isWindingDown atomic.Bool
}

// Start opens the log and begins to look for the other nodes.
func Start(options Options) (*Node, error) {
	options.ElectionTimeout = cmp.Or(options.ElectionTimeout, defaultElectionTimeout)
	options.SnapshotBytes = cmp.Or(options.SnapshotBytes, defaultSnapshotBytes)
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	n := &Node{options: options}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	if options.Listener != nil {
		n.tasks.Go(func() {
			<-n.ctx.Done()
			options.Listener.Close()
		})
	}
	if err := n.open(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	if n.loop != nil {
		n.tasks.Go(func() { n.stop(n.loop.run()) })
	} else {
		n.tasks.Go(func() { n.stop(n.observe()) })
	}
	n.peers.start()
	return n, nil
}

func (n *Node) open() (err error) {
	if err := n.options.check(); err != nil {
		return err
	}
	if n.options.Witness == nil {
		n.options.Witness = newWitness(nil)
	}
	n.options.HoldsData = n.options.HoldsData || n.options.Witness.newest().lastIndex > 0
	if n.store, err = openStore(n.ctx, &n.options); err != nil {
		return err
	}
	n.options.Witness.placeLog(n.options.Dir)
	n.peers = newPeerSet(n, n.store.identity)
	n.options.Machine = watchedMachine{n.options.Machine, n.peers}
	if n.options.IsController {
		n.peers.reached, n.store.onReached = n.store.file.reached, n.peers.announceMark
		n.loop, err = newLoop(n)
	}
	return err
}

// Done is closed when the node has failed or Close was called.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err says why Done is closed, and is nil before.
func (n *Node) Err() error { return context.Cause(n.ctx) }

// WindDown says that every node is about to close. From then on this one starts
// no election, whoever goes first.
func (n *Node) WindDown() { n.isWindingDown.Store(true) }

// IsWindingDown reports whether WindDown was called.
func (n *Node) IsWindingDown() bool { return n.isWindingDown.Load() }

// Close stops the node and waits for its goroutines.
func (n *Node) Close() error {
	n.stop(ErrClosed)
	n.tasks.Wait()
	if n.store == nil {
		return nil
	}
	return n.store.close()
}

// AwaitVote waits until this node counts toward the majority, unless it is not meant to.
func (n *Node) AwaitVote(ctx context.Context) error {
	for {
		changed := n.peers.changed.next()
		if self := n.peers.ownStatus(); self.voters.has(self.raftID) || !has(self.addresses, self.nodeID()) {
			return nil
		}
		if err := n.await(ctx, changed); err != nil {
			return err
		}
	}
}

// await blocks until event, or until ctx or the node ends.
func (n *Node) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return n.Err()
	}
}

// broadcast wakes any number of waiters. Take next before looking at the state
// that it guards, or a change can slip in between.
type broadcast struct {
	mu      sync.Mutex
	waiters chan struct{}
}

func (s *broadcast) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters == nil {
		s.waiters = make(chan struct{})
	}
	return s.waiters
}

func (s *broadcast) notifyAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}
