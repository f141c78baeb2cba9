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

	"github.com/klamm-io/klamm/protocol/partitioner"
)

// NewTopic is a topic to create. A count of zero means the cluster's default.
type NewTopic struct {
	Name       string
	Partitions int32
	Replicas   int16
	Settings   map[string]string
}

// CreateTopic returns, once the topic can be used, the counts that it was given.
func CreateTopic(ctx context.Context, client *kgo.Client, topic NewTopic) (NewTopic, error) {
	settings := map[string]*string{}
	for name, value := range topic.Settings {
		settings[name] = &value
	}
	reply, err := kadm.NewClient(client).CreateTopic(ctx, cmp.Or(topic.Partitions, -1), cmp.Or(topic.Replicas, -1), settings, topic.Name)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return topic, refused(err, fmt.Sprintf("topic %q exists already", topic.Name))
	}
	if err != nil {
		return topic, fmt.Errorf("create topic %q: %w", topic.Name, refused(err, reply.ErrMessage))
	}
	if reply.NumPartitions > 0 {
		topic.Partitions, topic.Replicas = reply.NumPartitions, reply.ReplicationFactor
	}
	return topic, awaitPartitions(ctx, client, topic.Name, max(1, topic.Partitions))
}

// AutoCreateTopic asks for a topic as producers do, which creates it if the cluster
// allows that. Otherwise it returns the error for an unknown topic.
func AutoCreateTopic(ctx context.Context, client *kgo.Client, name string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation, request.Topics = true, []kmsg.MetadataRequestTopic{{Topic: &name}}
	// A broker answers "unknown" both when it has begun to create the topic and when it never will.
	_, missing := PartitionCount(ctx, client, name)
	if !errors.Is(missing, ErrNotFound) || !mayAutoCreate(ctx, client) {
		return missing
	}
	err := retry(ctx, client, func() error {
		reply, err := request.RequestWith(ctx, client)
		if err != nil || len(reply.Topics) == 0 {
			return cmp.Or(err, missing)
		}
		return kerr.ErrorForCode(reply.Topics[0].ErrorCode)
	})
	switch {
	case errors.Is(err, kerr.InvalidTopicException):
		return fmt.Errorf("%q cannot name a topic; use up to 249 letters, digits, dots, hyphens and underscores", name)
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return missing
	case err != nil:
		return fmt.Errorf("create topic %q: %w", name, err)
	}
	return awaitPartitions(ctx, client, name, 1)
}

// mayAutoCreate is false only when a broker says so.
func mayAutoCreate(ctx context.Context, client *kgo.Client) bool {
	admin := kadm.NewClient(client)
	brokers, err := admin.ListBrokers(ctx)
	if err != nil || len(brokers) == 0 {
		return true
	}
	resources, err := admin.DescribeBrokerConfigs(ctx, brokers[0].NodeID)
	return err != nil || len(resources) == 0 || !slices.ContainsFunc(resources[0].Configs, func(c kadm.Config) bool {
		return c.Key == "auto.create.topics.enable" && c.MaybeValue() == "false"
	})
}

func awaitPartitions(ctx context.Context, client *kgo.Client, name string, partitions int32) error {
	return awaitChange(ctx, client, name, func(t kmsg.MetadataResponseTopic) bool { return len(t.Partitions) >= int(partitions) })
}

// awaitChange waits until every broker that answers shows a change to a topic, so that
// the next command sees it wherever it connects.
func awaitChange(ctx context.Context, client *kgo.Client, name string, shows func(kmsg.MetadataResponseTopic) bool) error {
	for _, broker := range client.DiscoveredBrokers() {
		// The change is made, so a broker that stays behind is no failure.
		_ = retry(ctx, client, func() error {
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
			if reply, err := request.RequestWith(ctx, broker); err == nil && len(reply.Topics) > 0 && !shows(reply.Topics[0]) {
				return kerr.UnknownTopicOrPartition
			}
			return nil
		})
	}
	return context.Cause(ctx)
}

