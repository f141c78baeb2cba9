package auth

import (
	"maps"
	"math"
	"sync"
	"time"

	"github.com/klamm-io/klamm/replica/metadata"
)

// Traffic is a direction that has its own quota.
type Traffic bool

// The directions.
const (
	Produced Traffic = true
	Fetched  Traffic = false
)

const (
	// quotaBurst is how far ahead of its rate a client may get unthrottled.
	quotaBurst = time.Second
	// MaxThrottle bounds one pause. The rest of the debt is owed afterwards.
	MaxThrottle = 30 * time.Second
	maxDebt     = time.Hour
	maxMeters   = 100_000
)

// Quotas meters the bytes of one broker's clients. The zero value is ready.
type Quotas struct {
	mu     sync.Mutex
	meters map[meterKey]meter
	// sweepAt is the number of meters at which those without debt are dropped.
	sweepAt int
}

// meterKey is shared by all clients that a quota counts together.
type meterKey struct {
	traffic Traffic
	client  metadata.QuotaEntity
}

// meter holds when the bytes so far will have been paid for at the given rate.
type meter struct {
	rate      int64
	paidUntil time.Time
}

// Rate returns the bytes per second that a client may move, or 0 for no limit.
func Rate(image *metadata.Image, traffic Traffic, user, clientID string) int64 {
	rate, _ := quotaOf(image, traffic, user, clientID)
	return rate
}

// quotaOf finds the most specific quota. A default applies to each user or
// client id apart, and a half that the quota leaves out does not divide it.
func quotaOf(image *metadata.Image, traffic Traffic, user, clientID string) (rate int64, key meterKey) {
	if image.QuotaCount() == 0 {
		return 0, key
	}
	client := metadata.QuotaEntity{User: metadata.QuotaNamed(new(user)), ClientID: metadata.QuotaNamed(new(clientID))}
	for _, userPart := range []metadata.QuotaName{client.User, metadata.QuotaDefault, metadata.QuotaAbsent} {
		for _, clientPart := range []metadata.QuotaName{client.ClientID, metadata.QuotaDefault, metadata.QuotaAbsent} {
			quota := image.Quota(metadata.QuotaEntity{User: userPart, ClientID: clientPart})
			if rate = quota.FetchRate; traffic == Produced {
				rate = quota.ProduceRate
			}
			if rate == 0 {
				continue
			}
			if userPart == metadata.QuotaAbsent {
				client.User = metadata.QuotaAbsent
			}
			if clientPart == metadata.QuotaAbsent {
				client.ClientID = metadata.QuotaAbsent
			}
			return rate, meterKey{traffic, client}
		}
	}
	return 0, key
}

// Charge counts bytes that have been moved, and returns how long the client must pause.
func (q *Quotas) Charge(image *metadata.Image, traffic Traffic, user, clientID string, bytes int) time.Duration {
	rate, key := quotaOf(image, traffic, user, clientID)
	if rate == 0 {
		return 0
	}
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	m, known := q.meters[key]
	if !known && !q.makeRoom(now) {
		key.client = metadata.QuotaEntity{} // the overflow shares one meter
		m = q.meters[key]
	}
	// A debt is in bytes, so a new rate pays it off at its own pace.
	debtSeconds := max(m.paidUntil.Sub(now).Seconds(), 0)*float64(m.rate)/float64(rate) + float64(bytes)/float64(rate)
	debt := time.Duration(math.Min(debtSeconds, maxDebt.Seconds()) * float64(time.Second))
	q.meters[key] = meter{rate: rate, paidUntil: now.Add(debt)}
	return min(max(debt-quotaBurst, 0), MaxThrottle)
}

func (q *Quotas) makeRoom(now time.Time) bool {
	if q.meters == nil {
		q.meters = map[meterKey]meter{}
	}
	if len(q.meters) >= q.sweepAt {
		maps.DeleteFunc(q.meters, func(_ meterKey, m meter) bool { return m.paidUntil.Before(now) })
		q.sweepAt = min(2*len(q.meters)+64, maxMeters)
	}
	return len(q.meters) < maxMeters
}
