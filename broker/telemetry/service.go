// Package telemetry takes the metrics that clients push (KIP-714), and holds the latest for the
// node's own /metrics. It is Kafka's ClientMetricsManager and an exporter in one.
//
// A client asks which metrics are wanted of it, and then pushes those at an interval, always to the
// same broker. Operators say what is wanted in subscriptions, which are settings in the metadata.
// Start at Service.Subscribe and Service.Push. The package has no goroutine or timer: what has expired
// is dropped by a later request or scrape.
//
// It is not offered to other programs.
package telemetry

import (
	"cmp"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	maxInstances  = 16_384 // as in Kafka
	minLifetime   = time.Minute
	sweepInterval = time.Second
)

// Client is who sent a request.
type Client struct {
	User, ID                      string
	SoftwareName, SoftwareVersion string
	Address, Port                 string
	// Disconnected is closed when its connection ends.
	Disconnected <-chan struct{}
}

// Service is one broker's. The zero value is ready.
type Service struct {
	subscriptions subscriptionCache

	mu        sync.Mutex // guards the rest, and every instance
	instances map[instanceKey]*instance
	sweptAt   time.Time
	heldBytes int // of all series
	dropped   uint64
}

// instanceKey has the user, so that nobody can push in the name of another user's client.
type instanceKey struct {
	user string // as a label
	id   protocol.UUID
}

// instance is one client object, over all its connections.
type instance struct {
	pacing
	expires time.Time
	report  Report
}

// pacing is what decides whether a request comes in turn. It starts anew when any
// subscription changes, or the connection that began it ends.
type pacing struct {
	subscriptions *subscriptionSet
	disconnected  <-chan struct{}

	lastAsked, lastPushed time.Time
	mayPushEarly          bool // the first push after a question is jittered
	mayAskEarly           bool // an error has told it to ask again
	isTerminating         bool
}

// Subscribe answers GetTelemetrySubscriptions.
func (s *Service) Subscribe(
	image *metadata.Image, settings *config.Values, client Client, request *kmsg.GetTelemetrySubscriptionsRequest,
) *kmsg.GetTelemetrySubscriptionsResponse {
	id := protocol.UUID(request.ClientInstanceID)
	if id.IsZero() {
		id = protocol.NewUUID()
	}
	wanted := s.subscriptions.at(image, settings).of(id, client)
	s.mu.Lock()
	defer s.mu.Unlock()
	in, now := s.instanceLocked(id, client, wanted), time.Now()
	if min(now.Sub(in.lastAsked), now.Sub(in.lastPushed)) >= wanted.interval {
		in.lastAsked, in.mayPushEarly = now, true
	} else if !in.mayAskEarly {
		return &kmsg.GetTelemetrySubscriptionsResponse{ErrorCode: kerr.ThrottlingQuotaExceeded.Code}
	}
	in.mayAskEarly = false
	return &kmsg.GetTelemetrySubscriptionsResponse{
		ClientInstanceID: id, SubscriptionID: wanted.id, RequestedMetrics: wanted.prefixes,
		PushIntervalMillis: int32(wanted.interval.Milliseconds()),
		TelemetryMaxBytes:  int32(config.TelemetryMaxBytes.Get(settings)),
		DeltaTemporality:   true,
		AcceptedCompressionTypes: []int8{ // the best first
			int8(record.Zstd), int8(record.LZ4), int8(record.Gzip), int8(record.Snappy),
		},
	}
}

