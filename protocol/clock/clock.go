// Package clock gives a node its time of day.
//
// The time of day is for what is stored or sent: timestamps, and the ages
// reckoned from them. It differs between nodes and can jump either way. A wait or
// a timeout within one process uses package time, whose monotonic clock does neither.
//
// A clock that is a month fast for one minute would have retention delete every
// record. So a Wall keeps a second opinion, its reckoning: the last time that it
// believed, plus the time that the node has run since. While the two are more than
// Tolerance apart, either may be right. Stamps then take the later one and deletion
// the earlier, so that nothing expires too soon. A difference that lasts for
// Probation is real, as after a long stop, and the system's clock wins.
//
// It is not offered to other programs.
package clock

import (
	"sync/atomic"
	"time"
)

const (
	// Tolerance is the largest jump that is believed at once.
	Tolerance = time.Hour
	// Probation is how long a node must run before it believes a larger one.
	Probation = time.Hour
)

// Memory is what a Wall passes on to that of the node's next process.
type Memory struct {
	BelievedMs int64         // zero if there was no earlier process
	Doubted    time.Duration // how much of Probation has passed
}

// Wall is one node's time of day. A nil *Wall is the system's clock, never doubted.
type Wall struct {
	skew     func() time.Duration
	origin   time.Time
	originMs atomic.Int64 // the time of day at origin, by the reckoning

	// The caller of Review owns these.
	reviewedAt time.Time
	doubted    time.Duration
}

// New returns a clock that goes on from last. skew, if not nil, says how far it is
// ahead of the system's, so that the nodes of a simulated cluster can disagree.
func New(last Memory, skew func() time.Duration) *Wall {
	now := time.Now()
	w := &Wall{skew: skew, origin: now, reviewedAt: now, doubted: last.Doubted}
	if last.BelievedMs == 0 {
		last.BelievedMs = w.shownMs(now)
	}
	w.originMs.Store(last.BelievedMs)
	return w
}

func (w *Wall) shownMs(now time.Time) int64 {
	if w == nil || w.skew == nil {
		return now.UnixMilli()
	}
	return now.Add(w.skew()).UnixMilli()
}

// read returns what the system's clock shows, and the same again unless that is in doubt.
func (w *Wall) read(now time.Time) (shownMs, believedMs int64) {
	shownMs = w.shownMs(now)
	if w == nil {
		return shownMs, shownMs
	}
	reckonedMs := w.originMs.Load() + now.Sub(w.origin).Milliseconds()
	if max(shownMs-reckonedMs, reckonedMs-shownMs) <= Tolerance.Milliseconds() {
		return shownMs, shownMs
	}
	return shownMs, reckonedMs
}

// NowMs returns the time to stamp things with, in milliseconds since 1970.
func (w *Wall) NowMs() int64 { return w.MsAt(time.Now()) }

// MsAt is NowMs for a caller that has just read time.Now.
func (w *Wall) MsAt(now time.Time) int64 {
	shownMs, believedMs := w.read(now)
	return max(shownMs, believedMs)
}

// ReachedMs returns a time that has surely come: the one to delete things by.
func (w *Wall) ReachedMs() int64 { return w.ReachedMsAt(time.Now()) }

// ReachedMsAt is ReachedMs for a caller that has just read time.Now.
func (w *Wall) ReachedMsAt(now time.Time) int64 {
	shownMs, believedMs := w.read(now)
	return min(shownMs, believedMs)
}

// AgeMs returns how old a timestamp surely is. A jump that is in doubt adds
// nothing to it, but what was stamped after that jump ages as usual.
func (w *Wall) AgeMs(stampMs int64) int64 {
	shownMs, believedMs := w.read(time.Now())
	if believedMs < shownMs && stampMs < (believedMs+shownMs)/2 {
		return believedMs - stampMs
	}
	return shownMs - stampMs
}

// Review counts the time since the last call towards Probation. It returns how far
// the system's clock is ahead of the reckoning, or zero if it is believed. Calls
// must not overlap.
func (w *Wall) Review() (_ Memory, aheadMs int64) {
	now := time.Now()
	shownMs, believedMs := w.read(now)
	w.doubted, w.reviewedAt = w.doubted+now.Sub(w.reviewedAt), now
	if believedMs == shownMs || w.doubted >= Probation {
		believedMs, w.doubted = shownMs, 0
		w.originMs.Store(shownMs - now.Sub(w.origin).Milliseconds())
	}
	return Memory{believedMs, w.doubted}, shownMs - believedMs
}
