package storage

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// BeginEpoch records that this replica leads from the log end on, and returns
// where the epoch starts. It writes no file.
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
	l.epochs.Assign(leaderEpoch, l.end)
	if len(l.epochs) == 0 {
		return l.end, nil
	}
	return l.epochs[len(l.epochs)-1].StartOffset, nil
}

func (l *Log) checkLeaderEpoch(leaderEpoch int32) error {
	if err := l.Err(); err != nil {
		return err
	}
	if latest := l.epochs.Latest(); leaderEpoch < latest {
		return protocol.Errorf(kerr.NotLeaderForPartition, "leader epoch %d of %v has been succeeded by %d", leaderEpoch, l.tp, latest)
	}
	return nil
}

// EpochAt returns the leader epoch of an offset, or -1.
func (l *Log) EpochAt(offset int64) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.At(offset)
}

// EpochEnd returns the greatest known epoch not above the given one and the offset that
// follows it: see epoch.History.EndOffsetFor.
func (l *Log) EpochEnd(leaderEpoch int32) (foundEpoch int32, endOffset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.EndOffsetFor(leaderEpoch, l.end)
}
