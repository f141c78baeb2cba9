package storage

import "sync"

// fencedMutex is a log's mutex. It is held across the calls that the page cache usually serves,
// such as an append's write, but never across a sync or a wait for a turn.
//
// A few changes, such as a truncation, must sync while memory and files are at odds. Their owner
// puts up a fence and lets go of the mutex. Whoever needs the files waits at the fence, holding
// nothing. Whoever needs only offsets uses Lock, and gets them as they will be after the change.
type fencedMutex struct {
	sync.Mutex
	isFenced bool
	lifted   sync.Cond
}

func (m *fencedMutex) init() { m.lifted.L = &m.Mutex }

// lockForFiles is Lock for those who use the log's files, or change what is in them.
func (m *fencedMutex) lockForFiles() {
	m.Lock()
	for m.isFenced {
		m.lifted.Wait()
	}
}

// behindFence follows lockForFiles. It runs work without the mutex, and has that again when it
// returns. Meanwhile the segments are work's alone to use, but not to change.
func (m *fencedMutex) behindFence(work func() error) error {
	m.isFenced = true
	m.Unlock()
	defer func() {
		m.Lock()
		m.isFenced = false
		m.lifted.Broadcast()
	}()
	return work()
}
