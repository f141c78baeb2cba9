package storage

import (
	"fmt"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

const noEpoch = -1

type epochStart struct {
	Epoch int32
	Start int64
}

// epochs lists where each leader epoch starts; both fields strictly increase.
// Only the last entry can be without records, and that one is kept in memory
// alone: a leader begins its epoch again after a restart.
type epochs []epochStart

func (e epochs) latest() int32 {
	if len(e) == 0 {
		return noEpoch
	}
	return e[len(e)-1].Epoch
}

// note records that offset belongs to epoch, dropping entries that contradict it.
func (e *epochs) note(epoch int32, offset int64) {
	if epoch < 0 || epoch == e.latest() {
		return
	}
	*e = e.below(offset)
	if epoch != e.latest() {
		*e = append(*e, epochStart{epoch, offset})
	}
}

// below returns the entries that start below offset.
func (e epochs) below(offset int64) epochs {
	return e[:sort.Search(len(e), func(i int) bool { return e[i].Start >= offset })]
}

func (e epochs) at(offset int64) int32 { return e.below(offset + 1).latest() }

// dropBelow makes the history begin at start.
func (e *epochs) dropBelow(start int64) {
	if n := len(e.below(start + 1)); n > 0 {
		*e = (*e)[n-1:]
		(*e)[0].Start = start
	}
}

// text is the content of leader-epoch-checkpoint.
func (e epochs) text() []byte {
	text := fmt.Appendf(nil, "0\n%d\n", len(e))
	for _, entry := range e {
		text = fmt.Appendf(text, "%d %d\n", entry.Epoch, entry.Start)
	}
	return text
}

// BeginEpoch records that this replica leads from the log end on, and returns
// where the epoch starts. It waits for no file.
func (l *Log) BeginEpoch(leaderEpoch int32) (startOffset int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.checkLeaderEpoch(leaderEpoch); err != nil {
		return 0, err
	}
	l.promiseSync(l.end)
	if l.Config().waitsForSyncs() && l.safeEnd() < l.end {
		// It copied these as a follower. No append may come to sync them, and until then they cannot commit.
		l.store.toSync.add(l)
	}
	l.epochs.note(leaderEpoch, l.end)
	if len(l.epochs) == 0 {
		return l.end, nil
	}
	return l.epochs[len(l.epochs)-1].Start, nil
}

func (l *Log) checkLeaderEpoch(leaderEpoch int32) error {
	if err := l.Err(); err != nil {
		return err
	}
	if latest := l.epochs.latest(); leaderEpoch < latest {
		return protocol.Errorf(kerr.NotLeaderForPartition, "leader epoch %d of %v has been succeeded by %d", leaderEpoch, l.tp, latest)
	}
	return nil
}

// EpochAt returns the leader epoch of an offset, or -1.
func (l *Log) EpochAt(offset int64) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.at(offset)
}

// EpochEnd returns the greatest known epoch not above the given one and the
// offset that follows it. An epoch older than all known ones ends where the
// history begins. It returns (-1, -1) for -1 and for an epoch from the future.
func (l *Log) EpochEnd(epoch int32) (foundEpoch int32, endOffset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].Epoch > epoch })
	switch {
	case epoch < 0 || epoch > l.epochs.latest():
		return noEpoch, -1
	case next == len(l.epochs):
		return epoch, l.end
	case next == 0:
		return epoch, l.epochs[0].Start
	}
	return l.epochs[next-1].Epoch, l.epochs[next].Start
}
