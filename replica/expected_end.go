package replica

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// tagExpectedEnd is Klamm's own field in a partition of a Produce. A node of the first release
// would skip it and append anyway, so it may be sent only from metadata.Level2 on.
const tagExpectedEnd = 10_000

// ErrUnexpectedEnd refuses a write whose ExpectedEnd is not the log's.
var ErrUnexpectedEnd = kerr.OffsetOutOfRange

// ExpectedEnd makes an append a compare-and-swap: the batch goes at one offset or nowhere. So
// writers on several nodes can each decide on all that a log holds, with no leader among them.
// The zero value sets no condition.
type ExpectedEnd struct{ offsetPlusOne int64 }

// ExpectEnd makes a Produce of a flexible version hold only if the log ends at offset.
func ExpectEnd(partition *kmsg.ProduceRequestTopicPartition, offset int64) {
	writeTag(&partition.UnknownTags, tagExpectedEnd, offset+1)
}

// ExpectedEndOf reads what ExpectEnd wrote.
func ExpectedEndOf(partition *kmsg.ProduceRequestTopicPartition) ExpectedEnd {
	if partition.UnknownTags.Len() == 0 {
		return ExpectedEnd{}
	}
	return ExpectedEnd{readTag(&partition.UnknownTags, tagExpectedEnd)}
}

func (p *Partition) checkEndLocked(expected ExpectedEnd) error {
	if expected == (ExpectedEnd{}) {
		return nil
	}
	if end := p.log().Offsets().End; end != expected.offsetPlusOne-1 {
		return protocol.Errorf(ErrUnexpectedEnd, "%s ends at offset %d, not %d", p.name, end, expected.offsetPlusOne-1)
	}
	return nil
}
