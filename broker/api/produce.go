package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// Only socket.request.max.bytes limits the size of a Produce request.
func init() { registerEncoding(spec{3, 13, math.MaxInt32}, produce) }

const (
	acksNone = 0
	acksAll  = -1

	maxProduceElements = 200_000
)

func checkProduceShape(body []byte, version int16, limit int) error {
	count, ok := protocol.CountProduceElements(body, version)
	if !ok {
		return errors.New("the request cannot be parsed: it ends before its last field")
	}
	if count > limit {
		return fmt.Errorf("the request has %d topics, partitions and tags; the limit is %d", count, limit)
	}
	return nil
}

// production is one Produce request on its way to a reply. It outlives the
// request's frame and may move to another goroutine, so of the caller it uses
// only what is fixed for the connection.
type production struct {
	caller        *caller
	correlationID int32
	response      kmsg.ProduceResponse
	uncommitted   []uncommittedAppend
	claims        claims
	hints         leaderHints
	firstErr      error
	admission     *admission // nil unless there are transactional batches
	refusal       error      // of the whole request
}

// uncommittedAppend is in the leader's log, but not yet stored on every in-sync replica.
type uncommittedAppend struct {
	id        protocol.PartitionID
	partition *replica.Partition
	appended  replica.Appended
	result    *kmsg.ProduceResponseTopicPartition
}

func produce(ctx context.Context, c *caller, request *kmsg.ProduceRequest, reply *protocol.Reply) (server.Finish, error) {
	p := &production{caller: c, correlationID: c.header.CorrelationID}
	p.response.Version = request.Version
	p.response.Topics = make([]kmsg.ProduceResponseTopic, len(request.Topics))
	p.admission, p.refusal = c.admitTransactional(ctx, request)
	for i := range request.Topics {
		p.appendTopic(ctx, request, &request.Topics[i], &p.response.Topics[i])
	}
	p.startSyncs(ctx)
	p.response.ThrottleMillis = c.throttle(auth.Produced, c.frameBytes)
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
	return p.finishAfter(request.TimeoutMillis), nil
}

// producedTopic returns nil for a topic that does not exist.
func (c *caller) producedTopic(request *kmsg.ProduceRequest, data *kmsg.ProduceRequestTopic) *metadata.Topic {
	if request.Version >= 13 {
		return c.view.Image.TopicByID(data.TopicID)
	}
	return c.view.Image.Topic(data.Topic)
}

func (p *production) appendTopic(ctx context.Context, request *kmsg.ProduceRequest, data *kmsg.ProduceRequestTopic, results *kmsg.ProduceResponseTopic) {
	topic := p.caller.producedTopic(request, data)
	results.Topic, results.TopicID = data.Topic, data.TopicID
	results.Partitions = make([]kmsg.ProduceResponseTopicPartition, len(data.Partitions))
	for i := range data.Partitions {
		result := &results.Partitions[i]
		result.Default()
		result.Partition, result.BaseOffset = data.Partitions[i].Partition, -1
		id := protocol.PartitionID{Partition: result.Partition}
		err := cmp.Or(p.refusal, p.caller.checkProduce(request, data, topic, &data.Partitions[i]))
		if err == nil {
			id.Topic = topic.ID
			err = p.appendBatch(ctx, request, topic.Name, id, data.Partitions[i].Records, result)
		}
		if err != nil {
			p.fail(id, result, err)
			p.claimRefusal(topic, id, result, err)
		}
	}
}

// claimRefusal holds back a refusal that rests on what this log knows of the
// producer, who would answer it by starting anew and sending its batches again.
func (p *production) claimRefusal(topic *metadata.Topic, id protocol.PartitionID, result *kmsg.ProduceResponseTopicPartition, refusal error) {
	if !isAnyOf(refusal, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID, kerr.InvalidProducerEpoch, kerr.InvalidTxnState) {
		return
	}
	if partition, err := p.caller.Replicas.Partition(id); err == nil {
		p.claims.add(partition, topic.Partition(id.Partition), func(err error) {
			result.LogStartOffset = -1
			p.fail(id, result, err)
		})
	}
}

// checkProduce makes the checks that any broker can, leader or not, in Kafka's order.
func (c *caller) checkProduce(request *kmsg.ProduceRequest, named *kmsg.ProduceRequestTopic, topic *metadata.Topic, data *kmsg.ProduceRequestTopicPartition) error {
	if topic == nil && request.Version >= 13 {
		return kerr.UnknownTopicID
	}
	name := named.Topic
	if topic != nil {
		name = topic.Name
	}
	if err := cmp.Or(c.checkTopic(opWrite, name), c.injected(name, data.Partition)); err != nil {
		return err
	}
	if topic.Partition(data.Partition) == nil {
		return kerr.UnknownTopicOrPartition
	}
	if _, err := record.Sole(data.Records, request.Version >= 7); err != nil {
		return err
	}
	switch {
	case request.Acks < acksAll || request.Acks > 1:
		return protocol.Errorf(kerr.InvalidRequiredAcks, "acks is %d; it must be -1, 0 or 1", request.Acks)
	case protocol.IsInternalTopic(topic.Name):
		return protocol.Errorf(kerr.InvalidTopicException, "only the broker writes to the internal topic %s", topic.Name)
	}
	return nil
}

