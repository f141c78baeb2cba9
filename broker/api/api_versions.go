package api

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/fault"
)

// ApiVersions is a client's first request. It lists the registered APIs with their versions (KIP-35).
//
//	v1  throttle time
//	v2  answers before throttling
//	v3  flexible; the client's software and its version (KIP-511); feature levels (KIP-584)
//	v4  a feature's lowest supported level may be 0
//	v5  the client may say which cluster and node it expects (KIP-1242)
func init() {
	register(apiVersions, spec{
		versions:      versions{0, maxAPIVersionsVersion},
		maxBytes:      smallRequestBytes,
		login:         auth.BeforeLogin,
		refuseVersion: unsupportedAPIVersions,
		faults: fault.API{FitRefusal: func(refusal kmsg.Response) {
			if r := refusal.(*kmsg.ApiVersionsResponse); r.ErrorCode == kerr.UnsupportedVersion.Code {
				r.Version = 0 // the layout in which clients expect this error
			}
		}},
	})
	registerFeature(metadataVersionFeature, metadataVersionLevel)
	registerFeature("eligible.leader.replicas.version", 1)
}

const (
	apiVersionsSoftwareVersion  = 3
	apiVersionsNodeCheckVersion = 5
	maxAPIVersionsVersion       = 5
)

const (
	metadataVersionFeature = "metadata.version"
	// metadataVersionLevel is Kafka's 4.4-IV2, the level of a new Kafka 4.4
	// cluster. Admin tools read it to decide which features to offer.
	metadataVersionLevel = 33
)

func apiVersions(_ context.Context, c *call, request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	if refusal := checkAPIVersions(c, request); refusal != nil {
		response.ErrorCode = refusal.Code
		return response
	}
	if request.Version >= apiVersionsSoftwareVersion {
		c.session.softwareName = keptLabel(request.ClientSoftwareName)
		c.session.softwareVersion = keptLabel(request.ClientSoftwareVersion)
	}
	release := c.faults.pretended()
	for _, served := range Served() {
		key := kmsg.ApiVersionsResponseApiKey{
			ApiKey: served.Key, MinVersion: served.MinVersion, MaxVersion: served.MaxVersion,
		}
		if routes[served.Key].isAdvertisedFromV0 {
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

func checkAPIVersions(c *call, request *kmsg.ApiVersionsRequest) *kerr.Error {
	if request.Version >= apiVersionsSoftwareVersion &&
		(!isSoftwareLabel(request.ClientSoftwareName) || !isSoftwareLabel(request.ClientSoftwareVersion)) {
		return kerr.InvalidRequest
	}
	if request.Version < apiVersionsNodeCheckVersion {
		return nil
	}
	switch {
	case (request.ClusterID == nil) != (request.NodeID == -1):
		return kerr.InvalidRequest
	case request.ClusterID != nil &&
		(*request.ClusterID != c.view.Image.ClusterID() || request.NodeID != c.broker.NodeID):
		return kerr.RebootstrapRequired
	}
	return nil
}

func keptLabel(label string) string {
	return strings.Clone(label[:min(len(label), maxLoggedNameBytes)])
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
func unsupportedAPIVersions(c *call) kmsg.Response {
	response := kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = kerr.UnsupportedVersion.Code
	key := kmsg.ApiVersionsResponseApiKey{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: maxAPIVersionsVersion}
	if release := c.faults.pretended(); release != nil {
		key.MaxVersion = min(key.MaxVersion, release.MaxVersion(key.ApiKey))
	}
	if key.MaxVersion >= apiVersionsSoftwareVersion { // earlier releases do not say which versions they have
		response.ApiKeys = append(response.ApiKeys, key)
	}
	return response
}
