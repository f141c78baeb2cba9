package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Resource is something that has settings.
type Resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// TopicResource names a topic's settings.
func TopicResource(name string) Resource { return Resource{kmsg.ConfigResourceTypeTopic, name} }

// GroupResource names a group's settings. The group need not exist yet.
func GroupResource(name string) Resource { return Resource{kmsg.ConfigResourceTypeGroupConfig, name} }

// BrokerResource names one broker's settings.
func BrokerResource(id int32) Resource {
	return Resource{kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id))}
}

// ClusterResource names the settings that all brokers share, unless one has its own.
func ClusterResource() Resource { return Resource{kind: kmsg.ConfigResourceTypeBroker} }

func (r Resource) String() string {
	switch {
	case r.kind == kmsg.ConfigResourceTypeTopic:
		return fmt.Sprintf("topic %q", r.name)
	case r.kind == kmsg.ConfigResourceTypeGroupConfig:
		return fmt.Sprintf("group %q", r.name)
	case r.name == "":
		return "all brokers"
	}
	return "broker " + r.name
}

// ownSource is the source of the settings that were made on the resource itself.
func (r Resource) ownSource() kmsg.ConfigSource {
	switch {
	case r.kind == kmsg.ConfigResourceTypeTopic:
		return kmsg.ConfigSourceDynamicTopicConfig
	case r.kind == kmsg.ConfigResourceTypeGroupConfig:
		return kmsg.ConfigSourceGroupConfig
	case r.name == "":
		return kmsg.ConfigSourceDynamicDefaultBrokerConfig
	}
	return kmsg.ConfigSourceDynamicBrokerConfig
}

// SourcedSetting is a setting's value, and where that comes from.
type SourcedSetting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Source is topic, group, broker, cluster, file or default.
	Source string `json:"source"`
	// Own is true for a value that was set on the resource itself, and can be unset.
	Own bool `json:"own"`
	// Sensitive is true for a secret, whose value is not shown.
	Sensitive bool `json:"sensitive"`
	ReadOnly  bool `json:"read_only"`
}

func sourceName(source kmsg.ConfigSource) string {
	switch source {
	case kmsg.ConfigSourceDynamicTopicConfig:
		return "topic"
	case kmsg.ConfigSourceGroupConfig:
		return "group"
	case kmsg.ConfigSourceDynamicBrokerConfig:
		return "broker"
	case kmsg.ConfigSourceDynamicDefaultBrokerConfig:
		return "cluster"
	case kmsg.ConfigSourceStaticBrokerConfig:
		return "file"
	}
	return "default"
}

// DescribeSettings returns a resource's settings in order of name.
func DescribeSettings(ctx context.Context, client *kgo.Client, of Resource) ([]SourcedSetting, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: of.kind, ResourceName: of.name}}
	if err := of.check(ctx, client); err != nil {
		return nil, err
	}
	settings := []SourcedSetting{}
	err := retry(ctx, client, func() error {
		reply, err := request.RequestWith(ctx, client)
		if err != nil || len(reply.Resources) != 1 {
			return cmp.Or(err, errors.New("the broker did not describe them"))
		}
		described := reply.Resources[0]
		for _, c := range described.Configs {
			settings = append(settings, SourcedSetting{
				Name: c.Name, Value: text(c.Value), Source: sourceName(c.Source), Own: c.Source == of.ownSource(),
				Sensitive: c.IsSensitive, ReadOnly: c.ReadOnly,
			})
		}
		return refusedCode(described.ErrorCode, described.ErrorMessage)
	})
	if err != nil {
		return nil, fmt.Errorf("settings of %v: %w", of, err)
	}
	slices.SortFunc(settings, func(a, b SourcedSetting) int { return cmp.Compare(a.Name, b.Name) })
	return settings, nil
}

func (r Resource) check(ctx context.Context, client *kgo.Client) error {
	if r.kind == kmsg.ConfigResourceTypeTopic {
		_, err := topicMetadata(ctx, client, r.name)
		return err
	}
	if r.kind != kmsg.ConfigResourceTypeBroker || r.name == "" {
		return nil
	}
	brokers, err := DiscoverBrokers(ctx, client)
	isNamed := func(b kmsg.MetadataResponseBroker) bool { return BrokerResource(b.NodeID) == r }
	if err == nil && !slices.ContainsFunc(brokers, isNamed) {
		return notFoundError(fmt.Sprintf("there is no running %v; klamm cluster lists the brokers", r))
	}
	return err
}

