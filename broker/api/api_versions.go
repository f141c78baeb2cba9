package api

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxAPIVersionsVersion = 5

	metadataVersionFeature = "metadata.version"
	// metadataVersionLevel is Kafka's 4.4-IV2, the level of a new Kafka 4.4
	// cluster. Admin tools read it to decide which features to offer.
	metadataVersionLevel = 33
)

func init() {
	register(spec{0, maxAPIVersionsVersion, smallRequestBytes}, apiVersions)
	registerFeature(metadataVersionFeature, metadataVersionLevel)
	registerFeature("eligible.leader.replicas.version", 1)
}

func apiVersions(_ context.Context, c *caller, request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	if refusal := c.checkHandshake(request); refusal != nil {
		response.ErrorCode = refusal.Code
		return response
	}
	release := c.pretended()
	for _, served := range Served() {
		key := kmsg.ApiVersionsResponseApiKey{ApiKey: served.Key, MinVersion: served.MinVersion, MaxVersion: served.MaxVersion}
		if served.Key == kmsg.Produce.Int16() {
			// As in Kafka: librdkafka before 2.11.1 compresses only if 0 is in range.
			key.MinVersion = 0
		}
		if release != nil {
			key.MaxVersion = min(key.MaxVersion, release.MaxVersion(served.Key))
		}
		if key.MaxVersion >= served.MinVersion {
			response.ApiKeys = append(response.ApiKeys, key)
		}
	}
	response.FinalizedFeaturesEpoch = int64(c.view.Image.Index())
	for _, name := range slices.Sorted(maps.Keys(features)) {
		level := features[name] // levels are fixed, so each is the only one supported
		if release != nil {
			if level = min(level, release.FeatureLevel(name)); level == 0 {
				continue
			}
		}
		response.SupportedFeatures = append(response.SupportedFeatures,
			kmsg.ApiVersionsResponseSupportedFeature{Name: name, MinVersion: level, MaxVersion: level})
		response.FinalizedFeatures = append(response.FinalizedFeatures,
			kmsg.ApiVersionsResponseFinalizedFeature{Name: name, MinVersionLevel: level, MaxVersionLevel: level})
	}
	return response
}

func (c *caller) checkHandshake(request *kmsg.ApiVersionsRequest) *kerr.Error {
	if request.Version >= 3 && (!isSoftwareLabel(request.ClientSoftwareName) || !isSoftwareLabel(request.ClientSoftwareVersion)) {
		return kerr.InvalidRequest
	}
	if request.Version < 5 {
		return nil
	}
	// From v5 a client may say which broker it believes it has reached.
	switch {
	case (request.ClusterID == nil) != (request.NodeID == -1):
		return kerr.InvalidRequest
	case request.ClusterID != nil && (*request.ClusterID != c.view.Image.ClusterID() || request.NodeID != c.NodeID):
		return kerr.RebootstrapRequired
	}
	return nil
}

// isSoftwareLabel accepts letters and digits, with dots and dashes between them.
func isSoftwareLabel(label string) bool {
	for i, c := range label {
		isAlphanumeric := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
		isInnerPunctuation := (c == '.' || c == '-') && i > 0 && i < len(label)-1
		if !isAlphanumeric && !isInnerPunctuation {
			return false
		}
	}
	return label != ""
}

// unsupportedAPIVersions answers a client that is newer than we are, in the
// version 0 layout that every client can read.
func (c *caller) unsupportedAPIVersions() *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = kerr.UnsupportedVersion.Code
	key := kmsg.ApiVersionsResponseApiKey{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: maxAPIVersionsVersion}
	if release := c.pretended(); release != nil {
		key.MaxVersion = min(key.MaxVersion, release.MaxVersion(key.ApiKey))
	}
	if key.MaxVersion >= 3 { // earlier releases do not say which versions they have
		response.ApiKeys = append(response.ApiKeys, key)
	}
	return response
}
