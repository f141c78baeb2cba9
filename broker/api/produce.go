package api

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// Produce appends one batch of records to each of the partitions that it names.
//
//	v3   the oldest served: record batches and the transactional id (KIP-98)
//	v4   the error KAFKA_STORAGE_ERROR (KIP-112)
//	v5   returns the log start offset
//	v6   answers before throttling
//	v7   zstd (KIP-110)
//	v8   says which records of a batch are invalid, and why (KIP-467)
//	v9   flexible
//	v10  points to a partition's new leader (KIP-951)
//	v11  the error TRANSACTION_ABORTABLE (KIP-890)
//	v12  a transactional write adds its partition to the transaction (KIP-890)
//	v13  topics by id, not by name (KIP-516)
func init() {
	registerEncoding(produce, spec{
		versions:           versions{3, 13},
		maxBytes:           math.MaxInt32, // only socket.request.max.bytes limits it
		isAdvertisedFromV0: true,          // as in Kafka: librdkafka before 2.11.1 compresses only if 0 is in range
		awaitsSeed:         true,
		checkBody:          checkProduceShape,
		isPipelined:        true,
		waitsInRun:         withRequest(isTransactional),
		txn:                txnVersions{producerFenced: noVersion, abortable: 11, v2: 12},
		faults:             fault.API{IsRefusedInPlace: true},
	})
}

const (
	produceStorageErrorVersion = 4
	produceZstdVersion         = 7
	produceLeaderHintVersion   = 10
	produceTopicIDVersion      = 13
)

const (
	acksNone = 0
	acksAll  = -1

	maxProduceElements = 200_000
)

// produce appends on the connection's goroutine, so that one connection's batches reach each log in the
// order in which they were sent. With acks=all the wait for the in-sync replicas is left to a Finish,
// and the connection reads on meanwhile. That Finish is what Kafka calls a DelayedProduce.
func produce(ctx context.Context, c *call, request *kmsg.ProduceRequest, reply *protocol.Reply) (server.Finish, error) {
	if imported.IsMarked(&request.UnknownTags) {
		return produceImported(c, request), nil
	}
	p := &pendingProduce{correlationID: c.header.CorrelationID, hints: leaderHints{book: &c.addresses}}
	p.response.Version = request.Version
	p.response.Topics = make([]kmsg.ProduceResponseTopic, len(request.Topics))
	a := appender{call: c, request: request}
	a.verification, a.refusal = verifyTransactional(ctx, c, request)
	for i := range request.Topics {
		a.appendTopic(ctx, p, &request.Topics[i], &p.response.Topics[i])
	}
	p.startSyncs(ctx, c.frameBytes)
	p.response.ThrottleMillis = chargeQuota(c, auth.Produced, c.frameBytes)
	if request.Acks == acksNone {
		if p.firstErr != nil {
			// Closing the connection is the only way to tell this producer.
			return nil, fmt.Errorf("a write with acks=0 failed: %w", p.firstErr)
		}
		return nil, nil
	}
	if len(p.uncommitted) == 0 && len(p.claims.made) == 0 {
		return nil, p.encode(reply)
	}
	return p.finishWithin(millis(request.TimeoutMillis), c.broker.Replicas, c.stopwatch), nil
}

func checkProduceShape(c *call, body []byte) error {
	count, ok := protocol.CountProduceElements(body, c.header.Version)
	if !ok {
		return errTruncated
	}
	if limit := min(c.broker.Limits.elements, maxProduceElements); count > limit {
		return fmt.Errorf("the request has %d topics, partitions and tags; the limit is %d", count, limit)
	}
	return nil
}

// partitionProduced is one partition's part of the response.
type partitionProduced = kmsg.ProduceResponseTopicPartition

// appender writes the batches of one request, which lie in its frame. It ends with the handler.
type appender struct {
	call         *call
	request      *kmsg.ProduceRequest
	verification *txnVerification // nil unless there are transactional batches
	refusal      error            // of the whole request
}

func (a *appender) appendTopic(
	ctx context.Context, p *pendingProduce, data *kmsg.ProduceRequestTopic, results *kmsg.ProduceResponseTopic,
) {
	topic := producedTopic(a.call.view.Image, a.request, data)
	results.Topic, results.TopicID = data.Topic, data.TopicID
	results.Partitions = make([]partitionProduced, len(data.Partitions))
	for i := range data.Partitions {
		result := &results.Partitions[i]
		result.Default()
		result.Partition, result.BaseOffset = data.Partitions[i].Partition, -1
		id := protocol.PartitionID{Partition: result.Partition}
		err := cmp.Or(a.refusal, checkProduce(a.call, a.request, data, topic, &data.Partitions[i]))
		if err == nil {
			id.Topic = topic.ID
			err = a.appendBatch(ctx, p, topic.Name, id, &data.Partitions[i], result)
		}
		if err != nil {
			p.fail(id, result, err)
			p.claimRefusal(a.call.broker.Replicas, topic, id, result, err)
		}
	}
}

