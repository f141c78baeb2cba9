// Package store keeps a catalog in step with the topic _schemas, and appends to that topic.
//
// No node is the registry's leader. Each has a copy of the catalog, which it brings up to date
// when a request comes, so nothing runs in between:
//
//   - A read first asks the partition's leader where the log ends, and reads up to there. So it
//     sees every write that was acknowledged before it began, on whichever node.
//   - A write is decided on the copy, and is appended only if the log still ends where the copy
//     does (replica.ExpectedEnd). Otherwise the node reads what came between and decides again.
//     So each record was decided on all that precede it, which keeps ids unique, and the log
//     holds no losing record that compaction could prefer to the winner.
//
// It is not offered to other programs.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	firstRetryDelay = 5 * time.Millisecond
	maxRetryDelay   = 250 * time.Millisecond
)

// Store is safe for concurrent use. It has no goroutine.
type Store struct {
	cluster *launch.Cluster

	// readTurn is held by whoever reads the log. It guards the three fields that follow.
	readTurn wait.Turn
	reader   link
	// following takes the next records. It is not shown until it has reached the log's end once.
	following *mirror
	// lastSync is the number of the last sync that succeeded.
	lastSync uint64
	// syncs counts those that have begun.
	syncs atomic.Uint64

	// writeTurn is held from a write's first attempt until its outcome is known. It guards the two
	// fields that follow, and is taken before readTurn.
	writeTurn wait.Turn
	writer    link
	attempts  uint64
	// name begins the mark of each write that this store makes.
	name string

	mu    sync.RWMutex // guards shown, and all that is in any mirror
	shown *mirror
}

// New touches neither the cluster nor the topic.
func New(cluster *launch.Cluster) *Store {
	empty := newMirror(protocol.UUID{})
	return &Store{
		cluster: cluster, name: rand.Text()[:12] + "-", following: empty, shown: empty,
		readTurn: wait.NewTurn(), writeTurn: wait.NewTurn(), reader: link{cluster: cluster}, writer: link{cluster: cluster},
	}
}

// Close waits for the requests under way, whose contexts the caller must have ended.
func (s *Store) Close() {
	s.writeTurn.Take() // both for good
	s.readTurn.Take()
	s.writer.close()
	s.reader.close()
}

// View calls read with the catalog as it is, which may be behind. After a Sync it is not.
func (s *Store) View(read func(*catalog.Catalog)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	read(s.shown.catalog)
}

// Sync returns once View shows all that was committed when it was called. Callers that come
// while one is under way share the next.
func (s *Store) Sync(ctx context.Context) error {
	before := s.syncs.Load()
	return retry(ctx, func() error {
		if err := s.readTurn.TakeWithin(ctx); err != nil {
			return err
		}
		defer s.readTurn.Give()
		if s.lastSync > before {
			return nil
		}
		number := s.syncs.Add(1)
		if err := s.catchUpInTurn(ctx); err != nil {
			return err
		}
		s.lastSync = number
		return nil
	})
}

// retry returns the last cause, if ctx ends first.
func retry(ctx context.Context, attempt func() error) error {
	var cause error
	for delay := firstRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		err := attempt()
		if err == nil || !mayPass(err) {
			return err
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if wait.Sleep(ctx, delay) != nil {
			return catalog.Errorf(catalog.TimedOut, "The topic %s is not available: %s",
				topicName, *protocol.Message(cause))
		}
	}
}

// mayPass reports whether time may cure an error, as it does any of the network.
func mayPass(err error) bool {
	if _, isRefusal := errors.AsType[*catalog.Error](err); isRefusal {
		return false
	}
	kind, isKafkas := errors.AsType[*kerr.Error](err)
	return !isKafkas || kind.Retriable || kind == kerr.OffsetOutOfRange
}
