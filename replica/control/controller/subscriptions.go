package controller

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// maxSubscriptions bounds the work of a request for client telemetry, which is matched against them all.
const maxSubscriptions = 1_000

// subscriptionRoom counts the subscriptions to client metrics that one request adds.
type subscriptionRoom struct {
	image *metadata.Image
	added int
}

func (s *subscriptionRoom) take(r metadata.Resource, configs map[string]string) error {
	if r.Type != kmsg.ConfigResourceTypeClientMetrics || len(configs) == 0 || s.image.Configs(r) != nil {
		return nil
	}
	if len(maps.Collect(s.image.ConfigsOfType(r.Type)))+s.added >= maxSubscriptions {
		return protocol.Errorf(kerr.PolicyViolation, "a cluster may have %d subscriptions", maxSubscriptions)
	}
	s.added++
	return nil
}
