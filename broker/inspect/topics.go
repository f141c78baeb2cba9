package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is a topic and the state of its partitions.
type Topic struct {
	Name     string `json:"name"`
	Internal bool   `json:"internal"`
	Replicas int    `json:"replicas"`
	// Records counts offsets, so transaction markers and compacted records are among them.
	Records int64 `json:"records"`
	// Bytes is the size of one replica.
	Bytes      int64       `json:"bytes"`
	Partitions []Partition `json:"partitions"`
	// Settings is filled by DescribeTopic alone.
	Settings []Setting `json:"settings,omitempty"`
}

// Partition is one partition of a topic. Leader is -1 when it has none.
type Partition struct {
	Partition   int32   `json:"partition"`
	Leader      int32   `json:"leader"`
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
	StartOffset int64   `json:"start_offset"`
	// StableOffset is where read_committed consumers stop: before the oldest open transaction.
	StableOffset int64 `json:"stable_offset"`
	EndOffset    int64 `json:"end_offset"`
	Bytes        int64 `json:"bytes"`
}

// Records counts the partition's offsets.
func (p Partition) Records() int64 {
	if p.StartOffset == Unknown || p.EndOffset == Unknown {
		return Unknown
	}
	return p.EndOffset - p.StartOffset
}

// Offline reports whether the partition has no leader.
func (p Partition) Offline() bool { return p.Leader == noLeader }

// UnderReplicated reports whether a replica is out of sync.
func (p Partition) UnderReplicated() bool { return len(p.ISR) < len(p.Replicas) }

// Setting is one setting of a topic.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Default is false for a setting that was made on the topic itself.
	Default bool `json:"default"`
}

// Topics describes every topic, internal ones included, in order of name.
func Topics(ctx context.Context, client *kgo.Client) ([]Topic, error) {
	reply, err := allMetadata(ctx, client)
	if err != nil {
		return nil, err
	}
	return describeTopics(ctx, client, reply.Topics, nil), context.Cause(ctx)
}

// DescribeTopic describes one topic, with its settings if the caller may see them.
func DescribeTopic(ctx context.Context, client *kgo.Client, name string) (Topic, error) {
	t, err := topicMetadata(ctx, client, name)
	if err != nil {
		return Topic{}, err
	}
	only := kadm.TopicsSet{}
	for _, p := range t.Partitions {
		only.Add(name, p.Partition)
	}
	topic := describeTopics(ctx, client, []kmsg.MetadataResponseTopic{t}, only)[0]
	settings, err := TopicSettings(ctx, client, name)
	if err != nil && !Denied(err) {
		return Topic{}, err
	}
	topic.Settings = settings[name]
	return topic, nil
}

func describeTopics(ctx context.Context, client *kgo.Client, metadata []kmsg.MetadataResponseTopic, only kadm.TopicsSet) []Topic {
	// In this order, start <= stable <= end holds while records arrive.
	offsets := surveyOffsets(ctx, client, metadata, startOffsets, stableOffsets, endOffsets)
	dirs, _ := kadm.NewClient(client).DescribeAllLogDirs(ctx, only) // Sizes need a right that many users lack.
	topics := make([]Topic, 0, len(metadata))
	for _, t := range metadata {
		topic := Topic{Name: text(t.Topic), Internal: t.IsInternal, Partitions: make([]Partition, 0, len(t.Partitions))}
		for _, p := range t.Partitions {
			partition := Partition{
				Partition: p.Partition, Leader: p.Leader, Replicas: orEmpty(p.Replicas), ISR: orEmpty(p.ISR),
				StartOffset:  offsets[0].of(topic.Name, p.Partition),
				StableOffset: offsets[1].of(topic.Name, p.Partition),
				EndOffset:    offsets[2].of(topic.Name, p.Partition),
				Bytes:        Unknown,
			}
			if replica, ok := dirs[p.Leader].LookupPartition(topic.Name, p.Partition); ok {
				partition.Bytes = replica.Size
			}
			topic.Replicas = max(topic.Replicas, len(p.Replicas))
			topic.Records = addKnown(topic.Records, partition.Records())
			topic.Bytes = addKnown(topic.Bytes, partition.Bytes)
			topic.Partitions = append(topic.Partitions, partition)
		}
		topics = append(topics, topic)
	}
	return topics
}

// TopicSettings returns each topic's settings in order of name. With an error, it
// still returns those that it got. It does not wait for a topic that has been deleted.
func TopicSettings(ctx context.Context, client *kgo.Client, topics ...string) (map[string][]Setting, error) {
	all := map[string][]Setting{}
	return all, retry(ctx, client, func() error {
		resources, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topics...)
		for _, resource := range resources {
			if errors.Is(resource.Err, kerr.UnknownTopicOrPartition) {
				err = cmp.Or(err, unknownTopic(ctx, client, resource.Name))
				continue
			}
			if resource.Err != nil {
				err = fmt.Errorf("settings of topic %q: %w", resource.Name, resource.Err)
				continue
			}
			settings := make([]Setting, len(resource.Configs))
			for i, c := range resource.Configs {
				settings[i] = Setting{Name: c.Key, Value: text(c.Value), Default: c.Source != kmsg.ConfigSourceDynamicTopicConfig}
			}
			slices.SortFunc(settings, func(a, b Setting) int { return cmp.Compare(a.Name, b.Name) })
			all[resource.Name] = settings
		}
		return err
	})
}

// SettingValue returns the value of the named setting, or nothing.
func SettingValue(settings []Setting, name string) string {
	for _, s := range settings {
		if s.Name == name {
			return s.Value
		}
	}
	return ""
}
