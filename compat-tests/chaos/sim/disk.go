package sim

import (
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/storage/vfs"
)

// drive is the behaviour of a machine's disk: how slow it is, and what fails.
//
// The fake clock stands still while any goroutine waits for a mutex, so a call
// that is made under one cannot take time. Every sync of a file or directory
// does, except as holdsMutex and hurry say.
type drive struct {
	mu        sync.Mutex
	rng       *rand.Rand
	syncDelay time.Duration
	// These count the faults in force.
	hung, full, failing int
	tripwire            *tripwire
	hurriedAt           time.Time
	released            chan struct{} // closed and replaced to end the syncs that wait
}

// tripwire crashes a process in the middle of its work on the disk.
type tripwire struct {
	nameHas string // only calls on such files count
	after   int    // so many of them still succeed
	trip    func(vfs.Op)
}

func newDrive(rng *rand.Rand, syncDelay time.Duration) *drive {
	return &drive{rng: rng, syncDelay: syncDelay, released: make(chan struct{})}
}

func (d *drive) change(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// hurry makes every sync finish at once, for this instant. A truncation needs that, and
// a repaired replica: they sync, and wait for other syncs, under the partition's mutex.
func (d *drive) hurry() { d.change(d.hurryLocked) }

func (d *drive) hurryLocked() {
	d.hurriedAt = time.Now()
	close(d.released)
	d.released = make(chan struct{})
}

func (d *drive) isFaulty() (faulty bool) {
	d.change(func() { faulty = d.full > 0 || d.failing > 0 })
	return faulty
}

// before is the hook for vfs.WithFaults.
func (d *drive) before(op vfs.Op) error {
	if !op.Mutates() {
		return nil
	}
	cannotWait := op.Kind == vfs.OpTruncate || isSync(op) && holdsMutex()
	d.mu.Lock()
	trip, err := d.tripLocked(op), d.errorLocked(op)
	if err != nil || cannotWait {
		d.hurryLocked() // undoing a write syncs under the log's mutex
	}
	delay, released := d.delayLocked(op), d.released
	yields := d.rng.IntN(8) == 0
	d.mu.Unlock()

	switch {
	case trip != nil:
		trip(op)
	case delay > 0:
		timer := time.NewTimer(delay)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-released:
		}
	case yields:
		runtime.Gosched() // other work overtakes a call that takes no time
	}
	return err
}

func isSync(op vfs.Op) bool { return op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir }

// underMutex matches the broker's functions that run under a partition's or a log's mutex.
var underMutex = regexp.MustCompile(`Locked$|\(\*Log\)\.(write|roll|createFolder)$`)

// callSites remembers, by program counter, whether underMutex matches.
var callSites sync.Map

// holdsMutex reports whether the caller does. No reply can overtake a sync that is made there.
func holdsMutex() bool {
	var stack [48]uintptr
	return slices.ContainsFunc(stack[:runtime.Callers(3, stack[:])], func(pc uintptr) bool {
		holds, isKnown := callSites.Load(pc)
		if !isKnown {
			frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
			holds = underMutex.MatchString(frame.Function)
			callSites.Store(pc, holds)
		}
		return holds.(bool)
	})
}

func (d *drive) tripLocked(op vfs.Op) func(vfs.Op) {
	wire := d.tripwire
	if wire == nil || !strings.Contains(op.Name, wire.nameHas) {
		return nil
	}
	if wire.after--; wire.after >= 0 {
		return nil
	}
	d.tripwire = nil
	return wire.trip
}

func (d *drive) errorLocked(op vfs.Op) error {
	switch {
	case d.failing > 0 && d.rng.IntN(4) == 0:
		return vfs.ShortWrite{Bytes: d.rng.IntN(op.Bytes + 1), Err: syscall.EIO}
	case d.full > 0 && op.Kind == vfs.OpWrite:
		return vfs.ShortWrite{Bytes: d.rng.IntN(max(op.Bytes, 1)), Err: syscall.ENOSPC}
	case d.full > 0 && op.Kind == vfs.OpMkdir:
		return syscall.ENOSPC
	}
	return nil
}

func (d *drive) delayLocked(op vfs.Op) time.Duration {
	switch {
	case !isSync(op) || d.hurriedAt.Equal(time.Now()):
		return 0
	case d.hung > 0:
		return time.Hour // the fault's end releases it
	}
	return max(time.Millisecond, randomDelay(d.rng, d.syncDelay))
}

// randomDelay is in whole milliseconds, so that unrelated events often share an instant and race.
func randomDelay(rng *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(rng.Int64N(limit.Milliseconds()+1)) * time.Millisecond
}
