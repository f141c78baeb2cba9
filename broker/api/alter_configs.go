package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func init() {
	register(spec{0, 2, listRequestBytes}, alterConfigs)
	register(spec{0, 1, listRequestBytes}, incrementalAlterConfigs)
}

// alterConfigs replaces each resource's whole set of settings.
func alterConfigs(ctx context.Context, c *caller, request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	response := kmsg.NewPtrAlterConfigsResponse()
	refuse := func(r kmsg.AlterConfigsRequestResource, err error) {
		response.Resources = append(response.Resources, alterRefusal(r.ResourceType, r.ResourceName, err))
	}
	request.Resources = keepAllowed(request.Resources, refuse, func(r kmsg.AlterConfigsRequestResource) error {
		return c.checkAlterable(r.ResourceType, r.ResourceName)
	})
	decided, err := forward[*kmsg.AlterConfigsResponse](ctx, c, request)
	if err != nil {
		for _, r := range request.Resources {
			refuse(r, err)
		}
		return response
	}
	response.Resources = append(decided.Resources, response.Resources...)
	return response
}

// incrementalAlterConfigs edits single settings and leaves the rest alone.
func incrementalAlterConfigs(ctx context.Context, c *caller, request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	refuse := func(r kmsg.IncrementalAlterConfigsRequestResource, err error) {
		refusal := alterRefusal(r.ResourceType, r.ResourceName, err)
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource(refusal))
	}
	request.Resources = keepAllowed(request.Resources, refuse, func(r kmsg.IncrementalAlterConfigsRequestResource) error {
		return c.checkAlterable(r.ResourceType, r.ResourceName)
	})
	decided, err := forward[*kmsg.IncrementalAlterConfigsResponse](ctx, c, request)
	if err != nil {
		for _, r := range request.Resources {
			refuse(r, err)
		}
		return response
	}
	response.Resources = append(decided.Resources, response.Resources...)
	return response
}

func (c *caller) checkAlterable(kind kmsg.ConfigResourceType, name string) error {
	if err := c.checkConfigs(opAlterConfigs, kind, name); err != nil {
		return err
	}
	if metadata.IsMark(kind) {
		return protocol.Errorf(kerr.InvalidRequest, "resources of type %d have no settings that can be changed", kind)
	}
	if kind == kmsg.ConfigResourceTypeBroker && name != "" {
		return c.checkIsThisBroker(name)
	}
	return nil
}

func alterRefusal(kind kmsg.ConfigResourceType, name string, err error) kmsg.AlterConfigsResponseResource {
	return kmsg.AlterConfigsResponseResource{ResourceType: kind, ResourceName: name, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
}
