package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicPartition struct {
	topic     string
	partition int32
}

// figures holds an offset or a size for each partition that gave one.
type figures map[topicPartition]int64

func (f figures) of(topic string, partition int32) int64 {
	if figure, ok := f[topicPartition{topic, partition}]; ok {
		return figure
	}
	return Unknown
}

// offsetQuery is one question that ListOffsets answers.
type offsetQuery struct {
	timestamp int64
	isolation int8
}

const readCommitted = 1

var (
	startOffsets  = offsetQuery{timestamp: -2}
	endOffsets    = offsetQuery{timestamp: -1}
	stableOffsets = offsetQuery{timestamp: -1, isolation: readCommitted}
)

// listOffsets returns an answer for each of a topic's partitions, or an error.
func listOffsets(ctx context.Context, client *kgo.Client, query offsetQuery, topic string, partitions []int32) (figures, error) {
	found := figures{}
	return found, retry(ctx, client, func() error {
		err := query.ask(ctx, client, map[string][]int32{topic: partitions}, found)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return unknownTopic(ctx, client, topic)
		}
		return err
	})
}

// ask adds to found the answers that it lacks, and returns an error if any is still missing.
func (q offsetQuery) ask(ctx context.Context, client *kgo.Client, partitions map[string][]int32, found figures) (failure error) {
	request := q.request(partitions, found)
	if len(request.Topics) == 0 {
		return nil
	}
	for _, shard := range client.RequestSharded(ctx, request) {
		if shard.Err != nil {
			failure = shard.Err
			continue
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					failure = fmt.Errorf("partition %d of %q: %w", p.Partition, t.Topic, err)
					continue
				}
				found[topicPartition{t.Topic, p.Partition}] = p.Offset
			}
		}
	}
	return failure
}

func (q offsetQuery) request(partitions map[string][]int32, answered figures) *kmsg.ListOffsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = q.isolation
	for topic, numbers := range partitions {
		t := kmsg.NewListOffsetsRequestTopic()
		t.Topic = topic
		for _, number := range numbers {
			if _, ok := answered[topicPartition{topic, number}]; !ok {
				p := kmsg.NewListOffsetsRequestTopicPartition()
				p.Partition, p.Timestamp = number, q.timestamp
				t.Partitions = append(t.Partitions, p)
			}
		}
		if len(t.Partitions) > 0 {
			request.Topics = append(request.Topics, t)
		}
	}
	return request
}

// surveyOffsets is for summaries, which show what can be learned of a cluster in
// trouble. It does not wait for partitions that are deleted, or whose leader is missing or
// known to be silent. Once a leader has failed to answer one query, it does not put the others to it.
func surveyOffsets(ctx context.Context, client *kgo.Client, topics []kmsg.MetadataResponseTopic,
	isSilent func(broker int32) bool, queries ...offsetQuery,
) []figures {
	answers := make([]figures, len(queries))
	for i, query := range queries {
		answers[i] = figures{}
		_ = retry(ctx, client, func() error { // What is missing shows as Unknown.
			partitions := map[string][]int32{}
			for _, t := range topics {
				name := text(t.Topic)
				for _, p := range t.Partitions {
					isLed := p.Leader != noLeader && !isSilent(p.Leader)
					if isLed && (i == 0 || answers[i-1].of(name, p.Partition) != Unknown) {
						partitions[name] = append(partitions[name], p.Partition)
					}
				}
			}
			failure := query.ask(ctx, client, partitions, answers[i])
			if kerr.IsRetriable(failure) {
				if now, err := namedMetadata(ctx, client, slices.Collect(maps.Keys(partitions))...); err == nil {
					topics = now
				}
			}
			return failure
		})
	}
	return answers
}
