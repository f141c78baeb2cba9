package quorum

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/protocol/wait"
)

const askRetryDelay = 20 * time.Millisecond

// ErrTooLarge refuses an entry or a request of more than MaxPayloadBytes.
var ErrTooLarge = fmt.Errorf("a change to the metadata cannot take more than %d MiB", MaxPayloadBytes>>20)

// Ask puts a request to the Leader, on whichever node that is, until one
// answers or ctx ends. A request can reach several leaders, or one many times.
func (n *Node) Ask(ctx context.Context, request []byte) ([]byte, error) {
	if len(request) > MaxPayloadBytes {
		return nil, ErrTooLarge
	}
	return n.askLeader(ctx, frameAsk, request)
}

func (n *Node) askLeader(ctx context.Context, kind frameKind, request []byte) ([]byte, error) {
	for {
		r := n.peers.currentRoute()
		if r.term == 0 {
			if err := n.await(ctx, r.ctx.Done()); err != nil {
				return nil, err
			}
		} else if answer, err := n.askOnce(ctx, r, kind, request); err == nil {
			return answer, nil
		} else {
			wait.For(ctx, r.ctx.Done(), askRetryDelay)
		}
		if err := cmp.Or(ctx.Err(), n.Err()); err != nil {
			return nil, err
		}
	}
}

func (n *Node) askOnce(ctx context.Context, r *route, kind frameKind, request []byte) ([]byte, error) {
	if r.link == nil {
		return n.answer(ctx, nil, frame{kind: kind, payload: request})
	}
	ctx, cancel := untilEither(ctx, r.ctx)
	defer cancel()
	return r.link.call(ctx, kind, request)
}

func untilEither(first, second context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(first)
	stop := context.AfterFunc(second, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (n *Node) serveRequest(l *link, request frame) {
	reply := frame{kind: frameRetry, call: request.call}
	if l.serving.Add(1) > maxRequestsPerLink {
		l.serving.Add(-1)
		l.send(reply)
		return
	}
	n.tasks.Go(func() {
		defer l.serving.Add(-1)
		if answer, err := n.answer(l.ctx, l, request); err == nil {
			reply.kind, reply.payload = frameAnswer, answer
		}
		l.send(reply)
	})
}

// answer serves a request from a link, or from this node if from is nil.
func (n *Node) answer(ctx context.Context, from *link, request frame) ([]byte, error) {
	leadership := n.leadership.Load()
	if leadership == nil {
		return nil, ErrNotLeader
	}
	ctx, cancel := untilEither(ctx, leadership.ctx)
	defer cancel()
	switch {
	case request.kind == frameFollow:
		return n.serveFollow(ctx, from, request.payload)
	case from == nil:
		return leadership.leader.Answer(ctx, n.Self(), request.payload)
	case from.nodeID == n.options.NodeID:
		return nil, ErrIDInUse
	}
	return leadership.leader.Answer(ctx, from.greeting, request.payload)
}