// DeleteTopic deletes a topic and its records.
func DeleteTopic(ctx context.Context, client *kgo.Client, name string) error {
	old, err := topicMetadata(ctx, client, name)
	if err != nil {
		return err
	}
	reply, err := kadm.NewClient(client).DeleteTopic(ctx, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return unknownTopic(ctx, client, name)
	}
	if err != nil {
		return fmt.Errorf("delete topic %q: %w", name, refused(err, reply.ErrMessage))
	}
	// A running producer may have it created again at once.
	return awaitChange(ctx, client, name, func(t kmsg.MetadataResponseTopic) bool { return len(t.Partitions) == 0 || t.TopicID != old.TopicID })
}

// Growth is what more partitions would do to the keys that a topic holds.
type Growth struct {
	Topic string `json:"topic"`
	From  int32  `json:"from"`
	To    int32  `json:"to"`
	// Partitioner is the one that accounts best for where the keys are.
	Partitioner partitioner.Partitioner `json:"partitioner"`
	Keys        int                     `json:"keys"`
	MovedKeys   int                     `json:"moved_keys"`
	MovedShare  float64                 `json:"moved_share"`
	// Sampled is true if the keys are those of a sample.
	Sampled bool `json:"sampled"`
}

// PlanGrowth counts the stored keys whose next record would go to another partition.
func PlanGrowth(ctx context.Context, client *kgo.Client, name string, partitions int32) (Growth, error) {
	topic, err := DescribeTopic(ctx, client, name)
	if err != nil {
		return Growth{}, err
	}
	growth := Growth{Topic: name, From: int32(len(topic.Partitions)), To: partitions}
	if topic.Internal {
		return growth, fmt.Errorf("topic %q is the cluster's own, and with more partitions its records would not be found", name)
	}
	if growth.To <= growth.From {
		return growth, fmt.Errorf("topic %q has %s already, and can only gain more; klamm topic copy fills a topic with fewer", name, Plural(growth.From, "partition"))
	}
	sample, err := SampleKeys(ctx, client, topic, DefaultSample)
	if err != nil {
		return growth, err
	}
	growth.Partitioner, _ = sample.Partitioner(growth.From)
	growth.Keys, growth.Sampled = len(sample.Keys), !sample.Complete
	for _, key := range sample.Keys {
		if len(key.Places) > 1 || key.Places[0].Partition != key.Partition(growth.Partitioner, growth.To) {
			growth.MovedKeys++
		}
	}
	growth.MovedShare = float64(growth.MovedKeys) / float64(max(1, growth.Keys))
	return growth, nil
}

// GrowTopic raises a topic's partition count.
func GrowTopic(ctx context.Context, client *kgo.Client, name string, partitions int32) error {
	replies, err := kadm.NewClient(client).UpdatePartitions(ctx, int(partitions), name)
	if err = cmp.Or(err, refused(replies[name].Err, replies[name].ErrMessage)); err != nil {
		return fmt.Errorf("grow topic %q: %w", name, err)
	}
	return awaitPartitions(ctx, client, name, partitions)
}

// PlanTrim returns how the start of each wanted partition, or of all, moves when the records before a position go.
func PlanTrim(ctx context.Context, client *kgo.Client, topic string, partitions []int32, until Position) ([]Move, error) {
	spans, err := storedSpans(ctx, client, topic, partitions, endOffsets)
	if err = cmp.Or(err, until.checkReached(topic, spans)); err != nil {
		return nil, err
	}
	starts, err := until.resolve(ctx, client, topic, spans)
	if err != nil {
		return nil, err
	}
	moves := make([]Move, len(spans))
	for i, s := range spans {
		moves[i] = Move{topic, s.Partition, s.From, starts[i]}
	}
	return moves, nil
}

// Trim carries out a plan.
func Trim(ctx context.Context, client *kgo.Client, moves []Move) error {
	return retry(ctx, client, func() error {
		replies, err := kadm.NewClient(client).DeleteRecords(ctx, targets(moves))
		if err = cmp.Or(firstCause(err), replies.Error()); errors.Is(err, kerr.PolicyViolation) {
			return refused(err, "only a topic whose cleanup.policy includes delete can be trimmed")
		}
		return err
	})
}

func targets(moves []Move) kadm.Offsets {
	offsets := kadm.Offsets{}
	for _, m := range moves {
		offsets.AddOffset(m.Topic, m.Partition, m.To, -1)
	}
	return offsets
}
