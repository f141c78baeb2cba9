package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// The acquire modes.
const (
	batchOptimized int8 = 0
	recordLimit    int8 = 1
)

// Fetch answers ShareFetch. Acknowledgements in the request are stored while it
// waits for records.
func (s *Service) Fetch(ctx context.Context, caller Caller, request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	response := kmsg.NewPtrShareFetchResponse()
	x, err := s.fetch(ctx, caller, request)
	if errors.Is(err, kerr.ShareSessionLimitReached) {
		select { // the client would ask again at once
		case <-time.After(maxWait(request)):
		case <-ctx.Done():
		}
	}
	if err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
		return response
	}
	response.AcquisitionLockTimeoutMillis = int32(x.settings.LockDuration.Milliseconds())
	for _, answers := range x.byTopic(func(a *answer) bool { return a.acked || a.isNews || a.err != nil || len(a.records) > 0 }) {
		topic := kmsg.ShareFetchResponseTopic{TopicID: answers[0].id.Topic}
		for _, a := range answers {
			result := kmsg.NewShareFetchResponseTopicPartition()
			result.Partition, result.ErrorCode, result.ErrorMessage = a.id.Partition, protocol.Code(a.err), protocol.Message(a.err)
			result.AcknowledgeErrorCode, result.AcknowledgeErrorMessage = protocol.Code(a.ackErr), protocol.Message(a.ackErr)
			if result.Records, result.AcquiredRecords = a.records, a.acquired; a.records == nil {
				result.Records = []byte{} // not null
			}
			topic.Partitions = append(topic.Partitions, result)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

func maxWait(request *kmsg.ShareFetchRequest) time.Duration {
	return time.Duration(request.MaxWaitMillis) * time.Millisecond
}

func (s *Service) fetch(ctx context.Context, caller Caller, request *kmsg.ShareFetchRequest) (*exchange, error) {
	key, err := checkMember(request.GroupID, request.MemberID)
	if err != nil {
		return nil, err
	}
	x := s.newExchange(caller, key)
	named, forgotten, hasAcks := x.readPartitions(request)
	if err := checkFetch(request, hasAcks); err != nil {
		return nil, err
	}
	var current *session
	if request.ShareSessionEpoch == openingEpoch {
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
		x.applyAcks(request.IsRenewAck)
	}
	if request.ShareSessionEpoch != closingEpoch && !request.IsRenewAck {
		x.poll(ctx, request, rotated(partitions, request.ShareSessionEpoch))
		if err := x.noteAnswers(current); err != nil {
			return nil, err
		}
	}
	x.awaitAcks(ctx)
	if request.ShareSessionEpoch == closingEpoch {
		s.closeSession(key, current)
	}
	return x, nil
}

func (x *exchange) readPartitions(request *kmsg.ShareFetchRequest) (named, forgotten []protocol.PartitionID, hasAcks bool) {
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			a := x.answerFor(protocol.PartitionID{Topic: topic.TopicID, Partition: p.Partition})
			named = append(named, a.id)
			for _, batch := range p.AcknowledgementBatches {
				a.acks, hasAcks = append(a.acks, ackBatch(batch)), true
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
		return protocol.Errorf(kerr.InvalidRequest, "a fetch that renews locks must ask for no bytes, no records and no wait")
	case r.ShareSessionEpoch == openingEpoch && hasAcks:
		return protocol.Errorf(kerr.InvalidRequest, "the fetch that opens a share session cannot acknowledge")
	case r.ShareAcquireMode != batchOptimized && r.ShareAcquireMode != recordLimit:
		return protocol.Errorf(kerr.InvalidRequest, "%d is not an acquire mode", r.ShareAcquireMode)
	}
	return nil
}

// poll waits until it has acquired records, a partition fails, or time is up.
// Partitions that are in error from the start do not cut the others' wait short.
func (x *exchange) poll(ctx context.Context, request *kmsg.ShareFetchRequest, partitions []protocol.PartitionID) {
	signal := make(chan struct{}, 1)
	wantsRecords := request.MaxRecords > 0 && request.MaxBytes > 0
	image := x.options.Image()
	var open []*answer
	for _, id := range partitions {
		a := x.answerFor(id)
		if a.err = x.caller.check(image, id); a.err == nil && wantsRecords {
			a.partition, a.err = x.load(x.key.group, id)
		}
		if a.fetched = wantsRecords || a.err != nil; a.partition != nil {
			a.partition.waiters.add(signal)
			defer a.partition.waiters.remove(signal)
			open = append(open, a)
		}
	}
	if len(open) == 0 {
		return
	}

	timer := time.NewTimer(maxWait(request))
	defer timer.Stop()
	for isLast := request.MaxWaitMillis <= 0; ctx.Err() == nil; {
		if (isLast || x.hasMinBytes(request, open)) && x.collect(request, open) || isLast {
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

func (x *exchange) hasMinBytes(request *kmsg.ShareFetchRequest, open []*answer) bool {
	missing := int(min(request.MinBytes, request.MaxBytes))
	if missing <= 1 {
		return true
	}
	for _, a := range open {
		if missing -= a.partition.offeredBytes(missing, &x.settings); missing <= 0 {
			return true
		}
	}
	return false
}

// collect acquires what it can, and reports whether there is something to tell.
func (x *exchange) collect(request *kmsg.ShareFetchRequest, open []*answer) (done bool) {
	wanted, bytesLeft := int64(request.MaxRecords), int(request.MaxBytes)
	for _, a := range open {
		d := delivery{maxBytes: bytesLeft, isFirst: bytesLeft == int(request.MaxBytes), claim: claim{
			member: x.key.member, deadline: time.Now().Add(x.settings.LockDuration), settings: &x.settings,
			wanted: wanted, exact: request.ShareAcquireMode == recordLimit, rangeSize: int64(request.BatchSize),
		}}
		err := a.partition.deliver(&d)
		if !errors.Is(err, kerr.CoordinatorNotAvailable) { // which clients take for fatal here
			a.err = err
		}
		a.acquired, a.records = d.acquired, d.records
		wanted, bytesLeft = d.wanted, bytesLeft-len(d.records)
		if done = done || err != nil || len(d.records) > 0; wanted <= 0 || bytesLeft <= 0 {
			break
		}
	}
	return done
}
