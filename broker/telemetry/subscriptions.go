package telemetry

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	allMetrics      = "*"
	unknownSoftware = "unknown" // as Kafka calls a client that has not said
)

// subscriptionSet is all of a cluster's subscriptions. It is immutable.
type subscriptionSet struct {
	configs map[string]map[string]string // by name
	rules   []rule
}

// rule is one subscription as an operator gave it.
type rule struct {
	prefixes []string
	interval time.Duration
	match    map[string]*regexp.Regexp // by attribute of the client
}

// subscription is what all rules together want of one client.
type subscription struct {
	from     *subscriptionSet
	id       int32
	prefixes []string
	interval time.Duration
}

// subscriptionCache compiles the subscriptions when they have changed.
type subscriptionCache struct {
	last atomic.Pointer[subscriptionSet]
}

func (c *subscriptionCache) at(image *metadata.Image, settings *config.Values) *subscriptionSet {
	configs := maps.Collect(image.ConfigsOfType(kmsg.ConfigResourceTypeClientMetrics))
	if last := c.last.Load(); last != nil && maps.EqualFunc(last.configs, configs, maps.Equal) {
		return last
	}
	set := &subscriptionSet{configs: configs}
	for _, own := range configs {
		values := settings.ClientMetrics(own)
		// One that this release cannot read selects nobody, rather than everybody.
		if match, err := config.ParseClientMatch(config.ClientMetricsMatch.Get(values)); err == nil {
			set.rules = append(set.rules,
				rule{config.ClientMetricsPrefixes.Get(values), config.ClientMetricsInterval.Get(values), match})
		}
	}
	c.last.Store(set)
	return set
}

// of gives a client the metrics of every rule that matches it, at the shortest of their intervals.
func (s *subscriptionSet) of(instanceID protocol.UUID, client Client) subscription {
	attributes := map[string]string{
		config.MatchInstanceID: instanceID.String(), config.MatchClientID: client.ID,
		config.MatchSoftwareName:    cmp.Or(client.SoftwareName, unknownSoftware),
		config.MatchSoftwareVersion: cmp.Or(client.SoftwareVersion, unknownSoftware),
		config.MatchSourceAddress:   client.Address, config.MatchSourcePort: client.Port,
	}
	wanted := subscription{from: s, interval: config.DefaultPushInterval}
	for _, r := range s.rules {
		if r.matches(attributes) {
			wanted.prefixes, wanted.interval = append(wanted.prefixes, r.prefixes...), min(wanted.interval, r.interval)
		}
	}
	slices.Sort(wanted.prefixes)
	if wanted.prefixes = slices.Compact(wanted.prefixes); slices.Contains(wanted.prefixes, allMetrics) {
		wanted.prefixes = []string{allMetrics}
	}
	// Every broker arrives at the same id, so a client that moves to another need not ask again.
	wanted.id = int32(crc32.ChecksumIEEE(fmt.Appendf(nil, "%s %q %d", instanceID, wanted.prefixes, wanted.interval)))
	return wanted
}

func (r rule) matches(attributes map[string]string) bool {
	for name, pattern := range r.match {
		if !pattern.MatchString(attributes[name]) {
			return false
		}
	}
	return true
}
