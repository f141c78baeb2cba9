package share

import (
	"context"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// completeCountVersion is the version of WriteShareGroupState and of
// ReadShareGroupStateSummary that added DeliveryCompleteCount (KIP-1226).
const completeCountVersion = 1

// Handle answers any of the five requests, for a client on the same broker.
func (s *Service) Handle(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	switch request := request.(type) {
	case *kmsg.InitializeShareGroupStateRequest:
		return s.Initialize(ctx, request), nil
	case *kmsg.ReadShareGroupStateRequest:
		return s.Read(ctx, request), nil
	case *kmsg.WriteShareGroupStateRequest:
		return s.Write(ctx, request), nil
	case *kmsg.DeleteShareGroupStateRequest:
		return s.Delete(ctx, request), nil
	case *kmsg.ReadShareGroupStateSummaryRequest:
		return s.Summarize(ctx, request), nil
	}
	return nil, protocol.Errorf(kerr.InvalidRequest,
		"the share coordinator does not handle %s", kmsg.NameForKey(request.Key()))
}

func partitionID(topic [16]byte, partition int32) protocol.PartitionID {
	return protocol.PartitionID{Topic: topic, Partition: partition}
}

// byTopic yields each run of items of one topic. It keeps their order, so a
// response lists partitions as its request did.
func byTopic(items []Item) iter.Seq2[protocol.UUID, []Item] {
	return func(yield func(protocol.UUID, []Item) bool) {
		for first, end := 0, 0; first < len(items); first = end {
			for end < len(items) && items[end].Topic == items[first].Topic {
				end++
			}
			if !yield(items[first].Topic, items[first:end]) {
				return
			}
		}
	}
}

func errorOf(code int16, message *string) error {
	if code != 0 && message != nil {
		return protocol.Errorf(kerr.TypedErrorForCode(code), "%s", *message)
	}
	return kerr.ErrorForCode(code)
}

// wireBatch is the shape that kmsg gives a batch in each message.
type wireBatch = struct {
	FirstOffset   int64
	LastOffset    int64
	DeliveryState int8
	DeliveryCount int16
	UnknownTags   kmsg.Tags
}

func toWire[B ~wireBatch](batches []StateBatch) []B {
	onWire := make([]B, len(batches))
	for at, b := range batches {
		onWire[at] = B{
			FirstOffset: b.First, LastOffset: b.Last, DeliveryState: int8(b.State), DeliveryCount: b.DeliveryCount,
		}
	}
	return onWire
}

func fromWire[B ~wireBatch](onWire []B) (batches []StateBatch) {
	for _, batch := range onWire {
		b := wireBatch(batch)
		batches = append(batches, StateBatch{
			First: b.FirstOffset, Last: b.LastOffset,
			State: RecordState(b.DeliveryState), DeliveryCount: b.DeliveryCount,
		})
	}
	return batches
}