func refusedCode(code int16, message *string) error {
	return refused(kerr.ErrorForCode(code), text(message))
}

// SettingsRequest gives some settings values, and returns others to what they inherit.
type SettingsRequest struct {
	Of    Resource
	Set   map[string]string
	Unset []string
	// DryRun has the cluster check the request, and change nothing.
	DryRun bool
}

// SettingChange is what a request does to one setting. From is nil if the setting had
// no value, and To is nil if it is unset. Neither shows a secret.
type SettingChange struct {
	Name string  `json:"name"`
	From *string `json:"from"`
	To   *string `json:"to"`
}

// HiddenValue stands for a secret.
const HiddenValue = "(hidden)"

// AlterSettings makes all of the changes or none, and leaves other settings alone.
func AlterSettings(ctx context.Context, client *kgo.Client, request SettingsRequest) ([]SettingChange, error) {
	before, err := DescribeSettings(ctx, client, request.Of)
	if err != nil {
		return nil, err
	}
	if err := submitSettings(ctx, client, request.DryRun, request); err != nil {
		return nil, err
	}
	if !request.DryRun {
		request.await(ctx, client, before)
	}
	return request.changes(before), nil
}

func (r SettingsRequest) changes(before []SourcedSetting) []SettingChange {
	changes := []SettingChange{}
	for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(r.Unset), maps.Keys(r.Set)))) {
		change, old := SettingChange{Name: name}, findSetting(before, name)
		shown := func(value string) *string {
			if old.Sensitive || looksSecret(name) {
				return new(HiddenValue)
			}
			return &value
		}
		if old.Value != "" || old.Own {
			change.From = shown(old.Value)
		}
		if value, isSet := r.Set[name]; isSet {
			change.To = shown(value)
		}
		changes = append(changes, change)
	}
	return changes
}

func findSetting(settings []SourcedSetting, name string) SourcedSetting {
	if i := slices.IndexFunc(settings, func(s SourcedSetting) bool { return s.Name == name }); i >= 0 {
		return settings[i]
	}
	return SourcedSetting{}
}

// submitSettings returns the first refusal. Each resource is changed, or not, by itself.
func submitSettings(ctx context.Context, client *kgo.Client, dryRun bool, all ...SettingsRequest) error {
	if len(all) == 0 {
		return nil
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.ValidateOnly = dryRun
	for _, r := range all {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.Of.kind, ResourceName: r.Of.name}
		for name, value := range r.Set {
			resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{
				Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value,
			})
		}
		for _, name := range r.Unset {
			resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{
				Name: name, Op: kmsg.IncrementalAlterConfigOpDelete,
			})
		}
		request.Resources = append(request.Resources, resource)
	}
	return retry(ctx, client, func() error {
		reply, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		for _, r := range reply.Resources {
			if err := refusedCode(r.ErrorCode, r.ErrorMessage); err != nil {
				return fmt.Errorf("settings of %v: %w", Resource{r.ResourceType, r.ResourceName}, err)
			}
		}
		return nil
	})
}

// await gives every broker a moment to learn of the change, so that the next command sees it.
func (r SettingsRequest) await(ctx context.Context, client *kgo.Client, before []SourcedSetting) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: r.Of.kind, ResourceName: r.Of.name}}
	awaitBrokers(ctx, client, func(ctx context.Context, broker kmsg.Requestor) bool {
		reply, err := request.RequestWith(ctx, broker)
		if err != nil || len(reply.Resources) != 1 || reply.Resources[0].ErrorCode != 0 {
			return true // as from another broker than the one that is asked about
		}
		own := map[string]kmsg.DescribeConfigsResponseResourceConfig{}
		for _, c := range reply.Resources[0].Configs {
			if c.Source == r.Of.ownSource() {
				own[c.Name] = c
			}
		}
		for name, value := range r.Set {
			c, isOwn := own[name]
			// A broker may spell the value in its own way, so any new one counts.
			old := findSetting(before, name)
			if !isOwn || !c.IsSensitive && text(c.Value) != value && old.Own && text(c.Value) == old.Value {
				return false
			}
		}
		return !slices.ContainsFunc(r.Unset, func(name string) bool { _, isOwn := own[name]; return isOwn })
	})
}
