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

const (
	// addPartitionsVersion is for brokers: version 4 added VerifyOnly, and 5 the error
	// TRANSACTION_ABORTABLE (both KIP-890).
	addPartitionsVersion = 5
	// addPartitionsTimeout covers the coordinator's waits for markers and for replication.
	addPartitionsTimeout = 10 * time.Second
)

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
func (r AddPartitionsRequest) refuseAll(err error) Refusals {
	if err == nil {
		return nil
	}
	return r.refuse(func(protocol.TopicPartition) error { return err })
}

func (r AddPartitionsRequest) refuse(check func(protocol.TopicPartition) error) Refusals {
	var refusals Refusals
	for _, tp := range r.Partitions {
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
func (r AddPartitionsRequest) RefuseAllIfAny(check func(protocol.TopicPartition) error) Refusals {
	refusals := r.refuse(check)
	for _, tp := range r.Partitions {
		if refusals != nil && refusals[tp] == nil {
			refusals[tp] = kerr.OperationNotAttempted
		}
	}
	return refusals
}

// AddOrVerifyHere serves a request for which this broker should be the coordinator.
func (s *Service) AddOrVerifyHere(ctx context.Context, r AddPartitionsRequest) Refusals {
	image := s.runtime.Image()
	if refusals := r.RefuseAllIfAny(func(tp protocol.TopicPartition) error {
		if image.Topic(tp.Topic).Partition(tp.Partition) == nil {
			return kerr.UnknownTopicOrPartition
		}
		return nil
	}); refusals != nil {
		return refusals
	}
	if !r.VerifyOnly {
		return r.refuseAll(s.AddPartitions(ctx, r.TransactionalID, r.Producer, r.Partitions, r.Protocol))
	}
	result, err := s.decide(ctx, r.TransactionalID, func(t transaction, _ moment) (*transaction, error) {
		return nil, t.verify(r.Producer)
	})
	return r.refuse(func(tp protocol.TopicPartition) error {
		if err == nil && !result.includes(tp) {
			return protocol.Errorf(kerr.TransactionAbortable, "%v was not added to the transaction", tp)
		}
		return err
	})
}

// AddOrVerify takes a request to its coordinator, wherever that is, as Kafka's
// AddPartitionsToTxnManager does. A partition's leader calls it before a transaction's
// first write there.
func (s *Service) AddOrVerify(ctx context.Context, r AddPartitionsRequest) Refusals {
	topic := s.runtime.Image().Topic(protocol.TransactionStateTopic)
	home := topic.Partition(s.runtime.PartitionOf(r.TransactionalID))
	switch {
	case home == nil || home.Leader < 0:
		return r.refuseAll(protocol.Errorf(kerr.CoordinatorNotAvailable, "the transactional id has no coordinator"))
	case home.Leader == s.options.NodeID:
		return s.AddOrVerifyHere(ctx, r)
	}
	var refusals Refusals
	for r.Partitions = range protocol.Portions(slices.Clone(r.Partitions)) {
		if refused := s.addOrVerifyAt(ctx, home.Leader, r); refusals == nil {
			refusals = refused
		} else {
			maps.Copy(refusals, refused)
		}
	}
	return refusals
}

func (s *Service) addOrVerifyAt(ctx context.Context, brokerID int32, r AddPartitionsRequest) Refusals {
	response, err := s.send(ctx, brokerID, r.onWire(), addPartitionsTimeout)
	if err != nil {
		return r.refuseAll(protocol.Errorf(kerr.NetworkException,
			"cannot reach the coordinator on broker %d: %v", brokerID, err))
	}
	return r.refusalsIn(response.(*kmsg.AddPartitionsToTxnResponse))
}

func (r AddPartitionsRequest) onWire() *kmsg.AddPartitionsToTxnRequest {
	type topic = kmsg.AddPartitionsToTxnRequestTransactionTopic
	topics := byTopic(sortedSet(slices.Clone(r.Partitions)), func(name string, indexes []int32) topic {
		return topic{Topic: name, Partitions: indexes}
	})
	return &kmsg.AddPartitionsToTxnRequest{
		Version: addPartitionsVersion,
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: r.TransactionalID, ProducerID: r.Producer.ID, ProducerEpoch: r.Producer.Epoch,
			VerifyOnly: r.VerifyOnly, Topics: topics,
		}},
	}
}

// refusalsIn counts a partition as added only if the response says so.
func (r AddPartitionsRequest) refusalsIn(response *kmsg.AddPartitionsToTxnResponse) Refusals {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		// The producer is not at fault, so it must not be given this code as its own.
		return r.refuseAll(protocol.Errorf(kerr.InvalidTxnState,
			"the coordinator refuses this broker's requests: %v", err))
	}
	codes := map[protocol.TopicPartition]int16{}
	for _, result := range response.Transactions {
		for _, topic := range result.Topics {
			for _, p := range topic.Partitions {
				codes[protocol.TopicPartition{Topic: topic.Topic, Partition: p.Partition}] = p.ErrorCode
			}
		}
	}
	return r.refuse(func(tp protocol.TopicPartition) error {
		code, answered := codes[tp]
		if !answered {
			return protocol.Errorf(kerr.CoordinatorNotAvailable, "the coordinator did not answer for %v", tp)
		}
		return kerr.ErrorForCode(code)
	})
}
