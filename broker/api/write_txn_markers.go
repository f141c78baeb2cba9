package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/storage"
)

// WriteTxnMarkers ends transactions in the partitions that they wrote to (KIP-98). Coordinators send it, and
// so do operators, to abort a hanging transaction (KIP-664).
//
//	v1  the oldest served: flexible
//	v2  says which transaction version a marker belongs to (KIP-1228)
func init() {
	register(writeTxnMarkers, spec{versions: versions{1, 2}, maxBytes: listRequestBytes})
}

func writeTxnMarkers(ctx context.Context, c *call, request *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	var denied error
	if !c.principal.mayOnCluster(opAlter) {
		denied = c.principal.checkCluster(opClusterAction)
	}
	return writeMarkersUnless(ctx, c.broker, request, denied)
}

// WriteMarkers appends markers to partitions that this broker leads, and returns
// when they are committed. This broker's own coordinator calls it directly.
func (s *Services) WriteMarkers(
	ctx context.Context, request *kmsg.WriteTxnMarkersRequest,
) *kmsg.WriteTxnMarkersResponse {
	return writeMarkersUnless(ctx, s, request, nil)
}

func writeMarkersUnless(
	ctx context.Context, broker *Services, request *kmsg.WriteTxnMarkersRequest, refusal error,
) *kmsg.WriteTxnMarkersResponse {
	// It runs from now, however long the appends take, so that it ends before the sender gives up.
	deadline := time.Now().Add(txn.MarkerCommitTimeout)
	response := kmsg.NewPtrWriteTxnMarkersResponse()
	// The markers of data partitions are all appended before any is waited for, so
	// they replicate together with those that the group coordinator writes.
	var offsetMarkers, dataMarkers []unfinishedMarker
	for _, m := range request.Markers {
		marker := record.Marker{
			ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Committed,
			CoordinatorEpoch: m.CoordinatorEpoch,
		}
		results := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, topic := range m.Topics {
			partitions := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(topic.Partitions))
			results.Topics = append(results.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{
				Topic: topic.Topic, Partitions: partitions,
			})
			for i, index := range topic.Partitions {
				tp, result := protocol.TopicPartition{Topic: topic.Topic, Partition: index}, &partitions[i]
				if refusal != nil {
					result.Partition, result.ErrorCode = index, protocol.Code(refusal)
					continue
				}
				finish, err := startMarker(broker, tp, marker, m.TransactionVersion >= int8(txn.V2))
				result.Partition, result.ErrorCode = index, protocol.Code(err)
				switch {
				case finish == nil:
				case tp.Topic == protocol.OffsetsTopic:
					offsetMarkers = append(offsetMarkers, unfinishedMarker{finish, result})
				default:
					dataMarkers = append(dataMarkers, unfinishedMarker{finish, result})
				}
			}
		}
		response.Markers = append(response.Markers, results)
	}
	finishMarkers(ctx, deadline, append(offsetMarkers, dataMarkers...))
	return response
}

type unfinishedMarker struct {
	finish func(context.Context) error
	result *kmsg.WriteTxnMarkersResponseMarkerTopicPartition
}

func finishMarkers(ctx context.Context, deadline time.Time, markers []unfinishedMarker) {
	if len(markers) == 0 {
		return
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, m := range markers {
		m.result.ErrorCode = protocol.Code(m.finish(ctx))
	}
}

// startMarker does what can be done without waiting, and returns the rest, if there is any.
func startMarker(
	broker *Services, tp protocol.TopicPartition, marker record.Marker, v2 bool,
) (finish func(context.Context) error, err error) {
	partition, err := broker.partition(broker.View().Image.Topic(tp.Topic), tp.Partition)
	switch {
	case err != nil:
		return nil, kerr.UnknownTopicOrPartition // also for a partition that is elsewhere, as in Kafka
	case marker.ProducerID < 0 || marker.ProducerEpoch < 0:
		return nil, kerr.InvalidRequest
	case tp.Topic == protocol.OffsetsTopic:
		return func(ctx context.Context) error {
			err := broker.Groups.WriteMarker(ctx, tp.Partition, marker, v2)
			if isAnyOf(err, kerr.NotCoordinator, kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress) {
				return kerr.NotLeaderForPartition
			}
			return err
		}, nil
	}
	appended, err := partition.Append(replica.AppendRequest{
		Batch: record.NewMarkerBatch(marker, broker.Clock.NowMs()), TransactionV2: v2,
		RequireMinISR: true, LeaderEpoch: -1, Origin: storage.FromCoordinator,
	})
	if err != nil {
		return nil, err
	}
	if committed, err := partition.Committed(appended); committed || err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return partition.AwaitCommit(ctx, appended) }, nil
}
