package controller

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/rate"
	"github.com/klamm-io/klamm/replica/metadata"
)

// The quota on mutations (KIP-599) limits how many partitions a client creates or deletes. The
// controller keeps the meters, so the quota is the same through whichever brokers the client comes.
// A broker sends the request in an envelope that names the client, but only if it has such a quota.
// The meters are soft state: a new controller gives each client a new burst.
//
// A client that is not in debt gets its topic, however large. One that is in debt is refused, unless
// its version of the request lacks that error. It is then served, and told to pause.

const (
	clientIDTag           = 0 // of the envelope
	defaultMutationBurst  = 11 * time.Second
	maxMutationThrottling = 24 * time.Hour
)

// mutationRefusalVersions has the first version of each API that knows THROTTLING_QUOTA_EXCEEDED.
var mutationRefusalVersions = map[kmsg.Key]int16{kmsg.CreateTopics: 6, kmsg.DeleteTopics: 5, kmsg.CreatePartitions: 3}

// IsMutation reports whether a request creates or deletes partitions, and whether it is refused over its quota.
func IsMutation(req kmsg.Request) (isMutation, isStrict bool) {
	version, isMutation := mutationRefusalVersions[kmsg.Key(req.Key())]
	return isMutation, isMutation && req.GetVersion() >= version
}

// ChargedTo wraps a mutation, which then counts toward a client's quota. The ResponseData of the
// reply is the request's response.
func ChargedTo(user, clientID string, req kmsg.Request) *kmsg.EnvelopeRequest {
	envelope := OnBehalfOf(user, req)
	envelope.UnknownTags.Set(clientIDTag, []byte(clientID))
	return envelope
}

// CreatesTopics reports whether a request is a CreateTopics, as it is or in an envelope.
func CreatesTopics(req kmsg.Request) bool {
	if envelope, ok := req.(*kmsg.EnvelopeRequest); ok {
		req = openEnvelope(envelope)
	}
	_, ok := req.(*kmsg.CreateTopicsRequest)
	return ok
}

// mutationQuota is that of one request. The zero value has no limit.
type mutationQuota struct {
	limit    rate.Limit
	sharers  metadata.QuotaEntity
	isStrict bool
	throttle time.Duration // to report
}

// handleEnvelope decides a request whose outcome depends on who asks.
func (d *decision) handleEnvelope(envelope *kmsg.EnvelopeRequest) *kmsg.EnvelopeResponse {
	req := openEnvelope(envelope)
	var resp kmsg.SetThrottleResponse
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		d.loadMutationQuota(envelope, req)
		resp = d.createTopics(req)
	case *kmsg.CreatePartitionsRequest:
		d.loadMutationQuota(envelope, req)
		resp = d.createPartitions(req)
	case *kmsg.DeleteTopicsRequest:
		d.loadMutationQuota(envelope, req)
		resp = d.deleteTopics(req)
	default:
		return d.changeTokens(string(envelope.RequestPrincipal), req)
	}
	resp.SetThrottle(int32(d.quota.throttle.Milliseconds()))
	return sealEnvelope(req, resp.(kmsg.Response))
}

func (d *decision) loadMutationQuota(envelope *kmsg.EnvelopeRequest, req kmsg.Request) {
	var clientID string
	envelope.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == clientIDTag {
			clientID = string(value)
		}
	})
	q := &d.quota
	q.limit = rate.Limit{Burst: cmp.Or(d.options.MutationBurst, defaultMutationBurst), MaxExcess: maxMutationThrottling}
	q.limit.PerSecond, q.sharers = d.image.ClientRate(metadata.Mutations, string(envelope.RequestPrincipal), clientID)
	_, q.isStrict = IsMutation(req)
}

// chargeMutations comes after every other check of a topic, and before its records.
func (d *decision) chargeMutations(partitions int) error {
	q := &d.quota
	if q.limit.PerSecond == 0 {
		return nil
	}
	if q.isStrict {
		if q.throttle = d.mutations.Charge(q.sharers, q.limit, 0, d.now); q.throttle > 0 {
			return protocol.Errorf(kerr.ThrottlingQuotaExceeded, "the client is over its controller_mutation_rate "+
				"of %v partitions a second; try again in %s", q.limit.PerSecond, q.throttle.Round(time.Millisecond))
		}
	}
	if excess := d.mutations.Charge(q.sharers, q.limit, float64(partitions), d.now); !q.isStrict {
		q.throttle = excess
	}
	return nil
}
