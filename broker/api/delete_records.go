package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
)

// DeleteRecords moves the log start offsets of partitions forward (KIP-107).
//
//	v1  answers before throttling
//	v2  flexible
func init() {
	register(deleteRecords, spec{versions: versions{0, 2}, maxBytes: listRequestBytes})
}

// deletion is one partition's part of a request.
type deletion struct {
	offset    int64
	partition *replica.Partition
	err       error
}

// deleteRecords moves every partition's start first and waits for the followers
// afterwards, so that all partitions share the timeout.
func deleteRecords(ctx context.Context, c *call, request *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	// Of a partition named twice, the last offset counts.
	deletions := map[protocol.TopicPartition]*deletion{}
	var order []protocol.TopicPartition
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			tp := protocol.TopicPartition{Topic: topic.Topic, Partition: partition.Partition}
			if deletions[tp] == nil {
				order = append(order, tp)
			}
			deletions[tp] = &deletion{offset: partition.Offset}
		}
	}
	var claims claims
	for tp, d := range deletions {
		if d.err = beginDeletion(c, tp, d); errors.Is(d.err, kerr.OffsetOutOfRange) {
			claims.add(d.partition, c.view.Image.Topic(tp.Topic).Partition(tp.Partition), func(err error) {
				d.err = err
			})
		}
	}
	claims.confirm(ctx, c.broker.Replicas)

	ctx, cancel := context.WithTimeout(ctx, time.Duration(request.TimeoutMillis)*time.Millisecond)
	defer cancel()
	response := kmsg.NewPtrDeleteRecordsResponse()
	places := map[string]int{}
	for _, tp := range order {
		d, lowWatermark := deletions[tp], int64(-1)
		if d.err == nil {
			lowWatermark, d.err = d.partition.AwaitLowWatermark(ctx, d.offset)
		}
		if _, listed := places[tp.Topic]; !listed {
			places[tp.Topic] = len(response.Topics)
			response.Topics = append(response.Topics, kmsg.DeleteRecordsResponseTopic{Topic: tp.Topic})
		}
		topic := &response.Topics[places[tp.Topic]]
		topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
			Partition: tp.Partition, LowWatermark: lowWatermark, ErrorCode: protocol.Code(d.err),
		})
	}
	return response
}

func beginDeletion(c *call, tp protocol.TopicPartition, d *deletion) (err error) {
	if err := c.principal.checkTopic(opDelete, tp.Topic); err != nil {
		return err
	}
	topic := c.view.Image.Topic(tp.Topic)
	if protocol.IsInternalTopic(tp.Topic) && topic.Partition(tp.Partition) != nil {
		return kerr.InvalidTopicException
	}
	if d.partition, err = c.broker.partition(topic, tp.Partition); err == nil {
		d.offset, err = d.partition.DeleteRecords(d.offset)
	}
	return err
}
