package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const noLeader = -1

// allMetadata asks a broker, never the client's cache. Everything in the reply is sorted.
func allMetadata(ctx context.Context, client *kgo.Client) (*kmsg.MetadataResponse, error) {
	return requestMetadata(ctx, client, nil)
}

func requestMetadata(ctx context.Context, from kmsg.Requestor, topics []kmsg.MetadataRequestTopic) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = topics
	shared, err := request.RequestWith(ctx, from)
	if err != nil {
		return nil, err
	}
	// The client keeps parts of the reply in its cache, so copies are sorted.
	reply := *shared
	reply.Brokers = slices.SortedFunc(slices.Values(reply.Brokers), func(a, b kmsg.MetadataResponseBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
	reply.Topics = slices.SortedFunc(slices.Values(reply.Topics), func(a, b kmsg.MetadataResponseTopic) int { return cmp.Compare(text(a.Topic), text(b.Topic)) })
	for i := range reply.Topics {
		t := &reply.Topics[i]
		t.Partitions = slices.SortedFunc(slices.Values(t.Partitions), func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	}
	return &reply, nil
}

// namedMetadata leaves each topic's error in the reply.
func namedMetadata(ctx context.Context, client *kgo.Client, names ...string) ([]kmsg.MetadataResponseTopic, error) {
	topics := make([]kmsg.MetadataRequestTopic, len(names))
	for i := range names {
		topics[i].Topic = &names[i]
	}
	reply, err := requestMetadata(ctx, client, topics)
	if err != nil {
		return nil, err
	}
	return reply.Topics, nil
}

func topicMetadata(ctx context.Context, client *kgo.Client, name string) (topic kmsg.MetadataResponseTopic, err error) {
	err = retry(ctx, client, func() error {
		topics, err := namedMetadata(ctx, client, name)
		if err != nil {
			return err
		}
		if err = checkTopic(ctx, client, name, topics); err == nil {
			topic = topics[0]
		}
		return err
	})
	return topic, err
}

// checkTopic returns the error in the reply about one topic.
func checkTopic(ctx context.Context, client *kgo.Client, name string, topics []kmsg.MetadataResponseTopic) error {
	if len(topics) != 1 {
		return fmt.Errorf("the broker described %d topics when asked about %q", len(topics), name)
	}
	switch err := kerr.ErrorForCode(topics[0].ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException):
		return unknownTopic(ctx, client, name)
	case err != nil:
		return fmt.Errorf("topic %q: %w", name, err)
	}
	return nil
}

func unknownTopic(ctx context.Context, client *kgo.Client, name string) error {
	names, _ := TopicNames(ctx, client) // Without them, the error only lacks its suggestion.
	if slices.Contains(names, name) {
		return fmt.Errorf("topic %q has not reached every broker: %w", name, kerr.UnknownTopicOrPartition)
	}
	return notFound("topic", name, names)
}

// TopicNames returns the names of all topics, internal ones included, in order.
func TopicNames(ctx context.Context, client *kgo.Client) ([]string, error) {
	reply, err := allMetadata(ctx, client)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(reply.Topics))
	for i, t := range reply.Topics {
		names[i] = text(t.Topic)
	}
	return names, nil
}

// PartitionCount returns how many partitions a topic has.
func PartitionCount(ctx context.Context, client *kgo.Client, topic string) (int32, error) {
	t, err := topicMetadata(ctx, client, topic)
	return int32(len(t.Partitions)), err
}

// choosePartitions checks the wanted partitions, and returns them in order. None means all.
func choosePartitions(topic kmsg.MetadataResponseTopic, wanted []int32) ([]int32, error) {
	for _, p := range wanted {
		if err := checkPartition(topic, p); err != nil {
			return nil, err
		}
	}
	if len(wanted) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(wanted))), nil
	}
	all := make([]int32, len(topic.Partitions))
	for i := range all {
		all[i] = int32(i)
	}
	return all, nil
}

func checkPartition(topic kmsg.MetadataResponseTopic, partition int32) error {
	if count := len(topic.Partitions); partition < 0 || int(partition) >= count {
		return notFoundError(fmt.Sprintf("topic %q has no partition %d; its last is %d", text(topic.Topic), partition, count-1))
	}
	return nil
}
