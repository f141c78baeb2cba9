package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
)

// How a copy of a live cluster ends without splitting a transaction.
//
// A commit reaches its partitions one by one, and so does a reader of their ends. A client cannot
// stop either, but it can tell afterwards whether the two overlapped. A round reads:
//
//  1. every partition's end,
//  2. which producers are committing, then the groups' offsets, then those producers again,
//  3. every partition's end again,
//  4. the batches between the two ends, for their commit markers.
//
// A producer is busy if step 2 or 4 shows it. Any other has no commit under way: one with a marker
// before the second ends had begun before step 2, so it was over by then, and all its markers are before
// those ends too. If no producer is busy, the second ends and the offsets are therefore the cluster at one
// moment, as far as transactions go. Those still open there are aborted by the target.
//
// Where commits never pause, no round is quiet for all. Each producer is then cut at the first round that
// is quiet for it, and its later commits are copied as aborts. Every transaction is still whole or absent.
// The offsets are from before the first round, so an application may repeat work, but skips none.
//
// The cut comes last, after the bulk is copied. Cut first, a compacted topic would lose the
// keys whose newer values arrive during the copy.

// cut is where a copy ends.
type cut struct {
	ends   offsets
	groups []group
	// Commit markers from these offsets on become aborts: a producer's own, or else the others'.
	// Both are nil if one round was quiet for all.
	byProducer map[int64]offsets
	others     offsets
}

// round is what one look at the cluster has found.
type round struct {
	ends   offsets
	groups []group
	busy   map[int64]bool
}

const (
	roundPause = 3 * time.Millisecond
	// quietPatience is how long a round that is quiet for all is waited for.
	quietPatience = 5 * time.Second
)

var errNeverQuiet = errors.New("the source never stops committing transactions")

// cutter finds the cut for a copier that has caught up.
type cutter struct {
	*copier
	groups            []group
	listsTransactions bool
}

func (c *copier) newCutter(ctx context.Context) (k *cutter, err error) {
	k = &cutter{copier: c}
	if k.listsTransactions, err = c.source.serves(ctx, kmsg.ListTransactions); err != nil {
		return nil, err
	}
	if !k.listsTransactions {
		c.notes.add("The source cannot list its transactions, so one that was being committed at the end may be split.")
	}
	k.groups, err = c.listGroups(ctx)
	return k, err
}

// quietCut returns errNeverQuiet if no round is quiet for all within the time.
func (k *cutter) quietCut(ctx context.Context, patience time.Duration) (cut, error) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		r, err := k.round(ctx, true)
		if err != nil {
			return cut{}, err
		}
		if len(r.busy) == 0 {
			// A transaction may also have written to a partition that has only just appeared.
			if grew, err := k.discover(ctx); !grew || err != nil {
				return cut{ends: r.ends, groups: r.groups}, err
			}
		}
		if err := wait.Sleep(ctx, roundPause); err != nil {
			return cut{}, err
		}
	}
	return cut{}, errNeverQuiet
}

// cutByProducer cuts each producer where it has paused.
func (k *cutter) cutByProducer(ctx context.Context) (cut, error) {
	groups, err := k.readOffsets(ctx, k.groups)
	if err != nil {
		return cut{}, err
	}
	r, err := k.round(ctx, false)
	result := cut{groups: groups, others: r.ends, byProducer: map[int64]offsets{}}
	waiting := slices.Collect(maps.Keys(r.busy))
	for deadline := time.Now().Add(k.source.patience()); err == nil && len(waiting) > 0; {
		if time.Now().After(deadline) {
			return cut{}, fmt.Errorf("%w: producer %d did not pause in %v", errNeverQuiet, waiting[0], k.source.patience())
		}
		if err = wait.Sleep(ctx, roundPause); err == nil {
			r, err = k.round(ctx, false)
		}
		waiting = slices.DeleteFunc(waiting, func(producer int64) bool {
			result.byProducer[producer] = r.ends
			return !r.busy[producer]
		})
	}
	result.ends = r.ends
	return result, err
}

