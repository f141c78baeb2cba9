package api

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
)

// quota holds a connection to its client's byte rates (KIP-13) and request time (see request_time.go).
// Each reply reports the throttle time. The connection then rests for as long, whether or not the client does.
type quota struct {
	quotas   *auth.Quotas
	isExempt bool
	time     timeQuota
	pause    time.Duration // owed after the request in hand

	// These are of the latest charge of bytes.
	traffic        auth.Traffic
	user, clientID string
	// mayOweMore says that its pause was the longest there is. Without another
	// look at the debt, large enough requests would beat any quota.
	mayOweMore bool
}

// chargeQuota is for a handler that has moved records. It returns the throttle time to report.
func chargeQuota(c *call, traffic auth.Traffic, bytes int) (millis int32) {
	q := &c.session.quota
	if q.isExempt {
		return 0
	}
	q.traffic, q.user, q.clientID = traffic, c.principal.User, c.clientID
	q.pause = q.quotas.Charge(c.view.Image, traffic, q.user, q.clientID, bytes)
	q.mayOweMore = q.pause == auth.MaxThrottle
	return q.throttleMillis()
}

// throttleMillis adds the pause for the time that earlier requests took. The one in hand is yet to be charged.
func (q *quota) throttleMillis() int32 {
	if q.time.percentage > 0 {
		q.pause = max(q.pause, q.quotas.ChargeTime(q.time.sharers, q.time.percentage, 0))
	}
	return int32(q.pause / time.Millisecond)
}

// reportThrottle tells a client with a quota on request time how long it will be held.
func (q *quota) reportThrottle(response kmsg.Response) {
	if q.time.percentage == 0 {
		return
	}
	millis := q.throttleMillis()
	if field, has := response.(interface {
		kmsg.ThrottleResponse
		kmsg.SetThrottleResponse
	}); has {
		reported, _ := field.Throttle()
		field.SetThrottle(max(reported, millis))
	}
}

// nextPause returns the rest that the connection owes, and takes it as paid.
func (q *quota) nextPause(latest func() *View) time.Duration {
	pause := q.pause
	if pause == 0 && q.mayOweMore {
		pause = q.quotas.Charge(latest().Image, q.traffic, q.user, q.clientID, 0)
		q.mayOweMore = pause == auth.MaxThrottle
	}
	q.pause = 0
	return pause
}

// fetchAllowance returns the most bytes of records for one response: fetch.max.bytes, or a
// second of the client's quota, so that its rate is even.
func fetchAllowance(c *call) int {
	maxBytes := config.FetchMaxBytes.Get(c.view.Settings)
	rate, _ := c.view.Image.ClientRate(auth.Fetched, c.principal.User, c.clientID)
	if rate > 0 && !c.session.quota.isExempt {
		return int(min(rate, float64(maxBytes)))
	}
	return maxBytes
}
