package server

import "time"

// deadline is one direction's deadline on a connection. Moving a timer for each request would cost
// a busy connection a few percent of its time, so a deadline may be late by a thousandth.
type deadline struct {
	set func(time.Time) error
	at  time.Time
}

// extend allows at least timeout from now, or any time if that is not positive.
func (d *deadline) extend(timeout time.Duration) error {
	if timeout <= 0 {
		return d.moveTo(time.Time{})
	}
	slack := timeout / 1000
	if spare := time.Until(d.at) - timeout; !d.at.IsZero() && spare >= 0 && spare <= slack {
		return nil
	}
	return d.moveTo(time.Now().Add(timeout).Add(slack))
}

func (d *deadline) moveTo(at time.Time) error {
	d.at = at
	return d.set(at)
}
