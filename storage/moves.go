package storage

import (
	"errors"
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// moves are a store's moves between directories. The zero value has none.
type moves struct {
	throttle moveThrottle

	// mu guards the maps. No other lock is taken under it.
	mu      sync.Mutex
	running map[*Log]*move // by source
	// parked are the future logs of moves that a stop or a failure interrupted.
	parked map[protocol.TopicPartition]*Log
	// doubts say why a partition may have two folders, and so gets no log until the next start.
	doubts map[protocol.TopicPartition]error
	lanes  map[[2]*logDir]wait.Turn
}

// put is an assignment to a map that may not have been made yet.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// Move begins to take a partition's log to the directory with that place in log.dirs, and ends
// any move to another. If the log is there already, it stays there.
func (s *Store) Move(tp protocol.TopicPartition, topicID protocol.UUID, dirIndex int, owner Owner) error {
	if !s.claims.take(tp) {
		return storageError("%v", errStopped)
	}
	defer s.claims.give(tp)
	l, target := s.find(tp), s.dirs[dirIndex]
	if l == nil || l.topicID != topicID || !l.loaded.Load() {
		return protocol.Errorf(kerr.NotLeaderForPartition, "this broker has no log of %v", tp)
	}
	if err := l.Err(); err != nil {
		return err
	}
	if m := s.moves.of(l); m != nil {
		if m.future.log.dir == target && target.err() == nil {
			return nil
		}
		close(m.cancelled)
		s.moves.remove(m)
	}
	if target == l.dir {
		return l.pin()
	}
	if target.replacement.isReplacement.Load() {
		return protocol.Errorf(kerr.InvalidReplicaAssignment, "%s may be a bare mount point", target.path)
	}
	if refusal := target.watch.err(); refusal != nil {
		return storageError("%v", refusal)
	}
	future, err := createFuture(l, target)
	if err == nil {
		m := s.moves.add(l, future, owner)
		s.workers.Go(m.run)
	}
	return err
}

// CheckMovable refuses a partition whose future log would need too long a name, as Kafka does.
func CheckMovable(tp protocol.TopicPartition) error {
	if asideStem(tp) != tp.String() {
		return protocol.Errorf(kerr.InvalidTopicException, "the name of %v is too long for it to be moved", tp)
	}
	return nil
}

// pin gives an empty log its folder, without which the next start would place it anew.
func (l *Log) pin() error {
	if l.hasFiles.Load() {
		return nil
	}
	if err := l.prepareFolder(); err != nil {
		return err
	}
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	if err := l.createFolderLocked(); err != nil {
		return l.dir.writeFailed(err)
	}
	l.dir.work.toSync.add(l)
	return nil
}

func (ms *moves) add(source, future *Log, owner Owner) *move {
	m := &move{
		source: source, future: &futureLog{log: future, source: source}, owner: owner,
		sourceHadFiles: source.hasFiles.Load(), cancelled: make(chan struct{}), patience: minSwitchPatience,
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	put(&ms.running, source, m)
	return m
}

func (ms *moves) remove(m *move) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.running[m.source] == m {
		delete(ms.running, m.source)
	}
}

// of returns the log's move, or nil.
func (ms *moves) of(l *Log) *move {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return ms.running[l]
}

func (ms *moves) all() map[*Log]*move {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return maps.Clone(ms.running)
}

// lane lets one log at a time go from one directory to another. The disks then work in long
// runs, few partitions take up room twice, and a disk that hangs holds up no move between others.
func (ms *moves) lane(from, to *logDir) wait.Turn {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	key := [2]*logDir{from, to}
	if ms.lanes[key] == nil {
		put(&ms.lanes, key, wait.NewTurn())
	}
	return ms.lanes[key]
}

// failInDoubt takes a log offline until the next start, which sees what folders it has.
func (ms *moves) failInDoubt(l *Log, cause error) error {
	// The cause is not wrapped: even if it is a shortage, the log must not be opened again.
	const reason = "its move to another log directory failed halfway, and a restart settles it: "
	err := l.fail(errors.New(reason + cause.Error()))
	ms.mu.Lock()
	defer ms.mu.Unlock()
	put(&ms.doubts, l.tp, err)
	return err
}

func (ms *moves) doubt(tp protocol.TopicPartition) error {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return ms.doubts[tp]
}

// knows reports whether an unfinished move has left something of the partition.
func (ms *moves) knows(tp protocol.TopicPartition) bool {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return ms.parked[tp] != nil || ms.doubts[tp] != nil
}

// describeLogs lists each directory's logs, future ones included. A log whose move ends
// meanwhile is in one directory or the other.
func (s *Store) describeLogs() map[*logDir][]PartitionInfo {
	infos, running := map[*logDir][]PartitionInfo{}, s.moves.all()
	for _, l := range s.logsIn(nil) {
		err := l.Err()
		for next := movedTo(err); next != nil; next = movedTo(err) {
			l, err = next, next.Err()
		}
		if err != nil || !l.loaded.Load() {
			continue
		}
		infos[l.dir] = append(infos[l.dir], PartitionInfo{TopicPartition: l.tp, Bytes: l.Size()})
		if m := running[l]; m != nil {
			f := m.future
			infos[f.log.dir] = append(infos[f.log.dir], PartitionInfo{
				TopicPartition: l.tp, Bytes: f.copiedBytes.Load(),
				IsFuture: true, OffsetLag: max(l.Offsets().End-f.copiedEnd.Load(), 0),
			})
		}
	}
	return infos
}
