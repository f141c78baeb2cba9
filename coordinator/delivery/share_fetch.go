package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// The acquire modes, which version 2 added (KIP-1206).
const (
	batchOptimized int8 = 0 // finish the record batch that reaches MaxRecords
	recordLimit    int8 = 1 // stop at MaxRecords
)

// Fetch answers ShareFetch. Acknowledgements in the request are stored while it
// waits for records.
func (s *Service) Fetch(ctx context.Context, caller Caller, request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	response := kmsg.NewPtrShareFetchResponse()
	r, err := s.fetch(ctx, caller, request)
	if errors.Is(err, kerr.ShareSessionLimitReached) {
		_ = wait.Sleep(ctx, maxWait(request)) // or the client would ask again at once
	}
	if err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
		return response
	}
	response.AcquisitionLockTimeoutMillis = int32(r.settings.LockDuration.Milliseconds())
	for _, results := range r.byTopic((*partitionResult).isWorthTelling) {
		topic := kmsg.ShareFetchResponseTopic{TopicID: results[0].id.Topic}
		for _, res := range results {
			result := kmsg.NewShareFetchResponseTopicPartition()
			result.Partition = res.id.Partition
			result.ErrorCode, result.ErrorMessage = protocol.Code(res.err), protocol.Message(res.err)
			result.AcknowledgeErrorCode = protocol.Code(res.ackErr)
			result.AcknowledgeErrorMessage = protocol.Message(res.ackErr)
			if result.Records, result.AcquiredRecords = res.records, res.acquired; res.records == nil {
				result.Records = []byte{} // not null
			}
			topic.Partitions = append(topic.Partitions, result)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

// isWorthTelling is false for the partitions that a session lets a response leave out.
func (res *partitionResult) isWorthTelling() bool {
	return res.acked || res.isUnreported || res.err != nil || len(res.records) > 0
}

func maxWait(request *kmsg.ShareFetchRequest) time.Duration {
	return time.Duration(request.MaxWaitMillis) * time.Millisecond
}

func (s *Service) fetch(ctx context.Context, caller Caller, request *kmsg.ShareFetchRequest) (*shareRequest, error) {
	key, err := checkMember(request.GroupID, request.MemberID)
	if err != nil {
		return nil, err
	}
	r := s.newRequest(caller, key)
	named, forgotten, hasAcks := r.readPartitions(request)
	if err := checkFetch(request, hasAcks); err != nil {
		return nil, err
	}
	var current *session
	if request.ShareSessionEpoch == initialEpoch {
		current, err = s.openSession(caller.Connection, key)
	} else {
		current, err = s.continueSession(key, request.ShareSessionEpoch)
	}
	if err != nil {
		return nil, err
	}
	partitions, err := s.changePartitions(current, named, forgotten)
	if err != nil {
		return nil, err
	}

	if hasAcks {
		r.applyAcks(request.IsRenewAck)
	}
	if request.ShareSessionEpoch != finalEpoch && !request.IsRenewAck {
		r.poll(ctx, request, rotated(partitions, request.ShareSessionEpoch))
		if err := r.noteResults(current); err != nil {
			return nil, err
		}
	}
	r.awaitAcks(ctx)
	if request.ShareSessionEpoch == finalEpoch {
		s.closeSession(key, current)
	}
	return r, nil
}

func (r *shareRequest) readPartitions(
	request *kmsg.ShareFetchRequest,
) (named, forgotten []protocol.PartitionID, hasAcks bool) {
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			res := r.resultFor(protocol.PartitionID{Topic: topic.TopicID, Partition: p.Partition})
			named = append(named, res.id)
			for _, batch := range p.AcknowledgementBatches {
				res.acks, hasAcks = append(res.acks, ackBatch(batch)), true
			}
		}
	}
	for _, topic := range request.ForgottenTopicsData {
		for _, index := range topic.Partitions {
			forgotten = append(forgotten, protocol.PartitionID{Topic: topic.TopicID, Partition: index})
		}
	}
	return named, forgotten, hasAcks
}

func checkFetch(r *kmsg.ShareFetchRequest, hasAcks bool) error {
	switch {
	case r.IsRenewAck && (r.MaxBytes != 0 || r.MinBytes != 0 || r.MaxRecords != 0 || r.MaxWaitMillis != 0):
		return protocol.Errorf(kerr.InvalidRequest,
			"a fetch that renews locks must ask for no bytes, no records and no wait")
	case r.ShareSessionEpoch == initialEpoch && hasAcks:
		return protocol.Errorf(kerr.InvalidRequest, "the fetch that opens a share session cannot acknowledge")
	case r.ShareAcquireMode != batchOptimized && r.ShareAcquireMode != recordLimit:
		return protocol.Errorf(kerr.InvalidRequest, "%d is not an acquire mode", r.ShareAcquireMode)
	}
	return nil
}

// poll waits until it has acquired records, a partition fails, or time is up.
// Partitions that are in error from the start do not cut the others' wait short.
func (r *shareRequest) poll(ctx context.Context, request *kmsg.ShareFetchRequest, partitions []protocol.PartitionID) {
	signal := wait.NewSignal()
	wantsRecords := request.MaxRecords > 0 && request.MaxBytes > 0
	image := r.options.Image()
	var open []*partitionResult
	for _, id := range partitions {
		res := r.resultFor(id)
		if res.err = r.caller.check(image, id); res.err == nil && wantsRecords {
			res.partition, res.err = r.load(r.key.group, id)
		}
		if res.fetched = wantsRecords || res.err != nil; res.partition != nil {
			res.partition.waiters.add(signal)
			defer res.partition.waiters.remove(signal)
			open = append(open, res)
		}
	}
	if len(open) == 0 {
		return
	}

	timer := time.NewTimer(maxWait(request))
	defer timer.Stop()
	for isLast := request.MaxWaitMillis <= 0; ctx.Err() == nil; {
		if (isLast || r.hasMinBytes(request, open)) && r.collect(request, open) || isLast {
			return
		}
		select {
		case <-signal:
		case <-timer.C:
			isLast = true
		case <-ctx.Done():
		}
	}
}

func (r *shareRequest) hasMinBytes(request *kmsg.ShareFetchRequest, open []*partitionResult) bool {
	missing := int(min(request.MinBytes, request.MaxBytes))
	if missing <= 1 {
		return true
	}
	for _, res := range open {
		if missing -= res.partition.availableBytes(missing, &r.settings); missing <= 0 {
			return true
		}
	}
	return false
}

// collect acquires what it can, and reports whether there is something to tell.
func (r *shareRequest) collect(request *kmsg.ShareFetchRequest, open []*partitionResult) (done bool) {
	wanted, bytesLeft := int64(request.MaxRecords), int(request.MaxBytes)
	for _, res := range open {
		f := partitionFetch{maxBytes: bytesLeft, isFirst: bytesLeft == int(request.MaxBytes), acquisition: acquisition{
			member: r.key.member, deadline: time.Now().Add(r.settings.LockDuration), settings: &r.settings,
			wanted: wanted, isRecordLimit: request.ShareAcquireMode == recordLimit, rangeSize: int64(request.BatchSize),
		}}
		err := res.partition.acquire(&f)
		if !errors.Is(err, kerr.CoordinatorNotAvailable) { // which clients take for fatal here
			res.err = err
		}
		res.acquired, res.records = f.acquired, f.records
		wanted, bytesLeft = f.wanted, bytesLeft-len(f.records)
		if done = done || err != nil || len(f.records) > 0; wanted <= 0 || bytesLeft <= 0 {
			break
		}
	}
	return done
}
