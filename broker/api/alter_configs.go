package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// AlterConfigs has the controller replace each resource's whole set of settings (KIP-133).
//
//	v1  answers before throttling
//	v2  flexible
func init() {
	register(alterConfigs, spec{versions: versions{0, 2}, maxBytes: listRequestBytes})
}

func alterConfigs(ctx context.Context, c *call, request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	response := kmsg.NewPtrAlterConfigsResponse()
	refuse := func(r kmsg.AlterConfigsRequestResource, err error) {
		response.Resources = append(response.Resources, alterRefusal(r.ResourceType, r.ResourceName, err))
	}
	check := func(r kmsg.AlterConfigsRequestResource) error {
		err := checkAlterable(c, r.ResourceType, r.ResourceName)
		for _, setting := range r.Configs {
			if err == nil {
				err = checkSetting(c, r.ResourceType, r.ResourceName, setting.Name, setting.Value)
			}
		}
		return err
	}
	request.Resources = keepAllowed(request.Resources, refuse, check)
	for i := range request.Resources {
		r := &request.Resources[i]
		r.Configs = slices.DeleteFunc(r.Configs, func(s kmsg.AlterConfigsRequestResourceConfig) bool {
			return !reviewSetting(c, r.ResourceType, r.ResourceName, s.Name, s.Value)
		})
	}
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

func checkAlterable(c *call, kind kmsg.ConfigResourceType, name string) error {
	if err := c.principal.checkConfigs(opAlterConfigs, kind, name); err != nil {
		return err
	}
	if (metadata.Resource{Type: kind}).IsLevel1Seed() { // which only nodes may use
		return protocol.Errorf(kerr.InvalidRequest, "resources of type %d have no settings that can be changed", kind)
	}
	if kind == kmsg.ConfigResourceTypeBroker && name != "" {
		return checkIsThisBroker(c.broker, name)
	}
	return nil
}

// reviewSetting warns of a broker setting that will be stored and ignored, as the start does. One that
// only restates how this broker's TLS is set up need not be stored, and may be a password.
func reviewSetting(c *call, kind kmsg.ConfigResourceType, resource, name string, value *string) (mustBeStored bool) {
	if kind != kmsg.ConfigResourceTypeBroker || value == nil {
		return true
	}
	if reason := config.WhyIgnored(name, *value); reason != "" {
		c.broker.Logger.Warn("a dynamic setting will be ignored",
			zap.String("setting", name[:min(len(name), maxLoggedNameBytes)]), zap.String("reason", reason))
	}
	return resource == "" || !c.view.Settings.RestatesTLS(name, *value)
}

// checkSetting judges what the controller cannot, since it knows neither this broker's paths nor who asks.
func checkSetting(c *call, kind kmsg.ConfigResourceType, resource, name string, value *string) error {
	switch {
	case value == nil:
	case kind == kmsg.ConfigResourceTypeBroker && name == config.CordonedLogDirs.Name():
		return c.view.Settings.ValidateCordoned(*value)
	case kind == kmsg.ConfigResourceTypeGroupConfig && name == config.GroupDeadLetterTopic.Name():
		return checkDeadLetterTopic(c, resource, *value)
	case kind == kmsg.ConfigResourceTypeGroupConfig && name == config.GroupDeadLetterCopy.Name():
		return checkDeadLetterCopy(c, resource, *value)
	}
	return nil
}

func alterRefusal(kind kmsg.ConfigResourceType, name string, err error) kmsg.AlterConfigsResponseResource {
	return kmsg.AlterConfigsResponseResource{
		ResourceType: kind, ResourceName: name, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
	}
}
