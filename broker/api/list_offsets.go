package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/storage"
)

func init() { register(spec{1, 11, bulkRequestBytes}, listOffsets) }

const greatestTimestamp = -3

// firstVersionOfQuery has the negative timestamps, which name a place in the log.
var firstVersionOfQuery = map[int64]int16{
	-1: 1,  // latest
	-2: 1,  // earliest
	-3: 7,  // the record with the greatest timestamp
	-4: 8,  // earliest on the broker's own disks
	-5: 9,  // latest in tiered storage
	-6: 11, // earliest not yet in tiered storage
}

func listOffsets(ctx context.Context, c *caller, request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	mentions := map[protocol.TopicPartition]int{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			mentions[protocol.TopicPartition{Topic: topic.Topic, Partition: partition.Partition}]++
		}
	}
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		denied := c.checkTopic(opDescribe, topic.Topic)
		results := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, query := range topic.Partitions {
			tp := protocol.TopicPartition{Topic: topic.Topic, Partition: query.Partition}
			count := mentions[tp]
			if count == 0 {
				continue // a repeated partition is answered once
			}
			delete(mentions, tp)
			result := kmsg.NewListOffsetsResponseTopicPartition()
			result.Partition = query.Partition
			if denied != nil {
				result.ErrorCode = protocol.Code(denied)
			} else if count > 1 {
				result.ErrorCode = kerr.InvalidRequest.Code
			} else if found, err := c.listOffset(ctx, request, topic.Topic, query); err != nil {
				result.ErrorCode = listOffsetsErrorCode(err, request.Version)
			} else {
				result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.Timestamp, found.LeaderEpoch
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func (c *caller) listOffset(ctx context.Context, request *kmsg.ListOffsetsRequest, topic string, query kmsg.ListOffsetsRequestTopicPartition) (storage.TimedOffset, error) {
	if first, known := firstVersionOfQuery[query.Timestamp]; query.Timestamp < 0 && (!known || request.Version < first) {
		return storage.TimedOffset{}, kerr.UnsupportedVersion
	}
	partition, err := c.partition(c.view.Image.Topic(topic), query.Partition)
	if err != nil {
		return storage.TimedOffset{}, err
	}
	isolation := storage.ToHighWatermark
	if request.ReplicaID != -1 {
		isolation = storage.ToEnd
	} else if request.IsolationLevel == 1 {
		isolation = storage.ToLastStable
	}
	search := replica.ListOffsetRequest{
		Timestamp:          query.Timestamp,
		Isolation:          isolation,
		CurrentLeaderEpoch: query.CurrentLeaderEpoch,
		ReplicaID:          request.ReplicaID,
	}
	if query.Timestamp < 0 && query.Timestamp != greatestTimestamp {
		return partition.ListOffset(search)
	}
	var found storage.TimedOffset
	gaveUp := c.Limits.inflate(ctx, func() { found, err = partition.ListOffset(search) })
	return found, cmp.Or(gaveUp, err)
}

func listOffsetsErrorCode(err error, version int16) int16 {
	code := protocol.Code(err)
	if version < 5 && code == kerr.OffsetNotAvailable.Code {
		return kerr.LeaderNotAvailable.Code
	}
	return code
}
