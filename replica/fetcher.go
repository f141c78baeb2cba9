package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/protocol/wire"
)

const (
	// quietFailures is how many failures in a row pass without a warning. Fewer
	// are the ordinary signs of a leader change.
	quietFailures = 16
	// warningInterval keeps a fault that many partitions share from flooding the log.
	warningInterval = time.Minute
	// rotationWait bounds a fetch that opens a session with only some partitions. If
	// the leader keeps no session, every fetch is one, and the partitions take turns.
	rotationWait = 10 * time.Millisecond
	// maxParallelSyncs bounds how many logs a fetcher syncs at once.
	maxParallelSyncs = 16
)

var (
	errSilentLeader       = errors.New("no answer came within replica.socket.timeout.ms")
	errUnregisteredLeader = errors.New("the leader is not registered")
)

// fetcher is Kafka's ReplicaFetcherThread. It copies the partitions that one peer leads into
// one log directory, over one connection and one incremental fetch session. A round's work
// depends on the partitions that changed, never on how many there are.
type fetcher struct {
	manager *Manager
	options *Options
	leader  int32
	stop    context.CancelFunc
	wake    wait.Signal

	mu      sync.Mutex // guards touched and hangUp
	touched map[protocol.PartitionID]struct{}
	hangUp  context.CancelFunc // ends the present connection

	// The rest belongs to the fetcher's goroutine.
	session  fetchSession
	paused   map[protocol.PartitionID]*partitionFetchState
	resumeAt instant // no later than that of any paused partition
	failures int     // connections that failed in a row
	warnedAt instant
}

// touch has the fetcher look at a partition before its next request, because
// the partition has joined it, left it or changed.
func (f *fetcher) touch(id protocol.PartitionID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.touched == nil {
		f.touched = map[protocol.PartitionID]struct{}{}
		f.wake.Notify()
	}
	f.touched[id] = struct{}{}
}

// reconnect gives up a connection, or a pause between two, that dates from
// before the peer was fenced, came back or restarted.
func (f *fetcher) reconnect() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hangUp != nil {
		f.hangUp()
	}
}

func (f *fetcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		attempt, hangUp := context.WithCancel(ctx)
		f.mu.Lock()
		f.hangUp = hangUp
		f.mu.Unlock()

		if err := f.fetchUntilError(attempt); attempt.Err() == nil {
			f.failures++
			f.options.Logger.Log(f.levelAfter(f.failures), "cannot fetch from a leader",
				zap.Int32("broker", f.leader), zap.Error(err))
			_ = wait.Sleep(attempt, backoff(f.failures, f.options.FetchBackoff)) // its end is looked at next
		}
		if attempt.Err() != nil {
			f.failures = 0
		}
		hangUp()
		f.session.restart()
	}
}

func (f *fetcher) levelAfter(failures int) zapcore.Level {
	now := f.manager.now()
	if failures < quietFailures || now-f.warnedAt < warningInterval {
		return zap.DebugLevel
	}
	f.warnedAt = now
	return zap.WarnLevel
}

// fetchUntilError fetches over one connection until that fails or ctx ends. It dials
// only when there is something to fetch.
func (f *fetcher) fetchUntilError(ctx context.Context) error {
	var conn *wire.Conn
	var watchdog *time.Timer
	for {
		// Read first: whatever this index assigns has been touched already.
		index := f.manager.appliedIndex.Load()
		f.refresh()
		if !f.session.hasWork() {
			if wait.For(ctx, f.wake, f.untilResume(wait.Forever)); ctx.Err() != nil {
				return ctx.Err()
			}
			continue
		}
		if conn == nil {
			var err error
			if conn, err = f.dial(ctx); err != nil {
				return err
			}
			closeConn := func() { _ = conn.Close() }
			defer closeConn()
			watchdog = time.AfterFunc(f.options.SocketTimeout, closeConn)
			defer watchdog.Stop()
		}
		if err := f.fetch(ctx, conn, watchdog, index); err != nil {
			return err
		}
	}
}

func (f *fetcher) dial(ctx context.Context) (*wire.Conn, error) {
	// The node publishes an image only after Apply, so its own may still hold the
	// leader's last address, where another broker could now be listening.
	leader := f.manager.image.Load().Broker(f.leader)
	if leader == nil {
		return nil, errUnregisteredLeader
	}
	ctx, cancel := context.WithTimeout(ctx, f.options.SocketTimeout)
	defer cancel()
	return f.options.DialBroker(ctx, leader)
}

// fetch makes one round trip. The watchdog closes the connection if it takes too long.
func (f *fetcher) fetch(ctx context.Context, conn *wire.Conn, watchdog *time.Timer, metadataIndex uint64) error {
	maxWait := f.untilResume(f.options.FetchMaxWait)
	request := f.session.nextRequest(f.options.FetchMaxBytes, metadataIndex)
	request.ReplicaState.ID, request.ReplicaState.Epoch = f.options.NodeID, f.options.BrokerEpoch()
	request.MinBytes, request.MaxBytes = f.options.FetchMinBytes, f.options.FetchResponseMaxBytes
	switch isPartial := f.session.hasUnsent(); {
	case isPartial && request.SessionEpoch == 0:
		maxWait = min(maxWait, rotationWait)
	case isPartial:
		maxWait, request.MaxBytes = 0, 0 // records are asked for once the leader has every position
	}
	request.MaxWaitMillis = int32((maxWait + time.Millisecond - 1) / time.Millisecond)

	watchdog.Reset(maxWait + f.options.SocketTimeout)
	reply, err := conn.Do(ctx, request)
	if !watchdog.Stop() {
		return errSilentLeader
	}
	if err != nil {
		return err
	}
	response := reply.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		if errors.Is(err, kerr.FetchSessionIDNotFound) && f.session.epoch > 0 {
			f.session.restart() // evicted, which is no fault of the connection
			return nil
		}
		return err
	}
	f.failures = 0
	f.processFetchResponse(response)
	f.session.answered(response.SessionID)
	return nil
}

