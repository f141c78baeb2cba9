package coordinator

import "context"

// Promise is a reply that a later operation on the same shard will give, as the last
// member's JoinGroup does for those that came before.
type Promise[T any] struct{ kept chan keptPromise[T] }

type keptPromise[T any] struct {
	value T
	end   int64
}

// Keep gives the reply, which leaves once all that was written so far is
// committed. It never blocks. Only the first call counts.
func (p *Promise[T]) Keep(op *Op, value T) {
	select {
	case p.kept <- keptPromise[T]{value, op.shard.end}:
	default:
	}
}

// Await is Runtime.Do for a reply that may have to wait for other events. If fn
// returns nil, then fn or a later operation must keep the promise.
func Await[M Machine, T any](
	ctx context.Context, r *Runtime[M], partition int32, fn func(M, *Op, *Promise[T]) error,
) (T, error) {
	var none T
	s, err := r.loadedShard(ctx, partition)
	if err != nil {
		return none, err
	}
	promise := &Promise[T]{kept: make(chan keptPromise[T], 1)}
	outcome, err := s.run(ctx, func(op *Op) error { return fn(s.machine.(M), op, promise) })
	if err != nil {
		return none, err
	}
	if outcome.err != nil {
		return none, s.awaitReply(ctx, outcome)
	}
	select {
	case reply := <-promise.kept:
		if err := s.awaitReply(ctx, result{end: max(reply.end, outcome.end)}); err != nil {
			return none, err
		}
		return reply.value, nil
	case <-s.ctx.Done():
	case <-ctx.Done():
	}
	return none, s.clientError(ctx.Err())
}
