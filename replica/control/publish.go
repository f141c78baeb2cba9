package control

import (
	"context"
	"sync/atomic"

	"github.com/klamm-io/klamm/replica/metadata"
)

// latest holds a value that one goroutine at a time replaces and any may await.
type latest[T any] struct{ current atomic.Pointer[edition[T]] }

type edition[T any] struct {
	value    T
	replaced chan struct{}
}

func newLatest[T any](value T) *latest[T] {
	l := new(latest[T])
	l.current.Store(&edition[T]{value, make(chan struct{})})
	return l
}

func (l *latest[T]) set(value T) {
	close(l.current.Swap(&edition[T]{value, make(chan struct{})}).replaced)
}

func (l *latest[T]) get() T { return l.current.Load().value }

func (l *latest[T]) watch() (value T, replaced <-chan struct{}) {
	e := l.current.Load()
	return e.value, e.replaced
}

func awaitValue[T any](ctx context.Context, p *Plane, l *latest[T], isWanted func(T) bool) error {
	for {
		value, replaced := l.watch()
		if isWanted(value) {
			return nil
		}
		if err := p.await(ctx, replaced); err != nil {
			return err
		}
	}
}

func (p *Plane) awaitApplied(index uint64) error {
	return awaitValue(p.ctx, p, p.machine.state, func(s state) bool { return s.image.Index() >= index })
}

func (p *Plane) awaitPublished(ctx context.Context, index uint64) error {
	return awaitValue(ctx, p, p.published, func(image *metadata.Image) bool { return image.Index() >= index })
}

// publish feeds OnChange from its own goroutine, so that opening many logs
// holds up neither Raft nor heartbeats.
func (p *Plane) publish() {
	for isReady := false; ; {
		s, replaced := p.machine.state.watch()
		change := metadata.Diff(p.published.get(), s.image)
		p.noteFollowed(s.image)
		if p.options.OnChange != nil {
			p.options.OnChange(change)
		}
		p.published.set(s.image)
		if change.Brokers {
			p.Heartbeat() // the controller may now have something to ask or grant
		}
		if !isReady && p.isServing(s.image) {
			isReady = true
			close(p.ready)
		}
		if p.await(p.ctx, replaced) != nil {
			return
		}
	}
}

func (p *Plane) isServing(image *metadata.Image) bool {
	self := image.Broker(p.options.NodeID)
	return !p.options.IsBroker || self != nil && self.Epoch == p.BrokerEpoch() && !self.Fenced
}
