package storage

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// AdvanceStart hides the records below offset, which must not be above the high
// watermark. The change survives the process at once, and a power loss once the
// log is synced. Segments that it frees are deleted in the background.
func (l *Log) AdvanceStart(offset int64) error {
	l.mu.lockForFiles()
	defer l.mu.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	if highWatermark := l.highWatermark.Load(); offset > highWatermark {
		return protocol.Errorf(kerr.OffsetOutOfRange, "offset %d is above the high watermark of %v, which is %d",
			offset, l.tp, highWatermark)
	}
	if offset <= l.mu.start {
		return nil
	}
	if err := l.advanceStartLocked(offset); err != nil {
		return err
	}
	l.dir.work.toSync.add(l)
	return nil
}

func (l *Log) advanceStartLocked(offset int64) error {
	if err := l.markStartLocked(offset); err != nil {
		return l.dir.writeFailed(err)
	}
	l.mu.start = offset
	l.mu.epochs.TruncateFromStart(offset)
	l.dir.work.changed.add(l)
	return nil
}

// markStartLocked records the log start in the name of an empty file. That is atomic
// and takes no space, so retention can free a disk that is completely full.
func (l *Log) markStartLocked(offset int64) (err error) {
	name := offsetName(offset, startSuffix)
	switch old := offsetName(l.mu.startMarker, startSuffix); {
	case offset == l.mu.startMarker:
		return nil
	case offset == 0:
		err = l.folder.remove(old)
	case l.mu.startMarker == 0:
		err = l.folder.writeFile(name, nil, false)
	default:
		err = l.store.fs.Rename(l.folder.join(old), l.folder.join(name))
	}
	if err == nil {
		l.mu.startMarker, l.mu.sync.hasNewNames = offset, true
	}
	return err
}
