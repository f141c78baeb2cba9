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

func init() { register(spec{1, 11, listRequestBytes}, listOffsets) }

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
	var claims claims
	for _, topic := range request.Topics {
		denied := c.checkTopic(opDescribe, topic.Topic)
		results := make([]kmsg.ListOffsetsResponseTopicPartition, 0, len(topic.Partitions)) // claims point into it
		for _, query := range topic.Partitions {
			tp := protocol.TopicPartition{Topic: topic.Topic, Partition: query.Partition}
			count := mentions[tp]
			if count == 0 {
				continue // a repeated partition is answered once
			}
			delete(mentions, tp)
			results = append(results, offsetResult(query.Partition, nil, request.Version))
			result, err := &results[len(results)-1], denied
			if err == nil && count > 1 {
				err = kerr.InvalidRequest
			} else if err == nil {
				err = c.listOffset(ctx, request, topic.Topic, query, result, &claims)
			}
			if err != nil {
				*result = offsetResult(query.Partition, err, request.Version)
			}
		}
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: topic.Topic, Partitions: results})
	}
	claims.confirm(ctx, c.Replicas)
	return response
}

// offsetResult returns a result that holds no offset.
func offsetResult(partition int32, err error, version int16) kmsg.ListOffsetsResponseTopicPartition {
	result := kmsg.NewListOffsetsResponseTopicPartition()
	result.Partition, result.ErrorCode = partition, listOffsetsErrorCode(err, version)
	return result
}

func (c *caller) listOffset(ctx context.Context, request *kmsg.ListOffsetsRequest, name string,
	query kmsg.ListOffsetsRequestTopicPartition, result *kmsg.ListOffsetsResponseTopicPartition, claims *claims,
) error {
	if first, known := firstVersionOfQuery[query.Timestamp]; query.Timestamp < 0 && (!known || request.Version < first) {
		return kerr.UnsupportedVersion
	}
	topic := c.view.Image.Topic(name)
	partition, err := c.partition(topic, query.Partition)
	if err != nil {
		return err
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
	found, err := c.findOffset(ctx, partition, search)
	if err != nil {
		return err
	}
	result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.Timestamp, found.LeaderEpoch
	if search.MayBeStale(found) {
		claims.add(partition, topic.Partition(query.Partition), func(err error) {
			*result = offsetResult(result.Partition, err, request.Version)
		})
	}
	return nil
}

func (c *caller) findOffset(ctx context.Context, partition *replica.Partition, search replica.ListOffsetRequest) (found storage.TimedOffset, err error) {
	if search.Timestamp < 0 && search.Timestamp != greatestTimestamp {
		return partition.ListOffset(search)
	}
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
