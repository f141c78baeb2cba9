package node

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

const producerIDTimeout = 5 * time.Second

// producerIDs hands out ids from blocks that the controller has committed to
// this broker. What is left of a block at a stop is never used.
type producerIDs struct {
	node *Node
	// block holds the current block. Taking it is the lock, which unlike a mutex
	// can be waited for with a context.
	block chan idBlock
}

type idBlock struct{ next, end int64 }

func newProducerIDs(n *Node) *producerIDs {
	ids := &producerIDs{node: n, block: make(chan idBlock, 1)}
	ids.block <- idBlock{}
	return ids
}

// next fails with an error that makes producers try again.
func (p *producerIDs) next(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, producerIDTimeout)
	defer cancel()
	id, err := p.take(ctx)
	if err != nil {
		return -1, protocol.Errorf(kerr.CoordinatorLoadInProgress, "the controller has given this broker no producer ids: %v", err)
	}
	return id, nil
}

func (p *producerIDs) take(ctx context.Context) (id int64, err error) {
	var block idBlock
	select {
	case block = <-p.block:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	defer func() { p.block <- block }()
	if block.next == block.end {
		if block, err = p.allocate(ctx); err != nil {
			return 0, err
		}
	}
	block.next++
	return block.next - 1, nil
}

func (p *producerIDs) allocate(ctx context.Context) (idBlock, error) {
	request := &kmsg.AllocateProducerIDsRequest{BrokerID: p.node.id, BrokerEpoch: p.node.brokerEpoch()}
	response, err := p.node.callController(ctx, request)
	if err != nil {
		return idBlock{}, err
	}
	granted := response.(*kmsg.AllocateProducerIDsResponse)
	if err := kerr.ErrorForCode(granted.ErrorCode); err != nil {
		return idBlock{}, err
	}
	return idBlock{next: granted.ProducerIDStart, end: granted.ProducerIDStart + int64(granted.ProducerIDLen)}, nil
}