// round stops at the first busy producer if it reads the offsets, since it is of no use then.
func (k *cutter) round(ctx context.Context, readsOffsets bool) (r round, err error) {
	r.busy = map[int64]bool{}
	before, err := k.sweep(ctx, latest)
	if err == nil {
		err = k.noteCommitting(ctx, r.busy)
	}
	if err == nil && readsOffsets && len(r.busy) == 0 {
		if r.groups, err = k.readOffsets(ctx, k.groups); err == nil {
			err = k.noteCommitting(ctx, r.busy)
		}
	}
	if err != nil || readsOffsets && len(r.busy) > 0 {
		return r, err
	}
	if r.ends, err = k.sweep(ctx, latest); err != nil {
		return r, err
	}
	return r, k.noteCommits(ctx, before, r.ends, r.busy)
}

func (k *cutter) noteCommitting(ctx context.Context, busy map[int64]bool) error {
	if !k.listsTransactions {
		return nil
	}
	return k.source.retry(ctx, func() error {
		request := kmsg.NewPtrListTransactionsRequest()
		request.StateFilters = []string{"PrepareCommit"}
		for _, shard := range k.source.client.RequestSharded(ctx, request) {
			if shard.Err != nil {
				return unanswered(shard.Err)
			}
			reply := shard.Resp.(*kmsg.ListTransactionsResponse)
			if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
				return fmt.Errorf("listing transactions: %w", err)
			}
			for _, transaction := range reply.TransactionStates {
				busy[transaction.ProducerID] = true
			}
		}
		return nil
	})
}

func (k *cutter) noteCommits(ctx context.Context, from, until offsets, busy map[int64]bool) error {
	var cursors []*cursor
	for _, cur := range k.cursors {
		tp := cur.TopicPartition
		cursors = append(cursors, &cursor{TopicPartition: tp, id: cur.id, next: from[tp], end: until[tp], epoch: -1})
	}
	var mu sync.Mutex // guards busy
	return k.read(ctx, cursors, func(chunks []chunk) error {
		mu.Lock()
		defer mu.Unlock()
		for _, ch := range chunks {
			for b := range batchesOf(ch.batches) {
				if _, ok := commitOf(b); ok {
					busy[b.ProducerID()] = true
				}
			}
		}
		return nil
	})
}

func commitOf(b record.Batch) (record.Marker, bool) {
	if !b.IsControl() {
		return record.Marker{}, false
	}
	marker, err := b.Marker()
	return marker, err == nil && marker.Commit
}

// abortLater turns a chunk's commits beyond the cut into aborts.
func (c *cut) abortLater(ch *chunk) {
	if c.others == nil {
		return
	}
	var revised []byte
	for b := range batchesOf(ch.batches) {
		limits, ok := c.byProducer[b.ProducerID()]
		if !ok {
			limits = c.others
		}
		if marker, ok := commitOf(b); ok && b.BaseOffset() >= limits[ch.TopicPartition] {
			marker.Commit = false
			abort := record.NewMarkerBatch(marker, b.MaxTimestamp())
			abort.Stamp(b.BaseOffset(), b.LeaderEpoch())
			b = abort
		}
		revised = append(revised, b...)
	}
	ch.batches = revised
}

// finishAt copies up to the cut, and returns all that goes with the records.
func (c *copier) finishAt(ctx context.Context, at cut) (*contents, error) {
	if err := c.copyTo(ctx, at.ends, at.abortLater); err != nil {
		return nil, err
	}
	all := &contents{Cluster: c.layout.clusterID, Taken: time.Now().UTC(), Groups: c.fitOffsets(at.groups)}
	all.Topics = slices.SortedFunc(maps.Values(c.topics), func(a, b topic) int { return strings.Compare(a.Name, b.Name) })
	err := cmp.Or(c.source.fillSettings(ctx, all.Topics), c.fillGroupSettings(ctx, all.Groups))
	if err == nil && !c.filter.SkipsAccess {
		err = c.readAccess(ctx, all)
	}
	c.noteDoubts()
	all.Notes = c.notes
	return all, err
}