func (p *production) appendBatch(ctx context.Context, request *kmsg.ProduceRequest, topic string, id protocol.PartitionID, data []byte, result *kmsg.ProduceResponseTopicPartition) error {
	partition, err := p.caller.Replicas.Partition(id)
	if err != nil {
		return err
	}
	batch, err := p.caller.validate(ctx, partition, data, request.Version >= 7)
	if err != nil {
		result.LogStartOffset = logStartAfter(err, partition)
		return err
	}
	write := replica.AppendRequest{
		Batch:         batch,
		RequireMinISR: request.Acks == acksAll,
		DefersSync:    request.Acks == acksAll,
		LeaderEpoch:   -1,
		Origin:        storage.FromClient,
	}
	if err := p.admission.permit(protocol.TopicPartition{Topic: topic, Partition: id.Partition}, &write); err != nil {
		return err
	}
	appended, err := partition.Append(write)
	if err != nil {
		result.LogStartOffset = logStartAfter(err, partition)
		return err
	}
	if !appended.Duplicate {
		p.caller.countProduced(id.Topic, batch.Count(), len(data))
	}
	result.BaseOffset, result.LogAppendTime, result.LogStartOffset = appended.BaseOffset, appended.LogAppendTimeMs, appended.LogStart
	if request.Acks != acksAll {
		return nil
	}
	committed := false
	if !appended.AwaitsSync {
		committed, err = partition.Committed(appended)
	}
	if err == nil && !committed {
		p.uncommitted = append(p.uncommitted, uncommittedAppend{id, partition, appended, result})
	}
	return err
}

// logStartAfter returns the log start that Kafka reports with a refused batch, or
// -1. It tells a producer whether retention explains an error of sequence.
func logStartAfter(refusal error, partition *replica.Partition) int64 {
	if isAnyOf(refusal, kerr.NotLeaderForPartition, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.CorruptMessage, kerr.KafkaStorageError) {
		return -1
	}
	const earliest = -2
	start, err := partition.ListOffset(replica.ListOffsetRequest{Timestamp: earliest, CurrentLeaderEpoch: -1, ReplicaID: replica.DebuggingConsumer})
	if err != nil {
		return -1
	}
	return start.Offset
}

func (c *caller) validate(ctx context.Context, partition *replica.Partition, data []byte, mayBeZstd bool) (batch record.Batch, err error) {
	if len(data) < record.HeaderSize || record.Batch(data).Codec() == record.None {
		return partition.Validate(data, mayBeZstd)
	}
	gaveUp := c.Limits.inflate(ctx, func() { batch, err = partition.Validate(data, mayBeZstd) })
	return batch, cmp.Or(gaveUp, err)
}

// finishAfter waits for replication, without holding up the connection's next request.
func (p *production) finishAfter(timeoutMillis int32) server.Finish {
	deadline, watch := time.Now().Add(millis(timeoutMillis)), p.caller.stopwatch
	return func(ctx context.Context, reply *protocol.Reply) error {
		defer p.caller.countRequest(watch, reply)
		p.claims.confirm(ctx, p.caller.Replicas)
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		for _, u := range p.uncommitted {
			if err := u.partition.AwaitCommit(ctx, u.appended); err != nil {
				p.fail(u.id, u.result, err)
			}
		}
		return p.encode(reply)
	}
}

func (p *production) fail(id protocol.PartitionID, result *kmsg.ProduceResponseTopicPartition, err error) {
	if p.firstErr == nil {
		p.firstErr = err
	}
	result.ErrorCode, result.ErrorMessage = protocol.Code(err), protocol.Message(err)
	if p.response.Version <= 3 && result.ErrorCode == kerr.KafkaStorageError.Code {
		result.ErrorCode = kerr.NotLeaderForPartition.Code // these clients do not know the storage error
	}
	if p.response.Version >= 10 && result.ErrorCode == kerr.NotLeaderForPartition.Code {
		result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = p.hints.add(p.caller, id)
	}
	if invalid, ok := errors.AsType[*record.RecordErrors](err); ok {
		for _, r := range invalid.Records {
			result.ErrorRecords = append(result.ErrorRecords,
				kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: r.Index, ErrorMessage: &r.Message})
		}
	}
}

func (p *production) encode(reply *protocol.Reply) error {
	for _, a := range p.hints.addresses {
		p.response.Brokers = append(p.response.Brokers, kmsg.ProduceResponseBroker{NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack})
	}
	return reply.Encode(p.correlationID, &p.response)
}