// Push carries out a PushTelemetry. It keeps none of the request's bytes.
func (s *Service) Push(
	image *metadata.Image, settings *config.Values, client Client, request *kmsg.PushTelemetryRequest,
) error {
	id := protocol.UUID(request.ClientInstanceID)
	if id.IsZero() || id == (protocol.UUID{15: 1}) {
		return protocol.Errorf(kerr.InvalidRequest, "the client instance id %s is reserved", id)
	}
	wanted, maxBytes := s.subscriptions.at(image, settings).of(id, client), config.TelemetryMaxBytes.Get(settings)
	s.mu.Lock()
	err := s.instanceLocked(id, client, wanted).admit(request, wanted, maxBytes)
	s.mu.Unlock()
	if err != nil || len(request.Metrics) == 0 {
		return err
	}
	pushed := pushedSeries{prefixes: wanted.prefixes}
	data, err := record.Inflate(record.Codec(request.CompressionType), request.Metrics, maxBytes)
	if err == nil {
		err = readOTLP(data, &pushed)
	}
	if err != nil {
		return protocol.Errorf(kerr.InvalidRecord, "the metrics cannot be read: %v", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.storeLocked(s.instanceLocked(id, client, wanted), id, client, &pushed)
	return nil
}

// admit makes Kafka's checks, in its order. As there, a push that fails a later one has used its turn.
func (p *pacing) admit(request *kmsg.PushTelemetryRequest, wanted subscription, maxBytes int) error {
	wasTerminating, now := p.isTerminating, time.Now()
	p.isTerminating, p.mayAskEarly = request.Terminating, false
	if wasTerminating {
		return protocol.Errorf(kerr.InvalidRequest, "the client has already sent its last push")
	}
	if p.mayPushEarly || now.Sub(p.lastPushed) >= wanted.interval {
		p.lastPushed, p.mayPushEarly = now, false
	} else if !request.Terminating {
		return kerr.ThrottlingQuotaExceeded
	}
	switch codec := record.Codec(request.CompressionType); {
	case request.SubscriptionID != wanted.id:
		p.mayAskEarly = true
		return kerr.UnknownSubscriptionID
	case codec < record.None || codec > record.Zstd:
		p.mayAskEarly = true
		return kerr.UnsupportedCompressionType
	case len(request.Metrics) > maxBytes:
		return protocol.Errorf(kerr.TelemetryTooLarge,
			"the metrics have %d bytes; telemetry.max.bytes is %d", len(request.Metrics), maxBytes)
	}
	return nil
}

// instanceLocked finds or makes an instance, and prolongs its life.
func (s *Service) instanceLocked(id protocol.UUID, client Client, wanted subscription) *instance {
	now, key := time.Now(), instanceKey{labelValue(client.User), id}
	s.sweepLocked(now)
	in := s.instances[key]
	if in == nil {
		in = &instance{}
		s.makeRoomLocked()
		s.instances[key] = in
	}
	if in.subscriptions != wanted.from || in.hasDisconnected() {
		in.pacing = pacing{subscriptions: wanted.from, disconnected: client.Disconnected}
	}
	in.expires = now.Add(max(3*wanted.interval, minLifetime))
	if in.isTerminating {
		in.expires = now.Add(minLifetime)
	}
	return in
}

func (p *pacing) hasDisconnected() bool {
	select {
	case <-p.disconnected:
		return true
	default:
		return false
	}
}

func (s *Service) sweepLocked(now time.Time) {
	if now.Sub(s.sweptAt) < sweepInterval {
		return
	}
	s.sweptAt = now
	for key, in := range s.instances {
		if now.After(in.report.expires) {
			s.heldBytes -= in.report.bytes
			in.report = Report{}
		}
		if in.report.Series == nil && (now.After(in.expires) || in.hasDisconnected()) {
			delete(s.instances, key)
		}
	}
}

// makeRoomLocked forgets an instance if there are too many, and of a few at random one that has no series.
// Its client notices nothing.
func (s *Service) makeRoomLocked() {
	if s.instances == nil {
		s.instances = map[instanceKey]*instance{}
	}
	if len(s.instances) < maxInstances {
		return
	}
	patience := 16
	for key, in := range s.instances {
		if patience--; in.report.Series == nil || patience == 0 {
			s.heldBytes -= in.report.bytes
			delete(s.instances, key)
			return
		}
	}
}

func (s *Service) storeLocked(in *instance, id protocol.UUID, client Client, pushed *pushedSeries) {
	s.heldBytes -= in.report.bytes
	labels := []string{
		labelValue(client.User), labelValue(client.ID), id.String(),
		labelValue(cmp.Or(client.SoftwareName, unknownSoftware)),
		labelValue(cmp.Or(client.SoftwareVersion, unknownSoftware)),
	}
	in.report = in.report.next(labels, pushed, in.expires, maxHeldBytes-s.heldBytes)
	s.heldBytes += in.report.bytes
	s.dropped += uint64(pushed.dropped)
}

// Reports returns the latest from each client, and how many pushed values have been left out so far.
func (s *Service) Reports() (reports []Report, dropped uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweepLocked(time.Now())
	for _, in := range s.instances {
		if len(in.report.Series) > 0 {
			reports = append(reports, in.report)
		}
	}
	return reports, s.dropped
}
