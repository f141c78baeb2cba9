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

// ListOffsets finds a partition's start or end, or its first offset at or after a time.
//
//	v1   the oldest served: one offset, with its timestamp (KIP-79)
//	v2   the isolation level (KIP-98); throttle time
//	v3   answers before throttling
//	v4   leader epochs (KIP-320)
//	v5   the error OFFSET_NOT_AVAILABLE, from a leader whose high watermark is behind (KIP-207)
//	v6   flexible
//	v7   finds the record with the greatest timestamp (KIP-734)
//	v8   finds the start of the local log (KIP-405)
//	v9   finds the end of tiered storage (KIP-1005)
//	v10  a timeout for searching tiered storage (KIP-1075)
//	v11  finds the first offset still to be uploaded (KIP-1023)
func init() {
	register(listOffsets, spec{versions: versions{1, 11}, maxBytes: listRequestBytes})
}

const listOffsetsNotAvailableVersion = 5

// A negative timestamp names a place in the log.
const (
	latestTimestamp                = -1
	earliestTimestamp              = -2
	maxTimestamp                   = -3 // the record with the greatest timestamp
	earliestLocalTimestamp         = -4 // on the broker's own disks
	latestTieredTimestamp          = -5
	earliestPendingUploadTimestamp = -6 // not yet in tiered storage
)

var firstVersionOfQuery = map[int64]int16{
	latestTimestamp:                1,
	earliestTimestamp:              1,
	maxTimestamp:                   7,
	earliestLocalTimestamp:         8,
	latestTieredTimestamp:          9,
	earliestPendingUploadTimestamp: 11,
}

func listOffsets(ctx context.Context, c *call, request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	mentions := map[protocol.TopicPartition]int{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			mentions[protocol.TopicPartition{Topic: topic.Topic, Partition: partition.Partition}]++
		}
	}
	response := kmsg.NewPtrListOffsetsResponse()
	var claims claims
	for _, topic := range request.Topics {
		denied := c.principal.checkTopic(opDescribe, topic.Topic)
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
				err = listOffset(ctx, c, request, topic.Topic, query, result, &claims)
			}
			if err != nil {
				*result = offsetResult(query.Partition, err, request.Version)
			}
		}
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{
			Topic: topic.Topic, Partitions: results,
		})
	}
	claims.confirm(ctx, c.broker.Replicas)
	return response
}

// offsetResult returns a result that holds no offset.
func offsetResult(partition int32, err error, version int16) kmsg.ListOffsetsResponseTopicPartition {
	result := kmsg.NewListOffsetsResponseTopicPartition()
	result.Partition, result.ErrorCode = partition, listOffsetsErrorCode(err, version)
	return result
}

func listOffset(ctx context.Context, c *call, request *kmsg.ListOffsetsRequest, name string,
	query kmsg.ListOffsetsRequestTopicPartition, result *kmsg.ListOffsetsResponseTopicPartition, claims *claims,
) error {
	if first, known := firstVersionOfQuery[query.Timestamp]; query.Timestamp < 0 &&
		(!known || request.Version < first) {
		return kerr.UnsupportedVersion
	}
	topic := c.view.Image.Topic(name)
	partition, err := c.broker.partition(topic, query.Partition)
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
	found, err := findOffset(ctx, c.broker, partition, search)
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

func findOffset(
	ctx context.Context, broker *Services, partition *replica.Partition, search replica.ListOffsetRequest,
) (found storage.TimedOffset, err error) {
	if search.Timestamp < 0 && search.Timestamp != maxTimestamp {
		return partition.ListOffset(search)
	}
	gaveUp := broker.Limits.inflate(ctx, func() { found, err = partition.ListOffset(search) })
	return found, cmp.Or(gaveUp, err)
}

func listOffsetsErrorCode(err error, version int16) int16 {
	code := protocol.Code(err)
	if version < listOffsetsNotAvailableVersion && code == kerr.OffsetNotAvailable.Code {
		return kerr.LeaderNotAvailable.Code
	}
	return code
}
