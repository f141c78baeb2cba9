// Package meter counts what a broker does. Counting is a few atomic additions
// and allocates nothing; whoever reports the counts reads them when asked.
//
// It is not offered to other programs.
package meter

import "sync/atomic"

// Broker holds the counts of one broker since it started. The zero value is ready.
type Broker struct {
	Requests Requests
	Traffic  Traffic

	// These concern the partitions that the broker leads.
	ISRShrinks, ISRExpands, LeadershipsGained atomic.Uint64
}
