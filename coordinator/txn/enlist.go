package txn

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// enlistTimeout covers the coordinator's hold and its wait for replication.
const enlistTimeout = 10 * time.Second

// AddPartitionsRequest asks that partitions be part of a producer's transaction.
type AddPartitionsRequest struct {
	TransactionalID string
	Producer        Producer
	Partitions      []protocol.TopicPartition
	// Protocol is that of the producer.
	Protocol Protocol
	// VerifyOnly checks that the producer has added the partitions itself.
	VerifyOnly bool
}

// Refusals has the error of each partition that is not in the transaction.
type Refusals map[protocol.TopicPartition]error

// refuseAll gives every partition the same error, unless that is nil.
func (e AddPartitionsRequest) refuseAll(err error) Refusals {
	if err == nil {
		return nil
	}
	return e.refuse(func(protocol.TopicPartition) error { return err })
}

func (e AddPartitionsRequest) refuse(check func(protocol.TopicPartition) error) Refusals {
	var refusals Refusals
	for _, tp := range e.Partitions {
		if err := check(tp); err != nil {
			if refusals == nil {
				refusals = Refusals{}
			}
			refusals[tp] = err
		}
	}
	return refusals
}

// RefuseAllIfAny returns nil if check passes every partition. Otherwise those that
// it passes get OPERATION_NOT_ATTEMPTED, since a request is added whole or not at all.
func (e AddPartitionsRequest) RefuseAllIfAny(check func(protocol.TopicPartition) error) Refusals {
	refusals := e.refuse(check)
	for _, tp := range e.Partitions {
		if refusals != nil && refusals[tp] == nil {
			refusals[tp] = kerr.OperationNotAttempted
		}
	}
	return refusals
}

// AddOrVerifyHere serves an enlistment for which this broker should be the coordinator.
func (s *Service) AddOrVerifyHere(ctx context.Context, e AddPartitionsRequest) Refusals {
	image := s.runtime.Image()
	if refusals := e.RefuseAllIfAny(func(tp protocol.TopicPartition) error {
		if image.Topic(tp.Topic).Partition(tp.Partition) == nil {
			return kerr.UnknownTopicOrPartition
		}
		return nil
	}); refusals != nil {
		return refusals
	}
	if !e.VerifyOnly {
		return e.refuseAll(s.AddPartitions(ctx, e.TransactionalID, e.Producer, e.Partitions, e.Protocol))
	}
	result, err := s.decide(ctx, e.TransactionalID, func(t transaction, _ moment) (*transaction, error) {
		return nil, t.verify(e.Producer)
	})
	return e.refuse(func(tp protocol.TopicPartition) error {
		if err == nil && !result.includes(tp) {
			return protocol.Errorf(kerr.TransactionAbortable, "%v was not added to the transaction", tp)
		}
		return err
	})
}

// AddOrVerify takes an enlistment to its coordinator, wherever that is. A partition's
// leader calls it before a transaction's first write there.
func (s *Service) AddOrVerify(ctx context.Context, e AddPartitionsRequest) Refusals {
	home := s.runtime.Image().Topic(protocol.TransactionStateTopic).Partition(s.runtime.PartitionOf(e.TransactionalID))
	switch {
	case home == nil || home.Leader < 0:
		return e.refuseAll(protocol.Errorf(kerr.CoordinatorNotAvailable, "the transactional id has no coordinator"))
	case home.Leader == s.options.NodeID:
		return s.AddOrVerifyHere(ctx, e)
	}
	var refusals Refusals
	for e.Partitions = range protocol.Portions(slices.Clone(e.Partitions)) {
		if refused := s.enlistAt(ctx, home.Leader, e); refusals == nil {
			refusals = refused
		} else {
			maps.Copy(refusals, refused)
		}
	}
	return refusals
}

func (s *Service) enlistAt(ctx context.Context, brokerID int32, e AddPartitionsRequest) Refusals {
	response, err := s.send(ctx, brokerID, e.request(), enlistTimeout)
	if err != nil {
		return e.refuseAll(protocol.Errorf(kerr.NetworkException, "cannot reach the coordinator on broker %d: %v", brokerID, err))
	}
	return e.refusalsIn(response.(*kmsg.AddPartitionsToTxnResponse))
}

func (e AddPartitionsRequest) request() *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
		TransactionalID: e.TransactionalID, ProducerID: e.Producer.ID, ProducerEpoch: e.Producer.Epoch, VerifyOnly: e.VerifyOnly,
		Topics: byTopic(sortedSet(slices.Clone(e.Partitions)), func(topic string, indexes []int32) kmsg.AddPartitionsToTxnRequestTransactionTopic {
			return kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: topic, Partitions: indexes}
		}),
	}}}
}

// refusalsIn counts a partition as enlisted only if the response says so.
func (e AddPartitionsRequest) refusalsIn(response *kmsg.AddPartitionsToTxnResponse) Refusals {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		// The producer is not at fault, so it must not be given this code as its own.
		return e.refuseAll(protocol.Errorf(kerr.InvalidTxnState, "the coordinator refuses this broker's requests: %v", err))
	}
	codes := map[protocol.TopicPartition]int16{}
	for _, result := range response.Transactions {
		for _, topic := range result.Topics {
			for _, p := range topic.Partitions {
				codes[protocol.TopicPartition{Topic: topic.Topic, Partition: p.Partition}] = p.ErrorCode
			}
		}
	}
	return e.refuse(func(tp protocol.TopicPartition) error {
		code, answered := codes[tp]
		if !answered {
			return protocol.Errorf(kerr.CoordinatorNotAvailable, "the coordinator did not answer for %v", tp)
		}
		return kerr.ErrorForCode(code)
	})
}
