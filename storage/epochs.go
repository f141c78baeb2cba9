package storage

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// BeginEpoch records that this replica leads from the log end on, and returns
// where the epoch starts. It writes no file.
func (l *Log) BeginEpoch(leaderEpoch int32) (startOffset int64, err error) {
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	if err := l.checkLeaderEpochLocked(leaderEpoch); err != nil {
		return 0, err
	}
	l.syncer.promiseLocked(l.mu.end)
	if l.Config().waitsForSyncs() && l.syncer.safeEnd() < l.mu.end {
		// It copied these as a follower. No append may come to sync them, and until then they cannot commit.
		l.dir.work.toSync.add(l)
	}
	l.mu.epochs.Assign(leaderEpoch, l.mu.end)
	if len(l.mu.epochs) == 0 {
		return l.mu.end, nil
	}
	return l.mu.epochs[len(l.mu.epochs)-1].StartOffset, nil
}

func (l *Log) checkLeaderEpochLocked(leaderEpoch int32) error {
	if err := l.Err(); err != nil {
		return err
	}
	if latest := l.mu.epochs.Latest(); leaderEpoch < latest {
		return protocol.Errorf(kerr.NotLeaderForPartition, "leader epoch %d of %v has been succeeded by %d",
			leaderEpoch, l.tp, latest)
	}
	return nil
}

// EpochAt returns the leader epoch of an offset, or -1.
func (l *Log) EpochAt(offset int64) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mu.epochs.At(offset)
}

// EpochEnd returns the greatest known epoch not above the given one and the offset that
// follows it: see epoch.History.EndOffsetFor.
func (l *Log) EpochEnd(leaderEpoch int32) (foundEpoch int32, endOffset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mu.epochs.EndOffsetFor(leaderEpoch, l.mu.end)
}
