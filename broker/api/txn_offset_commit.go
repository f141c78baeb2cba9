package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// TxnOffsetCommit commits a group's offsets as a part of a transaction (KIP-98).
//
//	v1  answers before throttling
//	v2  each offset's leader epoch (KIP-320)
//	v3  flexible; the member and its generation, so that the group can fence it (KIP-447)
//	v4  the error TRANSACTION_ABORTABLE (KIP-890)
//	v5  adds the group's partition to the transaction, in place of AddOffsetsToTxn (KIP-890)
//	v6  topics by id, not by name (KIP-1319)
func init() {
	register(txnOffsetCommit, spec{
		versions: versions{0, 6},
		maxBytes: listRequestBytes,
		txn:      txnVersions{producerFenced: noVersion, abortable: 4, v2: 5},
	})
}

func txnOffsetCommit(ctx context.Context, c *call, request *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	if err := c.principal.checkTransactionalOffsets(request.TransactionalID, request.Group); err != nil {
		return refuseTxnOffsets(request, err)
	}
	verify := func(ctx context.Context, index int32) (coordinator.Permit, error) {
		partition, err := c.broker.partition(c.view.Image.Topic(protocol.OffsetsTopic), index)
		if err != nil {
			return coordinator.Permit{}, kerr.NotCoordinator
		}
		tp := protocol.TopicPartition{Topic: protocol.OffsetsTopic, Partition: index}
		v := newTxnVerification(c, request.TransactionalID, txn.Producer{
			ID: request.ProducerID, Epoch: request.ProducerEpoch,
		})
		v.guard(tp, partition, 0)
		if isAnyOf(v.refusals[tp], kerr.NotLeaderForPartition, kerr.KafkaStorageError) {
			return coordinator.Permit{}, kerr.NotCoordinator
		}
		v.confirm(ctx, c)
		return coordinator.Permit{Guard: v.guards[tp], V2: v.Protocol == txn.V2}, offsetRefusal(v.refusals[tp])
	}
	return c.broker.Groups.TxnOffsetCommit(ctx, groupClient(c), request, verify)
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
			refused.Partitions = append(refused.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{
				Partition: p.Partition, ErrorCode: protocol.Code(err),
			})
		}
		response.Topics = append(response.Topics, refused)
	}
	return response
}
