package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
)

// keptDefaults decide which records a topic keeps or takes. A topic must not lose
// records because its new cluster has other defaults, so it gets these as its own where they differ.
var keptDefaults = []string{
	"cleanup.policy", retentionSetting, "retention.bytes", "delete.retention.ms", "min.compaction.lag.ms",
	"max.compaction.lag.ms", "max.message.bytes", "message.timestamp.type", "compression.type",
}

const retentionSetting = "retention.ms"

func (c cluster) fillSettings(ctx context.Context, topics []topic) error {
	all, err := c.settings(ctx, kmsg.ConfigResourceTypeTopic, topicNames(topics))
	for i := range topics {
		s := all[topics[i].Name]
		maps.DeleteFunc(s.own, func(name, _ string) bool { // these are about the source cluster itself
			return strings.HasSuffix(name, ".replication.throttled.replicas") ||
				name == imported.Setting || name == imported.LeaseSetting
		})
		maps.DeleteFunc(s.inherited, func(name, _ string) bool { return !slices.Contains(keptDefaults, name) })
		topics[i].Settings, topics[i].Inherited = s.own, s.inherited
	}
	return err
}

// changedTopics reads the topics' settings again, and returns those that differ.
func (c *copier) changedTopics(ctx context.Context) ([]topic, error) {
	topics := slices.Collect(maps.Values(c.topics))
	if err := c.source.fillSettings(ctx, topics); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(topics, func(now topic) bool {
		before := c.topics[now.Name]
		c.topics[now.Name] = now
		return maps.Equal(now.Settings, before.Settings) && maps.Equal(now.Inherited, before.Inherited)
	}), nil
}

// changes holds the new values of settings, by resource. Nil removes one.
type changes map[string]map[string]*string

// alter sends one request, which Klamm applies as a whole to the resources that it does not refuse.
func (c cluster) alter(ctx context.Context, kind kmsg.ConfigResourceType, all changes) error {
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	for resource, values := range all {
		r := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: resource}
		for name, value := range values {
			config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: value}
			if value == nil {
				config.Op = kmsg.IncrementalAlterConfigOpDelete
			}
			r.Configs = append(r.Configs, config)
		}
		request.Resources = append(request.Resources, r)
	}
	if len(all) == 0 {
		return nil
	}
	return c.retry(ctx, func() error {
		reply, err := request.RequestWith(ctx, c.client)
		if err != nil {
			return unanswered(err)
		}
		for _, r := range reply.Resources {
			if err := refusal(r.ErrorCode, r.ErrorMessage); err != nil {
				return fmt.Errorf("changing the settings of %q: %w", r.ResourceName, err)
			}
		}
		return nil
	})
}

// setSettings gives a topic or group those of the values that the target knows, and notes the others.
func (t *target) setSettings(
	ctx context.Context, kind kmsg.ConfigResourceType, resource string, values map[string]string,
) error {
	all := map[string]*string{}
	for name, value := range values {
		all[name] = &value
	}
	if len(all) == 0 {
		return nil
	}
	err := t.alter(ctx, kind, changes{resource: all})
	if !errors.Is(err, kerr.InvalidConfig) {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		err := t.alter(ctx, kind, changes{resource: {name: all[name]}})
		if errors.Is(err, kerr.InvalidConfig) {
			t.notes.add("Left out %s of %s: %s.", name, resource, *protocol.Message(err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (t *target) setTopicSettings(ctx context.Context, topics []topic) error {
	present, err := t.settings(ctx, kmsg.ConfigResourceTypeTopic, topicNames(topics))
	for i := 0; i < len(topics) && err == nil; i++ {
		wanted, has := map[string]string{}, present[topics[i].Name]
		for name, value := range topics[i].Inherited {
			if same, isInherited := has.inherited[name]; !isInherited || same != value {
				wanted[name] = value
			}
		}
		maps.Copy(wanted, topics[i].Settings)
		maps.DeleteFunc(wanted, func(name, value string) bool {
			own, isSet := has.own[name]
			return isSet && own == value || name == imported.Setting
		})
		err = t.setSettings(ctx, kmsg.ConfigResourceTypeTopic, topics[i].Name, wanted)
	}
	return err
}
