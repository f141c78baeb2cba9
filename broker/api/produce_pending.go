package api

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

// pendingProduce is the response to a Produce request, and what it still waits for. It outlives
// the request's frame and call, and may move to another goroutine.
type pendingProduce struct {
	correlationID int32
	response      kmsg.ProduceResponse
	uncommitted   []uncommittedAppend
	claims        claims
	hints         leaderHints
	firstErr      error
}

// uncommittedAppend is in the leader's log, but not yet stored on every in-sync replica.
type uncommittedAppend struct {
	id        protocol.PartitionID
	partition *replica.Partition
	appended  replica.Appended
	result    *partitionProduced
}

// add has the response wait for an append, unless that is committed already.
func (p *pendingProduce) add(u uncommittedAppend) (err error) {
	committed := false
	if !u.appended.AwaitsSync {
		committed, err = u.partition.Committed(u.appended)
	}
	if err == nil && !committed {
		p.uncommitted = append(p.uncommitted, u)
	}
	return err
}

// claimRefusal holds back a refusal that rests on what this log knows of the
// producer, who would answer it by starting anew and sending its batches again.
func (p *pendingProduce) claimRefusal(
	replicas *replica.Manager, topic *metadata.Topic, id protocol.PartitionID, result *partitionProduced, refusal error,
) {
	if !isAnyOf(refusal,
		kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID, kerr.InvalidProducerEpoch, kerr.InvalidTxnState) {
		return
	}
	if partition, err := replicas.Partition(id); err == nil {
		p.claims.add(partition, topic.Partition(id.Partition), func(err error) {
			result.LogStartOffset = -1
			p.fail(id, result, err)
		})
	}
}

// maxInlineSyncBytes is the largest request that waits for its sync on the connection's
// goroutine. A larger one comes from a producer in bulk, whose next request is better read meanwhile.
const maxInlineSyncBytes = 4 << 10

// startSyncs follows the request's last append, so that one sync serves all of them.
func (p *pendingProduce) startSyncs(ctx context.Context, frameBytes int) {
	if !slices.ContainsFunc(p.uncommitted, func(u uncommittedAppend) bool { return u.appended.AwaitsSync }) {
		return
	}
	// A sync cannot be interrupted, so a write that another leader could take over does not wait in it.
	isReplicated := slices.ContainsFunc(p.uncommitted, func(u uncommittedAppend) bool { return !u.appended.IsSole })
	if !isReplicated && frameBytes <= maxInlineSyncBytes && server.IsAlone(ctx) {
		p.uncommitted = slices.DeleteFunc(p.uncommitted, p.syncNow)
		return
	}
	for _, u := range p.uncommitted {
		if u.appended.AwaitsSync {
			u.partition.SyncSoon()
		}
	}
}

// syncNow reports whether the append has its answer.
func (p *pendingProduce) syncNow(u uncommittedAppend) (isAnswered bool) {
	err := u.partition.SyncNow(u.appended)
	if err == nil {
		isAnswered, err = u.partition.Committed(u.appended)
	}
	if err != nil {
		p.fail(u.id, u.result, err)
	}
	return isAnswered || err != nil
}

// finishWithin waits for replication, without holding up the connection's next request.
func (p *pendingProduce) finishWithin(timeout time.Duration, replicas *replica.Manager, watch stopwatch) server.Finish {
	deadline := time.Now().Add(timeout)
	return func(ctx context.Context, reply *protocol.Reply) error {
		defer watch.stop(reply)
		p.claims.confirm(ctx, replicas)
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

func (p *pendingProduce) fail(id protocol.PartitionID, result *partitionProduced, err error) {
	if p.firstErr == nil {
		p.firstErr = err
	}
	result.ErrorCode, result.ErrorMessage = protocol.Code(err), protocol.Message(err)
	if p.response.Version < produceStorageErrorVersion && result.ErrorCode == kerr.KafkaStorageError.Code {
		result.ErrorCode = kerr.NotLeaderForPartition.Code
	}
	if p.response.Version >= produceLeaderHintVersion && result.ErrorCode == kerr.NotLeaderForPartition.Code {
		result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = p.hints.add(id.Topic, id.Partition)
	}
	if invalid, ok := errors.AsType[*record.RecordErrors](err); ok {
		for _, r := range invalid.Records {
			result.ErrorRecords = append(result.ErrorRecords,
				kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: r.Index, ErrorMessage: &r.Message})
		}
	}
}

func (p *pendingProduce) encode(reply *protocol.Reply) error {
	for _, a := range p.hints.addresses {
		p.response.Brokers = append(p.response.Brokers, kmsg.ProduceResponseBroker{
			NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack,
		})
	}
	return reply.Encode(p.correlationID, &p.response)
}
