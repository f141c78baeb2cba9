package tools

import "time"

// Time returns the time of a position that was given as a time or an age.
func (p Position) Time() (t time.Time, ok bool) { return time.UnixMilli(p.value), p.kind == atTime }
