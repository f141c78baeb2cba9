// Package clock is the seam between a node and the time of day, so that the
// nodes of one simulated cluster can disagree about it.
//
// The time of day is for what is stored or sent: timestamps, and the ages
// reckoned from them. It differs between nodes and can jump either way. A wait or
// a timeout within one process uses package time, whose monotonic clock does neither.
//
// It is not offered to other programs.
package clock

import (
	"sync/atomic"
	"time"
)

// Wall is one node's time of day. A nil *Wall is the system's.
type Wall struct{ offsetMs atomic.Int64 }

// NowMs returns the milliseconds since 1970.
func (w *Wall) NowMs() int64 { return w.MsAt(time.Now()) }

// MsAt is NowMs for a caller that has just read time.Now.
func (w *Wall) MsAt(now time.Time) int64 {
	if w == nil {
		return now.UnixMilli()
	}
	return now.UnixMilli() + w.offsetMs.Load()
}

// Set makes the clock jump to that far ahead of the system's.
func (w *Wall) Set(ahead time.Duration) { w.offsetMs.Store(ahead.Milliseconds()) }
