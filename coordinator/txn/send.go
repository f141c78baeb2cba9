package txn

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	minRetryBackoff = 5 * time.Millisecond
	maxRetryBackoff = time.Second
)

// ImageChanged implements coordinator.Shards.
func (s *Service) ImageChanged(change metadata.Change) {
	s.runtime.ImageChanged(change)
	s.nextImage.notify()
}

// imageWatch wakes all who wait for the next change of metadata.
type imageWatch struct {
	mu   sync.Mutex
	next chan struct{} // guarded by mu; nil if no one waits
}

// changed returns a channel that the next notify closes.
func (w *imageWatch) changed() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next == nil {
		w.next = make(chan struct{})
	}
	return w.next
}

func (w *imageWatch) notify() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next != nil {
		close(w.next)
		w.next = nil
	}
}

// untilDone repeats attempt until it succeeds or ctx ends, and reports which. It
// backs off, but tries again at once when leaders may have changed.
func (s *Service) untilDone(ctx context.Context, attempt func() bool) bool {
	for backoff := minRetryBackoff; ctx.Err() == nil; backoff = min(2*backoff, maxRetryBackoff) {
		changed := s.nextImage.changed()
		if attempt() {
			return true
		}
		wait.For(ctx, changed, backoff)
	}
	return false
}

// send makes a request of a broker, and gives up as soon as that broker is
// fenced: one that has lost power or network never closes its connections.
func (s *Service) send(
	ctx context.Context, brokerID int32, request kmsg.Request, timeout time.Duration,
) (kmsg.Response, error) {
	if brokerID == s.options.NodeID {
		return s.options.Send(ctx, brokerID, request)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	var response kmsg.Response
	var err error
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		response, err = s.options.Send(ctx, brokerID, request)
	}()
	defer func() {
		cancel()
		<-answered
	}()
	for {
		changed := s.nextImage.changed()
		if broker := s.runtime.Image().Broker(brokerID); broker != nil && broker.Fenced {
			return nil, fmt.Errorf("broker %d is fenced", brokerID)
		}
		select {
		case <-answered:
			return response, err
		case <-changed:
		}
	}
}
