package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 1, smallRequestBytes}, listConfigResources) }

var listableResourceTypes = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeGroupConfig,
	kmsg.ConfigResourceTypeClientMetrics,
	kmsg.ConfigResourceTypeBrokerLogger,
	kmsg.ConfigResourceTypeBroker,
	kmsg.ConfigResourceTypeTopic,
}

func listConfigResources(_ context.Context, c *caller, request *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	response := kmsg.NewPtrListConfigResourcesResponse()
	if response.ErrorCode = protocol.Code(c.checkCluster(opDescribeConfigs)); response.ErrorCode != 0 {
		return response
	}
	if request.Version == 0 {
		return response // it lists only client metrics subscriptions, and there are none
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
		for _, name := range c.resourceNames(kind) {
			response.ConfigResources = append(response.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
		}
	}
	return response
}

// resourceNames lists every topic and broker, but of other kinds only those that
// have a setting.
func (c *caller) resourceNames(kind kmsg.ConfigResourceType) (names []string) {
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
		for resource := range image.ConfigResources() {
			if resource.Type == kind {
				names = append(names, resource.Name)
			}
		}
	}
	return names
}
