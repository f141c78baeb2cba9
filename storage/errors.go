package storage

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Damage is stored data that is not what was written.
type Damage struct {
	File     string
	Position int64
	Reason   string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s", d.File, d.Position, d.Reason)
}

var (
	// errStale means that a file was truncated, replaced or closed after the
	// caller learned of it.
	errStale   = errors.New("the file has been truncated or replaced")
	errStopped = errors.New("storage is closing")
)

func storageError(format string, args ...any) error {
	return protocol.Errorf(kerr.KafkaStorageError, format, args...)
}

// isTransient reports whether an operation changed nothing and can succeed later.
func isTransient(err error) bool { return vfs.IsNoSpace(err) || vfs.IsOutOfDescriptors(err) }

// writeFailed returns the client's error for a failed write. Any cause but a
// passing shortage takes the whole directory offline.
func (d *logDir) writeFailed(err error) error {
	if isClientError(err) {
		return err // it has been dealt with
	}
	if !isTransient(err) {
		return d.fail(err)
	}
	now, last := nowMs(), d.lastWarningMs.Load()
	if now-last >= time.Minute.Milliseconds() && d.lastWarningMs.CompareAndSwap(last, now) {
		d.store.logger.Warn("a log directory is refusing writes until space or file descriptors are freed",
			zap.String("dir", d.path), zap.Error(err))
	}
	d.watch.noteShortage(err)
	return shortageError{storageError("cannot write to the log directory: %v", err)}
}

// fail takes the directory and all its logs offline until the next start.
func (d *logDir) fail(cause error) error {
	err := storageError("the log directory %s is offline: %v", d.path, cause)
	if d.failure.CompareAndSwap(nil, &err) {
		d.store.logger.Error("a log directory failed and is offline until the next start",
			zap.String("dir", d.path), zap.Error(cause))
		d.work.changeAll()
	}
	return d.err()
}

func (d *logDir) err() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Err returns why the log fails every call, or nil. A full disk does not count.
func (l *Log) Err() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return l.dir.err()
}

// readFailed returns the client's error for a failed read, and takes this log
// alone offline unless the cause will pass. Damage is also noted on disk, so
// that the replica stays disqualified after a restart. That is a sync, so mu must be free.
func (l *Log) readFailed(cause error) error {
	if err := l.Err(); err != nil {
		return err
	}
	if isTransient(cause) || errors.Is(cause, syscall.ENOMEM) || errors.Is(cause, errStale) {
		return shortageError{storageError("cannot read %v: %v", l.tp, cause)}
	}
	err := l.fail(cause)
	if damage, ok := errors.AsType[*Damage](cause); ok {
		// Without the note, the next read of these bytes finds them again.
		_ = l.folder.writeFile(damageName, []byte(damage.Error()+"\n"), true)
	}
	return err
}

// fail takes this log offline: after a shortage until it is asked for again, and
// otherwise until the next start.
func (l *Log) fail(cause error) error {
	err, level := storageError("%v is offline: %v", l.tp, cause), zap.ErrorLevel
	if IsShortage(cause) {
		err, level = shortageError{err}, zap.DebugLevel // the directory warns, once for all its logs
		if isTransient(cause) {
			_ = l.dir.writeFailed(cause)
		}
	}
	if l.failure.CompareAndSwap(nil, &err) {
		l.logger().Log(level,
			"a partition is offline; its files are kept for `klamm log verify` and `klamm log repair`",
			zap.Error(cause))
		l.dir.work.changed.add(l)
	}
	return l.Err()
}

// retire makes every later call fail as it does for a partition that has moved.
func (l *Log) retire(why string) {
	err := protocol.Errorf(kerr.NotLeaderForPartition, "the log of %v %s", l.tp, why)
	l.failure.Store(&err)
}

func (l *Log) logger() *zap.Logger { return l.store.logger.With(zap.Stringer("partition", l.tp)) }

func isDamage(err error) bool {
	_, ok := errors.AsType[*Damage](err)
	return ok
}

// isClientError reports whether err already has a Kafka error code.
func isClientError(err error) bool {
	_, ok := errors.AsType[*protocol.Error](err)
	return ok
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// maintenanceFailed is for work that both reads and writes.
func (l *Log) maintenanceFailed(err error) error {
	if isDamage(err) || l.Err() != nil {
		return l.readFailed(err)
	}
	return l.dir.writeFailed(err)
}

// syncFailed is for a sync whose content cannot be written again, such as a directory's. It takes
// the log directory offline, unless the sync never began: see sync_rewrite.go for why.
func (d *logDir) syncFailed(err error) error {
	if vfs.IsOutOfDescriptors(err) {
		return d.writeFailed(err)
	}
	return d.fail(err)
}

// changeFailed is for a change that stopped halfway, leaving memory and files
// at odds until the next start.
func (l *Log) changeFailed(err error) error {
	if err == nil {
		return nil
	}
	return l.fail(l.maintenanceFailed(err))
}
