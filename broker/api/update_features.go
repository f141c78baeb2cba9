package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// UpdateFeatures sets the cluster's feature levels (KIP-584).
//
//	v1  can validate without updating (KIP-778)
//	v2  one result for the whole request
func init() {
	register(updateFeatures, spec{versions: versions{0, 2}, maxBytes: smallRequestBytes})
}

// updateFeatures accepts only the level that a feature already has: each is
// advertised with just that one level, so there is nothing to store.
func updateFeatures(_ context.Context, c *call, request *kmsg.UpdateFeaturesRequest) *kmsg.UpdateFeaturesResponse {
	response := kmsg.NewPtrUpdateFeaturesResponse()
	err := c.principal.checkCluster(opAlter)
	for _, update := range request.FeatureUpdates {
		if level := features[update.Feature]; err == nil && update.MaxVersionLevel != level {
			err = protocol.Errorf(kerr.InvalidUpdateVersion,
				"%.60q is fixed at level %d, so it cannot be set to %d", update.Feature, level, update.MaxVersionLevel)
		}
		response.Results = append(response.Results, kmsg.UpdateFeaturesResponseResult{Feature: update.Feature})
	}
	if err != nil {
		response.ErrorCode, response.ErrorMessage, response.Results = protocol.Code(err), protocol.Message(err), nil
	}
	return response
}
