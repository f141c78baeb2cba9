package replica

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
)

// AppendRequest is one validated batch for the leader's log.
type AppendRequest struct {
	Batch record.Batch
	// RequireMinISR means acks=all: the batch is refused while the ISR is too small, and
	// with sync.before.ack it is committed only once it is synced.
	RequireMinISR bool
	// DefersSync leaves it to the caller to call SyncNow or SyncSoon, once it has made all the
	// appends that can share the sync.
	DefersSync bool
	// LeaderEpoch refuses the batch under any other leader epoch; -1 accepts any.
	LeaderEpoch int32
	// At, if set, refuses the batch unless the log ends there.
	At ExpectedEnd

	Origin        storage.Origin
	Guard         protocol.VerificationGuard
	TransactionV2 bool
}

// Appended says where a batch is in the leader's log. It may not be committed yet.
type Appended struct {
	storage.Appended
	LeaderEpoch int32
	LogStart    int64
	// AwaitsSync says that the sync which DefersSync put off is needed.
	AwaitsSync bool
	// IsSole says that the partition has no other replica.
	IsSole bool
}

// Validate checks a client's payload against the topic's settings.
func (p *Partition) Validate(data []byte, allowZstd bool) (record.Batch, error) {
	if err := p.checkLeader(); err != nil {
		return nil, err
	}
	return p.log().Validate(data, allowZstd)
}

// Append writes a batch, and syncs it if flush.messages says so. The sync that
// acks=all needs is begun, and AwaitCommit waits for it. If only a sync fails, the
// error comes with the batch's place: it is in the log, and may yet be committed.
func (p *Partition) Append(request AppendRequest) (Appended, error) {
	appended, durable, err := p.write(request)
	if err != nil {
		return Appended{}, p.checkLog(err)
	}
	p.notify() // before the sync, so that followers copy and sync meanwhile
	switch {
	case appended.Duplicate && request.RequireMinISR:
		// The high watermark may have passed the original unsynced, if that had acks=1.
		err = p.log().SyncPromised(appended.EndOffset)
	case !request.RequireMinISR || !p.log().Config().SyncBeforeAck:
		err = p.log().FlushIfDue()
	}
	if err != nil {
		return appended, p.checkLog(err)
	}
	appended.AwaitsSync = !durable && request.DefersSync && p.log().DurableEnd() < appended.EndOffset
	if !durable && !appended.AwaitsSync {
		p.SyncSoon()
	}
	return appended, nil
}

// SyncSoon begins the sync that acks=all appends wait for, on another goroutine.
func (p *Partition) SyncSoon() {
	p.log().SyncSoon()
	p.updateLeaderOffsets() // it may be over already
}

// SyncNow returns once an acks=all append is synced on this replica.
func (p *Partition) SyncNow(appended Appended) error {
	if err := p.log().SyncPromised(appended.EndOffset); err != nil {
		return p.checkLog(err)
	}
	p.updateLeaderOffsets()
	return nil
}

func (p *Partition) write(request AppendRequest) (appended Appended, durable bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkWriteLocked(request); err != nil {
		return Appended{}, false, err
	}
	p.expectWriteLocked()
	if !p.isPrepared {
		if err := p.prepareLocked(request); err != nil {
			return Appended{}, false, err
		}
	}
	if p.settings.importSource != "" && !p.endsOwnTransaction(request.Batch) {
		return p.turnAwayLocked(request)
	}
	before := p.log().Offsets()
	appended = Appended{LeaderEpoch: p.state.LeaderEpoch, LogStart: before.Start, IsSole: len(p.state.Replicas) == 1}
	appended.Appended, err = p.log().Append(request.Batch, storage.AppendOptions{
		LeaderEpoch: p.state.LeaderEpoch, Origin: request.Origin, Guard: request.Guard,
		TransactionV2: request.TransactionV2, AcksAll: request.RequireMinISR,
	})
	if err != nil {
		p.isPrepared = false
		return Appended{}, false, err
	}
	s := p.situationLocked()
	p.leading.appended(before.End, s.now)
	p.maybeIncrementHighWatermarkLocked(s)
	return appended, s.durableEnd >= appended.EndOffset, nil
}

// prepareLocked releases mu for the syncs that precede a log's first append, or follow a failed
// one, and checks the request again. They change no record, so they hold off no change of role.
// This is also where a write waits for the end of a move.
func (p *Partition) prepareLocked(request AppendRequest) (err error) {
	for log := (*storage.Log)(nil); log != p.log(); p.awaitSwitchLocked() {
		log = p.log()
		p.mu.Unlock()
		err = log.Prepare()
		p.mu.Lock()
	}
	p.isPrepared = err == nil && p.diskWork == nil
	return cmp.Or(p.checkWriteLocked(request), err)
}

func (p *Partition) checkWriteLocked(request AppendRequest) error {
	if err := p.checkLocked(unknown, true); err != nil {
		return err
	}
	if request.LeaderEpoch >= 0 && request.LeaderEpoch != p.state.LeaderEpoch {
		return protocol.Errorf(kerr.NotLeaderForPartition,
			"%s is at leader epoch %d, not %d", p.name, p.state.LeaderEpoch, request.LeaderEpoch)
	}
	if request.RequireMinISR && p.leading.underMinISR() {
		return p.tooFewReplicasLocked(kerr.NotEnoughReplicas)
	}
	return p.checkEndLocked(request.At)
}

func (p *Partition) tooFewReplicasLocked(kind *kerr.Error) error {
	return protocol.Errorf(kind, "%s has %d in-sync replicas, and min.insync.replicas asks for %d",
		p.name, len(p.state.ISR), p.leading.minISR)
}

// Sync makes this replica's records survive a loss of power.
func (p *Partition) Sync() error {
	if err := p.checkLeader(); err != nil {
		return err
	}
	return p.checkLog(p.log().Sync())
}

// TransactionGuard is the log's, on the leader.
func (p *Partition) TransactionGuard(
	producerID int64, epoch int16, firstSequence int32, v2 bool,
) (guard protocol.VerificationGuard, ongoing bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLocked(unknown, true); err != nil {
		return guard, false, err
	}
	return p.log().TransactionGuard(producerID, epoch, firstSequence, v2)
}

// Producers lists the producers that the replica remembers. A follower answers too.
func (p *Partition) Producers() ([]storage.ProducerInfo, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLocked(unknown, false); err != nil {
		return nil, err
	}
	return p.log().Producers(), nil
}
