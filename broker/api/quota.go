package api

import (
	"time"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
)

// quota holds a connection to its client's byte rates (KIP-13). A handler charges what it has moved and
// reports the throttle time. The connection then rests for as long, whether or not the client does.
type quota struct {
	quotas   *auth.Quotas
	isExempt bool

	// These are of the latest charge.
	traffic        auth.Traffic
	user, clientID string
	pause          time.Duration
	// mayOweMore says that the last pause was the longest there is. Without another
	// look at the debt, large enough requests would beat any quota.
	mayOweMore bool
}

// chargeQuota returns the throttle time to report.
func chargeQuota(c *call, traffic auth.Traffic, bytes int) (millis int32) {
	q := &c.session.quota
	if q.isExempt {
		return 0
	}
	q.traffic, q.user, q.clientID, q.mayOweMore = traffic, c.principal.User, c.clientID, false
	q.pause = q.quotas.Charge(c.view.Image, traffic, q.user, q.clientID, bytes)
	return int32(q.pause / time.Millisecond)
}

// nextPause returns the rest that the connection owes, and takes it as paid.
func (q *quota) nextPause(latest func() *View) time.Duration {
	pause := q.pause
	if q.mayOweMore {
		pause = q.quotas.Charge(latest().Image, q.traffic, q.user, q.clientID, 0)
	}
	q.pause, q.mayOweMore = 0, pause == auth.MaxThrottle
	return pause
}

// fetchAllowance returns the most bytes of records for one response: fetch.max.bytes, or a
// second of the client's quota, so that its rate is even.
func fetchAllowance(c *call) int {
	maxBytes := config.FetchMaxBytes.Get(c.view.Settings)
	rate := auth.Rate(c.view.Image, auth.Fetched, c.principal.User, c.clientID)
	if rate > 0 && !c.session.quota.isExempt {
		return int(min(rate, int64(maxBytes)))
	}
	return maxBytes
}
