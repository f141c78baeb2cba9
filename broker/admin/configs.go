package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// ConfigChange sets some of a resource's configs, and removes those whose value is nil.
type ConfigChange struct {
	Resource metadata.Resource
	Values   map[string]*string
}

// AlterConfigs leaves alone the configs that no change names. It returns the first refusal.
func (c Client) AlterConfigs(ctx context.Context, changes ...ConfigChange) error {
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	for _, change := range changes {
		resource := kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: change.Resource.Type, ResourceName: change.Resource.Name,
		}
		for _, name := range slices.Sorted(maps.Keys(change.Values)) {
			op := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: change.Values[name]}
			if op.Value == nil {
				op.Op = kmsg.IncrementalAlterConfigOpDelete
			}
			resource.Configs = append(resource.Configs, op)
		}
		request.Resources = append(request.Resources, resource)
	}
	response, err := c.Call(ctx, newest(request))
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.IncrementalAlterConfigsResponse).Resources {
		err = cmp.Or(err, protocol.ErrorOf(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

// ClearConfigs removes every config of the resources.
func (c Client) ClearConfigs(ctx context.Context, resources []metadata.Resource) error {
	request := kmsg.NewPtrAlterConfigsRequest()
	for _, r := range resources {
		request.Resources = append(request.Resources,
			kmsg.AlterConfigsRequestResource{ResourceType: r.Type, ResourceName: r.Name})
	}
	response, err := c.Call(ctx, request)
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.AlterConfigsResponse).Resources {
		err = errors.Join(err, protocol.ErrorOf(result.ErrorCode, result.ErrorMessage))
	}
	return err
}