func (f *fetcher) processFetchResponse(response *kmsg.FetchResponse) {
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			answer := &topic.Partitions[i]
			entry := f.session.partitions[protocol.PartitionID{Topic: topic.TopicID, Partition: answer.Partition}]
			if entry == nil || entry.unsent { // then the leader answers for an older position
				continue
			}
			if entry.throttled {
				f.manager.followerThrottle.spend(len(answer.RecordBatches), f.manager.now())
			}
			if err := entry.partition.processFetchResponse(f, entry.position, answer); err != nil {
				f.pauseAfter(entry, err)
				continue
			}
			entry.failures = 0
			entry.keptUp = entry.throttled && entry.partition.log().Offsets().End >= answer.HighWatermark
			f.session.markStale(entry)
		}
	}
}

// refresh brings the session up to date with the partitions that changed.
func (f *fetcher) refresh() {
	f.mu.Lock()
	touched := f.touched
	f.touched = nil
	f.mu.Unlock()
	for id := range touched {
		f.reconsider(id)
	}
	f.resumeDue()

	// The next fetch offset tells the leader that everything below it is safe here.
	var unsynced []*partitionFetchState
	for _, entry := range f.session.takeStale() {
		if view, ok := f.place(entry); ok && view.syncs {
			unsynced = append(unsynced, entry)
		}
	}
	if len(unsynced) > 0 {
		f.sync(unsynced)
	}
}

// sync syncs logs side by side, and pauses the partitions for which that fails.
func (f *fetcher) sync(entries []*partitionFetchState) {
	rest := entries
	if len(entries) == 1 || entries[0].partition.log().Config().SyncBeforeAck {
		// One sync serves the whole log directory, so there is seldom anything left for other goroutines.
		entries[0].syncErr = entries[0].partition.log().SyncIfDue()
		rest = nil
		for _, entry := range entries[1:] {
			if entry.syncErr = nil; entry.partition.log().IsSyncDue() {
				rest = append(rest, entry)
			}
		}
	}
	if len(rest) > 0 {
		_ = wait.InParallel(rest, maxParallelSyncs, func(entry *partitionFetchState) error {
			entry.syncErr = entry.partition.log().SyncIfDue()
			return nil // each entry keeps its own
		})
	}
	for _, entry := range entries {
		if err := entry.partition.checkLog(entry.syncErr); err != nil {
			f.pauseAfter(entry, err)
		}
	}
}

// reconsider looks afresh at a partition that was touched, paused or not.
func (f *fetcher) reconsider(id protocol.PartitionID) {
	delete(f.paused, id)
	p, err := f.manager.Partition(id)
	if err != nil {
		f.session.remove(id)
		return
	}
	entry := f.session.partitions[id]
	if entry == nil {
		entry = &partitionFetchState{}
	}
	entry.partition, entry.failures = p, 0
	f.session.markStale(entry)
}

// place puts a partition in the session at its present position, or takes it
// out if it has left or is held back by the throttle.
func (f *fetcher) place(entry *partitionFetchState) (followerView, bool) {
	view, follows := entry.partition.viewFor(f)
	if !follows {
		f.session.remove(entry.partition.id)
		return view, false
	}
	if entry.throttled = view.throttled; view.throttled && !view.inSync && !entry.keptUp {
		if delay := f.manager.followerThrottle.delay(f.manager.now()); delay > 0 {
			f.pause(entry, min(delay, f.options.FetchBackoff)) // the rate may be raised meanwhile
			return view, false
		}
	}
	f.session.put(entry, view.position)
	return view, true
}

func (f *fetcher) pauseAfter(entry *partitionFetchState, err error) {
	entry.failures++
	if logged := f.options.Logger.Check(f.levelAfter(entry.failures), "cannot replicate a partition"); logged != nil {
		logged.Write(zap.Stringer("partition", entry.partition.name), zap.Int32("leader", f.leader), zap.Error(err))
	}
	f.pause(entry, backoff(entry.failures, f.options.FetchBackoff))
}

// pause takes a partition out of the session for a while.
func (f *fetcher) pause(entry *partitionFetchState, duration time.Duration) {
	entry.resumeAt = f.manager.now() + duration
	if len(f.paused) == 0 || entry.resumeAt < f.resumeAt {
		f.resumeAt = entry.resumeAt
	}
	f.session.remove(entry.partition.id)
	f.paused[entry.partition.id] = entry
}

func (f *fetcher) resumeDue() {
	now := f.manager.now()
	if len(f.paused) == 0 || now < f.resumeAt {
		return
	}
	f.resumeAt = now + f.options.FetchBackoff
	for id, entry := range f.paused {
		if entry.resumeAt > now {
			f.resumeAt = min(f.resumeAt, entry.resumeAt)
			continue
		}
		delete(f.paused, id)
		f.session.markStale(entry)
	}
}

// untilResume shortens a wait so that it ends when a paused partition is due.
func (f *fetcher) untilResume(limit time.Duration) time.Duration {
	if len(f.paused) == 0 {
		return limit
	}
	due := max(f.resumeAt-f.manager.now(), 0)
	if limit == wait.Forever {
		return due
	}
	return min(limit, due)
}
