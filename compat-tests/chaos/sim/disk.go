package sim

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/storage/vfs"
)

// drive is the behaviour of a machine's disk: how slow it is, and what fails.
//
// Every sync of a file or directory takes time. The fake clock stands still while any
// goroutine waits for a mutex, so a broker that syncs under one hangs the simulation.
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

// hurry makes every sync finish at once, for this instant. It follows a crash or a fault's end.
func (d *drive) hurry() {
	d.mu.Lock()
	defer d.mu.Unlock()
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
	d.mu.Lock()
	trip, err := d.tripLocked(op), d.errorLocked(op)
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
