package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// IncrementalAlterConfigs has the controller edit single settings and leave the rest alone (KIP-339).
//
//	v1  flexible
func init() {
	register(incrementalAlterConfigs, spec{versions: versions{0, 1}, maxBytes: listRequestBytes})
}

func incrementalAlterConfigs(
	ctx context.Context, c *call, request *kmsg.IncrementalAlterConfigsRequest,
) *kmsg.IncrementalAlterConfigsResponse {
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	refuse := func(r kmsg.IncrementalAlterConfigsRequestResource, err error) {
		refusal := alterRefusal(r.ResourceType, r.ResourceName, err)
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource(refusal))
	}
	check := func(r kmsg.IncrementalAlterConfigsRequestResource) error {
		err := checkAlterable(c, r.ResourceType, r.ResourceName)
		for _, setting := range r.Configs {
			if err == nil && setting.Op != kmsg.IncrementalAlterConfigOpSubtract {
				err = checkSetting(c, r.ResourceType, r.ResourceName, setting.Name, setting.Value)
			}
		}
		return err
	}
	request.Resources = keepAllowed(request.Resources, refuse, check)
	for i := range request.Resources {
		r := &request.Resources[i]
		r.Configs = slices.DeleteFunc(r.Configs, func(s kmsg.IncrementalAlterConfigsRequestResourceConfig) bool {
			isSet := s.Op == kmsg.IncrementalAlterConfigOpSet
			return isSet && !reviewSetting(c, r.ResourceType, r.ResourceName, s.Name, s.Value)
		})
	}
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
