package storage

import (
	"errors"
	"time"

	"go.uber.org/zap"
)

// A move is tried again after a pause that doubles between these.
const minMovePause, maxMovePause = 50 * time.Millisecond, 30 * time.Second

var (
	errMoveCancelled = errors.New("the move was cancelled")
	// errMoveLater means that the log was busy, or changed, when it was to be switched.
	errMoveLater = errors.New("the log cannot be switched now")
)

// Owner is whoever writes to a log that moves: its replica.
type Owner interface {
	// PauseWrites holds back appends, truncations and changes of the log start until resume
	// is called. It reports false if that cannot be done now.
	PauseWrites() (resume func(), ok bool)
	// ReplaceLog comes during a pause. The owner calls swap under the lock by which it
	// changes the log, and uses the result from then on.
	ReplaceLog(swap func() *Log)
}

// move takes a log to another directory while it serves (KIP-113).
//
// The segments are copied to a future log in the target (move_copy.go). That is in nobody's
// way: it counts for nothing, and can be thrown away at any time. Once it has caught up, writes
// pause, it gets the last bytes and a manifest, and two renames follow (move_switch.go). Each is
// synced before the next step:
//
//	          source                target
//	copying   orders-0              orders-0.ID-future
//	equal     orders-0              orders-0
//	moved     orders-0.ID-delete    orders-0
//
// Nothing is written between the first rename and the sync of the second. So a folder with the
// partition's name is always complete, whichever disks the next start finds, and needs no other
// to vouch for it. If that start finds both, the count of moves in each tells which is the copy
// (move_recovery.go). If a disk fails at such a point that nobody knows which folders it has,
// the partition stays offline until then, since a write would leave one of them behind.
//
// The future log then becomes the partition's Log, and takes over what the old one had only in
// memory. Calls that are under way on the old one go on to it, so clients notice only the pause.
type move struct {
	source *Log
	future *futureLog
	owner  Owner
	// sourceHadFiles is as of the move's beginning in this process.
	sourceHadFiles bool
	// cancelled is closed under the partition's claim, which the renames hold too.
	cancelled chan struct{}
	// patience is how long writes wait for the target. It belongs to the move's goroutine.
	patience time.Duration
}

func (m *move) run() {
	logger := m.source.logger().With(zap.String("from", m.source.dir.path), zap.String("to", m.future.log.dir.path))
	logger.Info("moving a replica to another log directory")
	hasWarned := false
	for pause := minMovePause; ; pause = min(2*pause, maxMovePause) {
		err := m.attempt()
		if err == nil {
			_ = m.future.log.dir.writeCheckpoints() // or the periodic checkpoint lists it
			logger.Info("moved a replica to another log directory")
			return
		}
		if m.obstacle() == nil && !errors.Is(err, errMoveLater) && !hasWarned {
			hasWarned = true
			logger.Warn("a replica's move is held up, and will be tried again", zap.Error(err))
		}
		if err := m.sleep(pause); err != nil {
			logger.Info("stopped moving a replica to another log directory", zap.Error(err))
			m.giveUp()
			return
		}
	}
}

// attempt goes on from what has been copied so far.
func (m *move) attempt() error {
	lane := m.source.store.moves.lane(m.source.dir, m.future.log.dir)
	select {
	case lane <- struct{}{}:
		defer lane.Give()
	case <-m.cancelled:
	case <-m.source.store.stop:
	}
	defer m.future.rest()
	return inOrder(
		m.obstacle, m.future.open, m.catchUp,
		// What is slow comes before the pause, and what arrived meanwhile is copied after it.
		m.future.sync, m.future.copySideFiles, m.catchUp, m.switchOver,
	)
}

// obstacle returns why the move cannot go on in this process, or nil.
func (m *move) obstacle() error {
	switch {
	case m.isCancelled():
		return errMoveCancelled
	case m.source.store.stopping():
		return errStopped
	}
	return errors.Join(m.source.Err(), m.future.log.dir.err())
}

func (m *move) isCancelled() bool {
	select {
	case <-m.cancelled:
		return true
	default:
		return false
	}
}

// sleep returns an obstacle as soon as there is one, or within retryPause.
func (m *move) sleep(duration time.Duration) error {
	for ; duration > 0 && m.obstacle() == nil; duration -= retryPause {
		select {
		case <-time.After(min(duration, retryPause)):
		case <-m.cancelled:
		case <-m.source.store.stop:
		}
	}
	return m.obstacle()
}

// catchUp copies, within the throttle, until it has reached what was the end a moment ago.
func (m *move) catchUp() error {
	throttle := &m.source.store.moves.throttle
	for m.future.isBehind() {
		maxBytes, delay := throttle.allowance()
		if err := m.sleep(delay); err != nil {
			return err
		}
		if delay > 0 {
			continue
		}
		if wasLast, err := m.future.copyPiece(maxBytes); err != nil || wasLast {
			return err
		}
	}
	return nil
}

// giveUp keeps the future log if the source may come back, so that the move then resumes.
func (m *move) giveUp() {
	l, s := m.source, m.source.store
	m.future.closeFiles()
	isClaimed := s.claims.take(l.tp)
	isWanted := !m.isCancelled() && s.find(l.tp) == l && !l.isDeleted.Load()
	isInDoubt := m.future.hasTakenName
	s.moves.remove(m)
	if isWanted && !isInDoubt {
		s.moves.park(m.future.log)
	}
	if isClaimed {
		s.claims.give(l.tp)
	}
	if !isWanted && !isInDoubt {
		discardFuture(m.future.log)
	}
}
