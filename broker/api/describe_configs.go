package api

import (
	"context"
	"reflect"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// DescribeConfigs returns the settings of topics, groups, subscriptions and this broker (KIP-133).
//
//	v1  where each value comes from, and the values that it overrides (KIP-226)
//	v2  answers before throttling
//	v3  types and documentation (KIP-569)
//	v4  flexible
func init() {
	register(describeConfigs, spec{
		versions:     versions{0, 4},
		maxBytes:     listRequestBytes,
		dropRepeats:  dropRepeatedResources,
		hasLongReply: always,
	})
}

var errTooManySettings = protocol.Errorf(kerr.PolicyViolation, "the reply is full; describe fewer resources at a time")

func describeConfigs(_ context.Context, c *call, request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	response := kmsg.NewPtrDescribeConfigsResponse()
	lists := settingLists{roomBytes: c.broker.Limits.replyBytes}
	for _, resource := range request.Resources {
		var settings []config.Description
		err := errTooManySettings
		if lists.roomBytes > 0 {
			settings, err = describeResource(c, resource.ResourceType, resource.ResourceName)
		}
		result := kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		}
		for _, setting := range settings {
			if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, setting.Name) {
				result.Configs = append(result.Configs, describeSetting(request, setting))
			}
		}
		result.Configs = lists.share(result.Configs)
		response.Resources = append(response.Resources, result)
	}
	return response
}

type settingList = []kmsg.DescribeConfigsResponseResourceConfig

// settingLists keeps a reply within its room. Each short entry of a request earns
// dozens of settings, but most topics have the same ones, and can share a list.
type settingLists struct {
	recent    []settingList
	roomBytes int
}

// share returns list, or an earlier one that is equal, and takes its cost from the room.
func (s *settingLists) share(list settingList) settingList {
	const maxRecent, encodedBytesPerSetting, heldBytesPerSetting = 8, 10, 128
	count := 0
	for _, setting := range list {
		count += 1 + len(setting.ConfigSynonyms)
		s.roomBytes -= len(orEmpty(setting.Documentation))
		encodedBytes := encodedBytesPerSetting + len(setting.Name) + len(orEmpty(setting.Value))
		s.roomBytes -= (1 + len(setting.ConfigSynonyms)) * encodedBytes
	}
	if at := slices.IndexFunc(s.recent, func(known settingList) bool {
		return reflect.DeepEqual(known, list)
	}); at >= 0 {
		return s.recent[at]
	}
	s.roomBytes -= count * heldBytesPerSetting
	s.recent = slices.Insert(s.recent[:min(len(s.recent), maxRecent-1)], 0, list)
	return list
}

func describeResource(c *call, kind kmsg.ConfigResourceType, name string) ([]config.Description, error) {
	if err := c.principal.checkConfigs(opDescribeConfigs, kind, name); err != nil {
		return nil, err
	}
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		if err := protocol.ValidateTopicName(name); err != nil {
			return nil, err
		}
		topic := c.view.Image.Topic(name)
		if topic == nil {
			return nil, protocol.Errorf(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
		}
		return c.view.describeTopicSettings(topic), nil
	case kmsg.ConfigResourceTypeBroker:
		if name == "" {
			return c.view.Settings.DescribeClusterDefaults(c.view.defaultMinISR()), nil
		}
		if err := checkIsThisBroker(c.broker, name); err != nil {
			return nil, err
		}
		return c.view.fitBrokerDefaults(c.view.Settings.Describe()), nil
	case kmsg.ConfigResourceTypeGroupConfig:
		if name == "" {
			return nil, protocol.Errorf(kerr.InvalidRequest,
				"name a group; defaults for all groups are broker settings")
		}
		return c.view.GroupSettings(name).Describe(), nil
	case kmsg.ConfigResourceTypeClientMetrics:
		if name == "" {
			return nil, protocol.Errorf(kerr.InvalidRequest, "name a subscription")
		}
		own := c.view.Image.Configs(metadata.Resource{Type: kind, Name: name})
		return c.view.Settings.ClientMetrics(own).Describe(), nil
	default:
		return nil, protocol.Errorf(kerr.InvalidRequest, "resources of type %d have no settings here", kind)
	}
}

// checkIsThisBroker refuses another broker's settings, whose static part only it knows.
func checkIsThisBroker(broker *Services, name string) error {
	if id, err := strconv.ParseInt(name, 10, 32); err != nil || int32(id) != broker.NodeID {
		return protocol.Errorf(kerr.InvalidRequest,
			"this is broker %d, but the request names broker %q", broker.NodeID, name)
	}
	return nil
}

func describeSetting(
	request *kmsg.DescribeConfigsRequest, d config.Description,
) kmsg.DescribeConfigsResponseResourceConfig {
	setting := kmsg.DescribeConfigsResponseResourceConfig{
		Name: d.Name, Value: d.Value, ReadOnly: d.ReadOnly, IsSensitive: d.Sensitive,
		Source: d.Source, IsDefault: d.Source == kmsg.ConfigSourceDefaultConfig, ConfigType: d.Type,
	}
	if request.IncludeDocumentation {
		setting.Documentation = &d.Doc
	}
	if request.IncludeSynonyms {
		for _, synonym := range d.Synonyms {
			described := kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: synonym.Name, Value: synonym.Value, Source: synonym.Source,
			}
			setting.ConfigSynonyms = append(setting.ConfigSynonyms, described)
		}
	}
	return setting
}

func dropRepeatedResources(request kmsg.Request) {
	type resource struct {
		kind kmsg.ConfigResourceType
		name string
	}
	keyOf := func(r kmsg.DescribeConfigsRequestResource) resource { return resource{r.ResourceType, r.ResourceName} }
	r := request.(*kmsg.DescribeConfigsRequest)
	r.Resources = dropExcess(mentions[resource]{}, r.Resources, keyOf)
}
