package share

import (
	"context"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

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
	return nil, protocol.Errorf(kerr.InvalidRequest, "the share coordinator does not handle %s", kmsg.NameForKey(request.Key()))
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

// wireBatch is the shape that kmsg gives a range in each message.
type wireBatch = struct {
	FirstOffset   int64
	LastOffset    int64
	DeliveryState int8
	DeliveryCount int16
	UnknownTags   kmsg.Tags
}

func toBatches[B ~wireBatch](ranges []Range) []B {
	batches := make([]B, len(ranges))
	for at, r := range ranges {
		batches[at] = B{FirstOffset: r.First, LastOffset: r.Last, DeliveryState: int8(r.Status), DeliveryCount: r.Deliveries}
	}
	return batches
}

func fromBatches[B ~wireBatch](batches []B) []Range {
	var ranges []Range
	for _, batch := range batches {
		b := wireBatch(batch)
		ranges = append(ranges, Range{First: b.FirstOffset, Last: b.LastOffset, Status: Status(b.DeliveryState), Deliveries: b.DeliveryCount})
	}
	return ranges
}
