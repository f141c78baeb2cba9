package server

import (
	"errors"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
)

// maxQueuedReplies bounds how far a connection's requests run ahead of its
// replies. Idempotent producers keep at most five in flight.
const maxQueuedReplies = 64

// replyQueue sends, in order, the replies that were not ready when their
// requests had run. Its goroutine starts with the first such reply. All methods
// but run belong to the connection's goroutine, which uses the sender only
// while the queue is empty.
type replyQueue struct {
	connection *connection
	finishes   chan Finish
	// ended is closed by the latest goroutine. Each begins when the one before has ended.
	ended  chan struct{}
	unsent atomic.Int32
	sent   sync.WaitGroup
}

func (q *replyQueue) isEmpty() bool { return q.unsent.Load() == 0 }

func (q *replyQueue) push(finish Finish) {
	if q.finishes == nil {
		previous := q.ended
		q.finishes, q.ended = make(chan Finish, maxQueuedReplies), make(chan struct{})
		go q.run(previous, q.finishes, q.ended)
	}
	q.unsent.Add(1)
	q.sent.Add(1)
	q.finishes <- finish
}

// drain waits until every queued reply has been sent or abandoned.
func (q *replyQueue) drain() { q.sent.Wait() }

// retire lets the goroutine end after its last reply. With more than one to go it stays, or the
// queue would have no bound.
func (q *replyQueue) retire() {
	if q.finishes != nil && q.unsent.Load() <= 1 {
		close(q.finishes)
		q.finishes = nil
	}
}

// close drains the queue and stops its goroutine.
func (q *replyQueue) close() {
	if q.finishes != nil {
		close(q.finishes)
	}
	if q.ended != nil {
		<-q.ended
	}
}

func (q *replyQueue) run(previous <-chan struct{}, finishes <-chan Finish, ended chan<- struct{}) {
	defer close(ended)
	if previous != nil {
		<-previous
	}
	c := q.connection
	var reply protocol.Reply
	for finish := range finishes {
		if err := q.deliver(finish, &reply); err != nil {
			if _, routine := errors.AsType[streamError](err); !routine {
				c.server.options.Logger.Error("closing a connection: a reply failed",
					zap.Stringer("client", c.conn.RemoteAddr()), zap.Error(err))
			}
			// Closed here and now, so that no later reply can take this one's place.
			c.conn.Close()
			c.cancel()
		}
		q.unsent.Add(-1)
		q.sent.Done()
	}
}

func (q *replyQueue) deliver(finish Finish, reply *protocol.Reply) (err error) {
	defer recoverInto(&err)
	defer reply.Reset()
	c := q.connection
	if err := finish(c.ctx, reply); err != nil {
		return err
	}
	if err := c.ctx.Err(); err != nil {
		return streamError{err}
	}
	return c.sender.send(reply)
}
