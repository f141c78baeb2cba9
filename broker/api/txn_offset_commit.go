package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// From version 5 the broker adds the group's partition to the transaction, and
// version 6 names topics by id.
func init() { register(spec{0, 6, listRequestBytes}, txnOffsetCommit) }

func txnOffsetCommit(ctx context.Context, c *caller, request *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	if err := cmp.Or(c.checkTransaction(opWrite, request.TransactionalID), c.checkGroup(opRead, request.Group)); err != nil {
		return refuseTxnOffsets(request, err)
	}
	return c.Groups.TxnOffsetCommit(ctx, c.groupClient(), request, func(ctx context.Context, index int32) (coordinator.Permit, error) {
		partition, err := c.partition(c.view.Image.Topic(protocol.OffsetsTopic), index)
		if err != nil {
			return coordinator.Permit{}, kerr.NotCoordinator
		}
		tp := protocol.TopicPartition{Topic: protocol.OffsetsTopic, Partition: index}
		a := c.newAdmission(request.TransactionalID, txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch})
		a.guard(tp, partition, 0)
		if isAnyOf(a.refusals[tp], kerr.NotLeaderForPartition, kerr.KafkaStorageError) {
			return coordinator.Permit{}, kerr.NotCoordinator
		}
		a.confirm(ctx, c)
		return coordinator.Permit{Guard: a.guards[tp], V2: a.Protocol == txn.V2}, offsetRefusal(a.refusals[tp])
	})
}

// offsetRefusal turns trouble with the transaction's coordinator into errors on
// which a client tries its group's coordinator again.
func offsetRefusal(err error) error {
	switch {
	case isAnyOf(err, kerr.NetworkException):
		return kerr.CoordinatorLoadInProgress
	case isAnyOf(err, kerr.UnknownTopicOrPartition):
		return kerr.CoordinatorNotAvailable
	}
	return err
}

func refuseTxnOffsets(request *kmsg.TxnOffsetCommitRequest, err error) *kmsg.TxnOffsetCommitResponse {
	response := kmsg.NewPtrTxnOffsetCommitResponse()
	for _, topic := range request.Topics {
		refused := kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			refused.Partitions = append(refused.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: protocol.Code(err)})
		}
		response.Topics = append(response.Topics, refused)
	}
	return response
}
