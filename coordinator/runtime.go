package coordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	defaultCommitTimeout = 5 * time.Second
	// maxLoadWait is how long a request waits for its shard to load before the
	// client is told to come back. Clients back off for longer than most loads take.
	maxLoadWait = time.Second
	// retryBackoff is the pause before a failed timer or wait is tried again.
	retryBackoff = 500 * time.Millisecond
	// maxReloadBackoff is the longest pause before a log that could not be replayed is read again.
	maxReloadBackoff = 30 * time.Second
	// maxConcurrentLoads bounds the read buffers in use after a failover.
	maxConcurrentLoads = 4
)

// Options configure a Runtime.
type Options[M Machine] struct {
	// Topic is the internal topic whose partitions are the shards.
	Topic string
	// NewMachine returns the state of an empty partition.
	NewMachine func(partition int32) M
	// CommitTimeout bounds a reply's wait for the high watermark. Zero means 5 s.
	CommitTimeout time.Duration
	Logger        *zap.Logger
	Clock         *clock.Wall
}

// Runtime holds the shards of one coordinator. It is safe for concurrent use.
type Runtime[M Machine] struct {
	options   Options[M]
	change    atomic.Pointer[metadata.Change] // the latest; its New is the current image
	loadSlots chan struct{}                   // a token for each replay under way
	tasks     sync.WaitGroup                  // every goroutine of the runtime and its shards

	// mu guards the fields below, and none of a shard's. It may be taken during a
	// shard's turn, so nobody waits for a turn while holding it.
	mu       sync.RWMutex
	shards   map[int32]*shard
	resigned map[int32]int32 // partition to the leader epoch at which it was last given up
	closed   bool
	// At most one goroutine carries image changes to the shards.
	spreading, spreadAgain bool
}

// New returns a runtime that leads nothing yet.
func New[M Machine](options Options[M]) *Runtime[M] {
	options.CommitTimeout = cmp.Or(options.CommitTimeout, defaultCommitTimeout)
	if options.Logger == nil {
		options.Logger = zap.NewNop()
	}
	r := &Runtime[M]{
		options:   options,
		loadSlots: make(chan struct{}, maxConcurrentLoads),
		shards:    map[int32]*shard{},
		resigned:  map[int32]int32{},
	}
	r.change.Store(&metadata.Change{New: metadata.Empty()})
	return r
}

// Image returns the latest metadata.
func (r *Runtime[M]) Image() *metadata.Image { return r.change.Load().New }

// Lead starts loading a partition, unless a later event was already seen.
func (r *Runtime[M]) Lead(partition, leaderEpoch int32, log Log) {
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.shards[partition]
	resignedEpoch, hasResigned := r.resigned[partition]
	if r.closed || current != nil && leaderEpoch <= current.leaderEpoch || hasResigned && leaderEpoch < resignedEpoch {
		return
	}
	r.replace(partition, leaderEpoch, log)
}

// replace installs a new shard. The caller holds r.mu.
func (r *Runtime[M]) replace(partition, leaderEpoch int32, log Log) {
	r.drop(partition)
	logger := r.options.Logger.WithLazy(zap.String("topic", r.options.Topic), zap.Int32("partition", partition))
	s := &shard{
		partition:     partition,
		leaderEpoch:   leaderEpoch,
		log:           log,
		change:        &r.change,
		tasks:         &r.tasks,
		commitTimeout: r.options.CommitTimeout,
		logger:        logger,
		clock:         r.options.Clock,
		turn:          wait.NewTurn(),
		loaded:        make(chan struct{}),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.reload = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.shards[partition] == s {
			r.replace(partition, leaderEpoch, log)
		}
	}
	r.shards[partition] = s
	r.tasks.Go(func() {
		s.load(r.loadSlots, func() Machine { return r.options.NewMachine(partition) })
	})
}

// Resign throws a partition's shard away, unless it is from a later epoch.
func (r *Runtime[M]) Resign(partition, leaderEpoch int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if leaderEpoch < 0 {
		delete(r.resigned, partition) // a new topic of this name starts at epoch 0
		r.drop(partition)
		return
	}
	if s := r.shards[partition]; s == nil || s.leaderEpoch <= leaderEpoch {
		r.resigned[partition] = max(r.resigned[partition], leaderEpoch)
		r.drop(partition)
	}
}

// drop ends a partition's shard, if it has one. The caller holds r.mu.
func (r *Runtime[M]) drop(partition int32) {
	if s := r.shards[partition]; s != nil {
		delete(r.shards, partition)
		s.cancel()
		r.tasks.Go(s.retire)
	}
}

// ImageChanged makes change.New the image of every later operation.
func (r *Runtime[M]) ImageChanged(change metadata.Change) {
	r.change.Store(&change)
	var machine M
	if _, watches := any(machine).(ImageWatcher); !watches {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spreadAgain = true
	if !r.spreading && len(r.shards) > 0 {
		r.spreading = true
		r.tasks.Go(r.spreadImage)
	}
}

// spreadImage runs an empty operation on each shard, so that shards without
// traffic also react to the latest image.
func (r *Runtime[M]) spreadImage() {
	for {
		r.mu.Lock()
		r.spreading, r.spreadAgain = r.spreadAgain, false
		again, shards := r.spreading, slices.Collect(maps.Values(r.shards))
		r.mu.Unlock()
		if !again {
			return
		}
		for _, s := range shards {
			// An error means that the shard is gone.
			_, _ = s.run(s.ctx, func(*Op) error { return nil })
		}
	}
}

// Close fails all waiters, and returns when nothing of the runtime is running.
func (r *Runtime[M]) Close() {
	r.mu.Lock()
	r.closed = true
	for partition := range r.shards {
		r.drop(partition)
	}
	r.mu.Unlock()
	r.tasks.Wait()
}

// Partitions returns, in order, the partitions that are loaded or loading.
func (r *Runtime[M]) Partitions() []int32 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.shards))
}

// PartitionOf returns the partition that holds key. While the topic does not
// exist it returns -1, for which operations fail with NOT_COORDINATOR.
func (r *Runtime[M]) PartitionOf(key string) int32 {
	topic := r.Image().Topic(r.options.Topic)
	if topic == nil || len(topic.Partitions) == 0 {
		return -1
	}
	return PartitionFor(key, len(topic.Partitions))
}

// Do runs fn, which must not block, as the only operation on a partition's
// shard. It returns fn's error once all that fn wrote or could have seen is
// committed. Otherwise the error is NOT_COORDINATOR, COORDINATOR_NOT_AVAILABLE
// or COORDINATOR_LOAD_IN_PROGRESS, and what fn found must not reach the client.
//
// Whatever fn hands to its caller must be a copy, or never change again.
func (r *Runtime[M]) Do(ctx context.Context, partition int32, fn func(M, *Op) error) error {
	s, err := r.loadedShard(ctx, partition)
	if err != nil {
		return err
	}
	return s.do(ctx, func(op *Op) error { return fn(s.machine.(M), op) })
}

func (r *Runtime[M]) loadedShard(ctx context.Context, partition int32) (*shard, error) {
	r.mu.RLock()
	s := r.shards[partition]
	r.mu.RUnlock()
	if s == nil {
		return nil, protocol.Errorf(kerr.NotCoordinator,
			"this broker does not lead partition %d of %s", partition, r.options.Topic)
	}
	return s, s.awaitLoad(ctx)
}
