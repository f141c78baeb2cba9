package server

import (
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/protocol/rate"
)

const (
	// connectionBurst is the span over which Kafka averages a rate of connections.
	connectionBurst = 10 * time.Second
	// maxRefusalDelay and maxDelayedRefusals bound the connections that wait to be closed.
	maxRefusalDelay    = time.Second
	maxDelayedRefusals = 64
)

// connectionRates holds new connections to their rates (KIP-612). Over the rate of the broker or of a
// listener, the listener waits before it takes more. Over that of an address, the connection is closed,
// since a wait would hold up other addresses. It is kept for a moment first, which slows a client's retries.
type connectionRates struct {
	ofAddress  rate.Meters[netip.Addr]
	ofListener rate.Meters[string] // the whole broker is the listener ""
	delayed    atomic.Int32
}

func connectionLimit(perSecond float64) rate.Limit {
	return rate.Limit{PerSecond: perSecond, Burst: connectionBurst, MaxExcess: connectionBurst}
}

// admit counts a connection unless its address is over its rate. delay is then how long to keep it.
func (r *connectionRates) admit(address netip.Addr, perSecond float64) (delay time.Duration, err error) {
	if perSecond == 0 {
		return 0, nil
	}
	limit, now := connectionLimit(perSecond), time.Now()
	excess := r.ofAddress.Charge(address, limit, 1, now)
	if excess == 0 {
		return 0, nil
	}
	r.ofAddress.Charge(address, limit, -1, now)
	return min(excess, maxRefusalDelay),
		fmt.Errorf("the address is over its connection_creation_rate of %v a second", perSecond)
}

// pause counts a connection, and returns how long its listener must wait before it serves it.
func (r *connectionRates) pause(listener string, limits ConnectionLimits) time.Duration {
	charge := func(name string, perSecond float64) time.Duration {
		if perSecond == 0 {
			return 0
		}
		return r.ofListener.Charge(name, connectionLimit(perSecond), 1, time.Now())
	}
	return max(charge("", limits.Rate), charge(listener, limits.ListenerRate))
}