// producedTopic returns nil for a topic that does not exist.
func producedTopic(
	image *metadata.Image, request *kmsg.ProduceRequest, data *kmsg.ProduceRequestTopic,
) *metadata.Topic {
	if request.Version >= produceTopicIDVersion {
		return image.TopicByID(data.TopicID)
	}
	return image.Topic(data.Topic)
}

// checkProduce makes the checks that any broker can, leader or not, in Kafka's order.
func checkProduce(
	c *call, request *kmsg.ProduceRequest,
	named *kmsg.ProduceRequestTopic, topic *metadata.Topic, data *kmsg.ProduceRequestTopicPartition,
) error {
	if topic == nil && request.Version >= produceTopicIDVersion {
		return kerr.UnknownTopicID
	}
	name := named.Topic
	if topic != nil {
		name = topic.Name
	}
	if err := cmp.Or(c.principal.checkTopic(opWrite, name), c.faults.errorFor(name, data.Partition)); err != nil {
		return err
	}
	if topic.Partition(data.Partition) == nil {
		return kerr.UnknownTopicOrPartition
	}
	if _, err := record.Sole(data.Records, request.Version >= produceZstdVersion); err != nil {
		return err
	}
	switch {
	case request.Acks < acksAll || request.Acks > 1:
		return protocol.Errorf(kerr.InvalidRequiredAcks, "acks is %d; it must be -1, 0 or 1", request.Acks)
	case protocol.IsInternalTopic(topic.Name):
		return protocol.Errorf(kerr.InvalidTopicException,
			"only the broker writes to the internal topic %s", topic.Name)
	}
	return nil
}

func (a *appender) appendBatch(
	ctx context.Context, p *pendingProduce,
	topic string, id protocol.PartitionID, sent *kmsg.ProduceRequestTopicPartition, result *partitionProduced,
) error {
	c, data, wantsCommit := a.call, sent.Records, a.request.Acks == acksAll
	partition, err := c.broker.Replicas.Partition(id)
	if err != nil {
		return err
	}
	batch, err := validateBatch(ctx, &c.broker.Limits, partition, data, a.request.Version >= produceZstdVersion)
	if err != nil {
		result.LogStartOffset = logStartAfter(err, partition)
		return err
	}
	write := replica.AppendRequest{
		Batch:         batch,
		RequireMinISR: wantsCommit,
		DefersSync:    wantsCommit,
		LeaderEpoch:   -1,
		At:            replica.ExpectedEndOf(sent),
		Origin:        storage.FromClient,
	}
	tp := protocol.TopicPartition{Topic: topic, Partition: id.Partition}
	if err := a.verification.permit(tp, &write); err != nil {
		return err
	}
	appended, err := partition.Append(write)
	if err != nil {
		result.LogStartOffset = logStartAfter(err, partition)
		return err
	}
	if !appended.Duplicate {
		c.counter.produced(id.Topic, batch.Count(), len(data))
	}
	result.BaseOffset, result.LogStartOffset = appended.BaseOffset, appended.LogStart
	result.LogAppendTime = appended.LogAppendTimeMs
	if !wantsCommit {
		return nil
	}
	return p.add(uncommittedAppend{id, partition, appended, result})
}

// validateBatch waits for memory only if the batch has to be decompressed.
func validateBatch(
	ctx context.Context, limits *Limits, partition *replica.Partition, data []byte, mayBeZstd bool,
) (batch record.Batch, err error) {
	if len(data) < record.HeaderSize || record.Batch(data).Codec() == record.None {
		return partition.Validate(data, mayBeZstd)
	}
	gaveUp := limits.inflate(ctx, func() { batch, err = partition.Validate(data, mayBeZstd) })
	return batch, cmp.Or(gaveUp, err)
}

// logStartAfter returns the log start that Kafka reports with a refused batch, or
// -1. It tells a producer whether retention explains an error of sequence.
func logStartAfter(refusal error, partition *replica.Partition) int64 {
	if isAnyOf(refusal, kerr.NotLeaderForPartition, kerr.MessageTooLarge, kerr.RecordListTooLarge,
		kerr.CorruptMessage, kerr.KafkaStorageError) {
		return -1
	}
	start, err := partition.ListOffset(replica.ListOffsetRequest{
		Timestamp: earliestTimestamp, CurrentLeaderEpoch: -1, ReplicaID: replica.DebuggingConsumer,
	})
	if err != nil {
		return -1
	}
	return start.Offset
}
