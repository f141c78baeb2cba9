package tools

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

	"github.com/klamm-io/klamm/broker/health"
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
	// Health is the state of its worst partition.
	Health health.State `json:"health"`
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
	// Adding and Removing are the parts of Replicas that a reassignment is moving.
	Adding   []int32      `json:"adding_replicas"`
	Removing []int32      `json:"removing_replicas"`
	Health   health.State `json:"health"`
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

// Setting is one setting of a topic.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Default is false for a setting that was made on the topic itself.
	Default bool `json:"default"`
}

// Topics describes every topic, internal ones included, in order of name.
func Topics(ctx context.Context, client *kgo.Client) ([]Topic, error) {
	l, err := lookAt(ctx, client)
	if err != nil {
		return nil, err
	}
	return l.withoutDeleted(ctx, l.describeTopics(ctx, nil)), context.Cause(ctx)
}

// withoutDeleted drops the topics that gave no answer because they have gone meanwhile.
func (l *look) withoutDeleted(ctx context.Context, topics []Topic) []Topic {
	if !slices.ContainsFunc(topics, func(t Topic) bool { return t.Health == health.StateNoAnswer }) {
		return topics
	}
	now, err := l.metadata(ctx, nil)
	if err != nil {
		return topics
	}
	exists := map[string]bool{}
	for _, t := range now.Topics {
		exists[text(t.Topic)] = true
	}
	return slices.DeleteFunc(topics, func(t Topic) bool { return !exists[t.Name] })
}

func lookAt(ctx context.Context, client *kgo.Client, topics ...string) (*look, error) {
	s, err := surveyBrokers(ctx, client)
	if err != nil {
		return nil, err
	}
	return s.look(ctx, topics, false)
}

// lookAtTopic waits for a topic that has not reached every broker.
func lookAtTopic(ctx context.Context, client *kgo.Client, name string) (l *look, err error) {
	err = retry(ctx, client, func() error {
		if l, err = lookAt(ctx, client, name); err != nil {
			return err
		}
		return checkTopic(ctx, client, name, l.reply.Topics)
	})
	return l, err
}

// DescribeTopic describes one topic, with its settings if the caller may see them.
func DescribeTopic(ctx context.Context, client *kgo.Client, name string) (Topic, error) {
	l, err := lookAtTopic(ctx, client, name)
	if err != nil {
		return Topic{}, err
	}
	only := kadm.TopicsSet{}
	for _, p := range l.reply.Topics[0].Partitions {
		only.Add(name, p.Partition)
	}
	topic := l.describeTopics(ctx, only)[0]
	settings, err := TopicSettings(ctx, client, name)
	if err != nil && !Denied(err) {
		return Topic{}, err
	}
	topic.Settings = settings[name]
	return topic, nil
}

func (l *look) describeTopics(ctx context.Context, only kadm.TopicsSet) []Topic {
	limited, cancel := l.limit(ctx)
	defer cancel()
	// In this order, start <= stable <= end holds while records arrive.
	offsets := surveyOffsets(limited, l.client, l.reply.Topics, l.isSilent, startOffsets, stableOffsets, endOffsets)
	dirs := l.logDirs(ctx, l.reply.Brokers, only)
	topics := make([]Topic, 0, len(l.reply.Topics))
	for i, t := range l.reply.Topics {
		topic := Topic{Name: text(t.Topic), Internal: t.IsInternal, Partitions: []Partition{}, Health: health.StateOK}
		if len(t.Partitions) == 0 {
			topic.Records, topic.Bytes, topic.Health = Unknown, Unknown, health.StateUnknown
		}
		for j, p := range t.Partitions {
			partition := newPartition(topicPartition{topic.Name, p.Partition}, l.facts.Topics[i].Partitions[j], offsets, dirs)
			topic.Replicas = max(topic.Replicas, len(partition.Replicas)-len(partition.Removing))
			topic.Records = addKnown(topic.Records, partition.Records())
			topic.Bytes = addKnown(topic.Bytes, partition.Bytes)
			topic.Health = health.Worse(topic.Health, partition.Health)
			topic.Partitions = append(topic.Partitions, partition)
		}
		topics = append(topics, topic)
	}
	return topics
}

func newPartition(tp topicPartition, facts health.Partition, offsets []figures, dirs kadm.DescribedAllLogDirs) Partition {
	p := Partition{
		Partition: tp.partition, Leader: facts.Leader, Replicas: orEmpty(facts.Replicas), ISR: orEmpty(facts.ISR),
		Adding: orEmpty(facts.Adding), Removing: orEmpty(facts.Removing),
		StartOffset:  offsets[0].of(tp.topic, tp.partition),
		StableOffset: offsets[1].of(tp.topic, tp.partition),
		EndOffset:    offsets[2].of(tp.topic, tp.partition),
		Bytes:        Unknown,
	}
	if replica, ok := dirs[p.Leader].LookupPartition(tp.topic, tp.partition); ok {
		p.Bytes = replica.Size
	}
	// A leader that can commit nothing may not know its end, and that is the better explanation.
	p.Health = facts.State()
	if p.Records() == Unknown && p.Health != health.StateRefusing && p.Health != health.StateStalled {
		p.Health = health.Worse(p.Health, health.StateNoAnswer)
	}
	return p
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
