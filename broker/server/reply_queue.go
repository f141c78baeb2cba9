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
	unsent     atomic.Int32
	sent       sync.WaitGroup
	running    sync.WaitGroup
}

func (q *replyQueue) isEmpty() bool { return q.unsent.Load() == 0 }

func (q *replyQueue) push(finish Finish) {
	if q.finishes == nil {
		q.finishes = make(chan Finish, maxQueuedReplies)
		q.running.Go(q.run)
	}
	q.unsent.Add(1)
	q.sent.Add(1)
	q.finishes <- finish
}

// drain waits until every queued reply has been sent or abandoned.
func (q *replyQueue) drain() { q.sent.Wait() }

// close drains the queue and stops its goroutine.
func (q *replyQueue) close() {
	if q.finishes != nil {
		close(q.finishes)
		q.running.Wait()
	}
}

func (q *replyQueue) run() {
	c := q.connection
	var reply protocol.Reply
	for finish := range q.finishes {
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
