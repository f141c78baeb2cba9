package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// ListConfigResources lists the things that have settings.
//
//	v0  only subscriptions to client metrics, under the name ListClientMetricsResources (KIP-1000)
//	v1  resources of any type (KIP-1142)
func init() {
	register(listConfigResources, spec{
		versions:     versions{0, 1},
		maxBytes:     smallRequestBytes,
		hasLongReply: always,
	})
}

const listConfigResourcesAnyTypeVersion = 1

var listableResourceTypes = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeGroupConfig,
	kmsg.ConfigResourceTypeClientMetrics,
	kmsg.ConfigResourceTypeBrokerLogger,
	kmsg.ConfigResourceTypeBroker,
	kmsg.ConfigResourceTypeTopic,
}

func listConfigResources(
	_ context.Context, c *call, request *kmsg.ListConfigResourcesRequest,
) *kmsg.ListConfigResourcesResponse {
	response := kmsg.NewPtrListConfigResourcesResponse()
	if response.ErrorCode = protocol.Code(c.principal.checkCluster(opDescribeConfigs)); response.ErrorCode != 0 {
		return response
	}
	if request.Version < listConfigResourcesAnyTypeVersion {
		request.ResourceTypes = []int8{int8(kmsg.ConfigResourceTypeClientMetrics)}
	}
	for _, kind := range request.ResourceTypes {
		if !slices.Contains(listableResourceTypes, kmsg.ConfigResourceType(kind)) {
			response.ErrorCode = kerr.UnsupportedVersion.Code
			return response
		}
	}
	for _, kind := range listableResourceTypes {
		if len(request.ResourceTypes) > 0 && !slices.Contains(request.ResourceTypes, int8(kind)) {
			continue
		}
		for _, name := range resourceNames(c, kind) {
			response.ConfigResources = append(response.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{
				Name: name, Type: int8(kind),
			})
		}
	}
	return response
}

// resourceNames lists every topic and broker, but of other kinds only those that
// have a setting.
func resourceNames(c *call, kind kmsg.ConfigResourceType) (names []string) {
	image := c.view.Image
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		for topic := range image.Topics() {
			names = append(names, topic.Name)
		}
	case kmsg.ConfigResourceTypeBroker:
		for _, broker := range image.Brokers() {
			names = append(names, strconv.Itoa(int(broker.ID)))
		}
	default:
		for name := range image.ConfigsOfType(kind) {
			names = append(names, name)
		}
	}
	return names
}
