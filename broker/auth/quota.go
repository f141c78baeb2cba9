package auth

import (
	"time"

	"github.com/klamm-io/klamm/protocol/rate"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Traffic is a direction that has its own quota.
type Traffic = metadata.QuotaKind

// The directions.
const (
	Produced = metadata.ProduceBytes
	Fetched  = metadata.FetchBytes
)

const (
	// MaxThrottle bounds one pause for bytes. The rest of the debt is owed afterwards.
	MaxThrottle = 30 * time.Second
	// maxTimeThrottle bounds the pause for request time, as in Kafka, so that heartbeats still get through.
	maxTimeThrottle = time.Second
	// timeBurst is the span over which Kafka averages request time.
	timeBurst = 10 * time.Second
)

// Quotas meters one broker's clients. The zero value is ready.
type Quotas struct {
	produced, fetched, requestTime rate.Meters[metadata.QuotaEntity]
}

// Charge counts bytes that have been moved, and returns how long the client must pause.
func (q *Quotas) Charge(image *metadata.Image, traffic Traffic, user, clientID string, bytes int) time.Duration {
	perSecond, sharers := image.ClientRate(traffic, user, clientID)
	if perSecond == 0 {
		return 0
	}
	meters := &q.fetched
	if traffic == Produced {
		meters = &q.produced
	}
	limit := rate.Limit{PerSecond: perSecond, Burst: time.Second, MaxExcess: time.Hour}
	return min(meters.Charge(sharers, limit, float64(bytes), time.Now()), MaxThrottle)
}

// ChargeTime counts the time that requests took against a request_percentage, and returns
// how long the client must pause.
func (q *Quotas) ChargeTime(sharers metadata.QuotaEntity, percentage float64, took time.Duration) time.Duration {
	limit := rate.Limit{PerSecond: percentage, Burst: timeBurst, MaxExcess: timeBurst}
	return min(q.requestTime.Charge(sharers, limit, 100*took.Seconds(), time.Now()), maxTimeThrottle)
}
