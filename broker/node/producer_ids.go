package node

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

const producerIDTimeout = 5 * time.Second

// producerIDs hands out ids from blocks that the controller has committed to
// this broker. What is left of a block at a stop is never used.
type producerIDs struct {
	brokerID int32
	plane    *planeHandle

	turn  wait.Turn // guards block, and is held while the controller is asked for another
	block idBlock
}

type idBlock struct{ next, end int64 }

func newProducerIDs(brokerID int32, plane *planeHandle) *producerIDs {
	return &producerIDs{brokerID: brokerID, plane: plane, turn: wait.NewTurn()}
}

// next fails with an error that makes producers try again.
func (p *producerIDs) next(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, producerIDTimeout)
	defer cancel()
	id, err := p.take(ctx)
	if err != nil {
		return -1, protocol.Errorf(kerr.CoordinatorLoadInProgress,
			"the controller has given this broker no producer ids: %v", err)
	}
	return id, nil
}

func (p *producerIDs) take(ctx context.Context) (id int64, err error) {
	if err := p.turn.TakeWithin(ctx); err != nil {
		return 0, err
	}
	defer p.turn.Give()
	if p.block.next == p.block.end {
		if p.block, err = p.allocate(ctx); err != nil {
			return 0, err
		}
	}
	p.block.next++
	return p.block.next - 1, nil
}

func (p *producerIDs) allocate(ctx context.Context) (idBlock, error) {
	request := &kmsg.AllocateProducerIDsRequest{BrokerID: p.brokerID, BrokerEpoch: p.plane.brokerEpoch()}
	response, err := p.plane.call(ctx, request)
	if err != nil {
		return idBlock{}, err
	}
	granted := response.(*kmsg.AllocateProducerIDsResponse)
	if err := kerr.ErrorForCode(granted.ErrorCode); err != nil {
		return idBlock{}, err
	}
	return idBlock{next: granted.ProducerIDStart, end: granted.ProducerIDStart + int64(granted.ProducerIDLen)}, nil
}
