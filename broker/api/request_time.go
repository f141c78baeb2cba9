package api

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/replica/metadata"
)

// The quota on request time (KIP-124) must not count what a request waits for: records, other members,
// a sync, the controller. Kafka's handlers give their thread back to wait. Ours wait on their goroutine,
// and Go keeps no CPU time for one. So the goroutine is tied to its thread while the handler runs, and
// is charged that thread's CPU time.
//
// A request that waits then holds a thread, so only a few of each API are measured at once. Any other
// is charged what its connection's last of that API took, or failing that the broker's last.

const (
	maxMeasuredPerAPI = 32
	// transportTime stands for reading a request and sending its reply, which happen outside the handler.
	transportTime = 10 * time.Microsecond
)

// RequestTimes is what a broker's connections share to measure requests. The zero value is ready.
type RequestTimes struct {
	byKey [kmsg.MaxKey + 16]struct { // a few APIs are newer than kmsg
		measuring atomic.Int32
		lastNanos atomic.Int64
	}
}

// timeQuota is one connection's request_percentage.
type timeQuota struct {
	// percentage is zero unless the request in hand is charged.
	percentage float64
	sharers    metadata.QuotaEntity
	lastTook   map[int16]time.Duration // by API
}

// load finds the quota of the request in hand. Logins have none, and nor has what nodes ask of each other.
func (t *timeQuota) load(c *call) (isCharged bool) {
	t.percentage, t.sharers = c.view.Image.ClientRate(metadata.RequestTime, c.principal.User, c.clientID)
	if t.percentage > 0 && (c.session.quota.isExempt || isLogin(c) || isFromNode(c)) {
		t.percentage = 0
	}
	return t.percentage > 0
}

func isLogin(c *call) bool {
	return !c.session.login.IsLoggedIn() || c.route.login == auth.StartsLogin || c.route.login == auth.ContinuesLogin
}

func isFromNode(c *call) bool {
	return fault.IsNode(c.clientID) && c.principal.mayOnCluster(opClusterAction)
}

// measure begins to time a request. The function that it returns charges it, on the same goroutine.
func (t *timeQuota) measure(key int16, times *RequestTimes, quotas *auth.Quotas) (charge func()) {
	api := &times.byKey[int(key)%len(times.byKey)]
	if api.measuring.Add(1) > maxMeasuredPerAPI {
		api.measuring.Add(-1)
		took, isKnown := t.lastTook[key]
		if !isKnown {
			took = time.Duration(api.lastNanos.Load())
		}
		return func() { quotas.ChargeTime(t.sharers, t.percentage, took+transportTime) }
	}
	runtime.LockOSThread()
	began := threadTime()
	return func() {
		took := threadTime() - began
		runtime.UnlockOSThread()
		api.measuring.Add(-1)
		api.lastNanos.Store(int64(took))
		if t.lastTook == nil {
			t.lastTook = map[int16]time.Duration{}
		}
		t.lastTook[key] = took
		quotas.ChargeTime(t.sharers, t.percentage, took+transportTime)
	}
}
