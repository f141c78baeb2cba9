package delivery

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

// What a consumer can say about an offset that it holds.
const (
	ackGap     int8 = 0 // there is no record at it
	ackAccept  int8 = 1
	ackRelease int8 = 2
	ackReject  int8 = 3
	ackRenew   int8 = 4 // since version 2 (KIP-1222)
)

// ackBatch has one type for all its offsets, or one for each.
type ackBatch = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

func checkAcks(batches []ackBatch, mayRenew bool) error {
	previous := int64(-1)
	for _, b := range batches {
		types := b.AcknowledgeTypes
		switch {
		case b.FirstOffset > b.LastOffset || b.FirstOffset < previous:
			return protocol.Errorf(kerr.InvalidRequest, "the acknowledgement of %d to %d is out of order",
				b.FirstOffset, b.LastOffset)
		case len(types) == 0 || len(types) > 1 && b.LastOffset-b.FirstOffset != int64(len(types)-1):
			return protocol.Errorf(kerr.InvalidRequest, "the acknowledgement of %d to %d has %d types",
				b.FirstOffset, b.LastOffset, len(types))
		case slices.Min(types) < ackGap || slices.Max(types) > ackRenew:
			return protocol.Errorf(kerr.InvalidRequest, "acknowledgement types are from 0 to 4")
		case slices.Max(types) == ackRenew && !mayRenew:
			return protocol.Errorf(kerr.InvalidRequest, "a request that renews locks must be of version 2 and say so")
		}
		previous = b.LastOffset
	}
	return nil
}

// acknowledge applies all of a member's checked batches, or none.
func (f *inFlight) acknowledge(member string, batches []ackBatch, now time.Time, settings *Settings) error {
	next := inFlight{startOffset: f.startOffset, batches: slices.Clone(f.batches)}
	for _, b := range batches {
		switch {
		case b.LastOffset < f.startOffset:
			continue // finished already, or deleted from the log
		case len(f.batches) == 0:
			return errNotHeld(b.LastOffset)
		case b.LastOffset >= f.end():
			return protocol.Errorf(kerr.InvalidRequest, "offset %d has not been delivered", b.LastOffset)
		}
		for types, first := b.AcknowledgeTypes, b.FirstOffset; len(types) > 0; {
			run := 1
			for run < len(types) && types[run] == types[0] {
				run++
			}
			last := b.LastOffset - int64(len(types)-run)
			if err := next.acknowledgeRun(member, first, last, types[0], now, settings); err != nil {
				return err
			}
			types, first = types[run:], last+1
		}
	}
	next.normalize()
	*f = next
	return nil
}

func (f *inFlight) acknowledgeRun(
	member string, first, last int64, ackType int8, now time.Time, settings *Settings,
) (err error) {
	f.update(first, last, func(b *inFlightBatch) {
		switch {
		case err != nil:
		case b.State != share.Acquired || b.member != member:
			err = errNotHeld(b.First)
		case ackType == ackAccept:
			b.finish(share.Acknowledged)
		case ackType == ackRelease:
			b.release(settings)
		case ackType == ackReject:
			b.giveUp(Rejected, settings)
		case ackType == ackGap:
			b.finish(share.Archived)
		case settings.MayRenew:
			b.deadline = now.Add(settings.LockDuration)
		default:
			err = protocol.Errorf(kerr.InvalidRecordState, "the group's share.renew.acknowledge.enable is false")
		}
	})
	return err
}

func errNotHeld(offset int64) error {
	return protocol.Errorf(kerr.InvalidRecordState,
		"this member does not hold offset %d; its lock may have run out", offset)
}
