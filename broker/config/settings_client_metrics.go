package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DefaultPushInterval is also the longest at which a client is told to push or to ask again.
const DefaultPushInterval = 5 * time.Minute

// The attributes by which a subscription selects clients.
const (
	MatchInstanceID      = "client_instance_id"
	MatchClientID        = "client_id"
	MatchSoftwareName    = "client_software_name"
	MatchSoftwareVersion = "client_software_version"
	MatchSourceAddress   = "client_source_address"
	MatchSourcePort      = "client_source_port"
)

var matchAttributes = []string{
	MatchInstanceID, MatchClientID, MatchSoftwareName, MatchSoftwareVersion, MatchSourceAddress, MatchSourcePort,
}

// TelemetryMaxBytes bounds a push.
var TelemetryMaxBytes = define(areaNetwork, intType, "telemetry.max.bytes", "1048576",
	"The most bytes of metrics that a client may push at once, compressed or not.", atLeast(1))

var clientMetricsKind = defineKind(
	kmsg.ConfigResourceTypeClientMetrics, "client metrics subscription", kmsg.ConfigSourceClientMetricsConfig)

// A subscription to clients' metrics (KIP-714).
var (
	ClientMetricsPrefixes = defineOn(clientMetricsKind, listType, "metrics", "",
		"The beginnings of the names of the metrics that are wanted, or * for all.", distinct, noBlankItems)
	ClientMetricsInterval = defineOn(clientMetricsKind, intMillis, "interval.ms",
		strconv.FormatInt(DefaultPushInterval.Milliseconds(), 10),
		"How often a client pushes them. Above the default, the default applies.", between(100, 3_600_000))
	ClientMetricsMatch = defineOn(clientMetricsKind, listType, "match", "",
		"Which clients, as ATTRIBUTE=PATTERN. Every pattern must match the whole of its attribute, which is one of "+
			strings.Join(matchAttributes, ", ")+". If unset, all clients.", distinct, noBlankItems)
)

// ClientMetrics returns the settings of a subscription that has these of its own.
func (v *Values) ClientMetrics(overrides map[string]string) *ResourceValues {
	return &ResourceValues{kind: clientMetricsKind, broker: v, overrides: overrides}
}

// ValidateClientMetrics checks the whole set of a subscription's settings. As in Kafka, an unknown
// name and an interval out of range are invalid requests, and other faults are invalid settings.
func (v *Values) ValidateClientMetrics(configs map[string]string) error {
	for name, text := range configs {
		d := clientMetricsKind.byName[name]
		_, notNumber := parseValue(kmsg.ConfigTypeInt, strings.TrimSpace(text))
		err := clientMetricsKind.validate(map[string]string{name: text})
		if err != nil && (d == nil || d == ClientMetricsInterval.def && notNumber == nil) {
			return protocol.Errorf(kerr.InvalidRequest, "%s", *protocol.Message(err))
		}
	}
	if err := clientMetricsKind.validate(configs); err != nil {
		return err
	}
	_, err := ParseClientMatch(ClientMetricsMatch.Get(v.ClientMetrics(configs)))
	return err
}

// ParseClientMatch returns the patterns of a subscription by attribute.
func ParseClientMatch(items []string) (map[string]*regexp.Regexp, error) {
	patterns := map[string]*regexp.Regexp{}
	for _, item := range items {
		attribute, pattern, _ := strings.Cut(item, "=")
		attribute, pattern = strings.TrimSpace(attribute), strings.TrimSpace(pattern)
		_, err := regexp.Compile(pattern) // by itself, so that it cannot break out of the group below
		if !slices.Contains(matchAttributes, attribute) || pattern == "" || strings.Contains(pattern, "=") {
			err = fmt.Errorf("write ATTRIBUTE=PATTERN, for one of %s", strings.Join(matchAttributes, ", "))
		}
		if err == nil {
			patterns[attribute], err = regexp.Compile("^(?:" + pattern + ")$")
		}
		if err != nil {
			return nil, protocol.Errorf(kerr.InvalidConfig, "match has %.200q: %.300v", item, err)
		}
	}
	return patterns, nil
}
