package server

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	// bytesPerBuilder of the budget allow one more long reply of an API to be built at a time.
	bytesPerBuilder = 16 << 20
	// A reply is stalled once its client has left replyChunkBytes unread for replyStallTimeout.
	replyChunkBytes   = 64 << 10
	replyStallTimeout = 10 * time.Second
)

var errReplyStalled = fmt.Errorf(
	"the client has not read a long reply for %s, and other replies need the memory", replyStallTimeout)

// longReplies bounds the memory of replies that list what a cluster holds. Their
// size is not known until they are built, so the bound has two parts: only a few
// are built at a time, and none is begun while those that wait to be read fill the
// budget. Each API has its own permits, so that one which waits for a coordinator
// holds up no other. A client that does not read loses its connection as soon as
// somebody needs its memory.
type longReplies struct {
	budgetBytes int

	mu          sync.Mutex              // guards the rest
	permits     map[int16]chan struct{} // by API; a token for each reply being built
	unsentBytes int
	lastRead    map[*unsentReply]time.Time
	freed       chan struct{} // closed when unsentBytes falls; nil while nobody waits
}

// unsentReply is a long reply on its way to a client.
type unsentReply struct {
	bytes int
	evict func()
}

func newLongReplies(budgetBytes int) *longReplies {
	return &longReplies{
		budgetBytes: budgetBytes, permits: map[int16]chan struct{}{}, lastRead: map[*unsentReply]time.Time{},
	}
}

// buildPermit is the right to build a long reply. The zero value is none.
type buildPermit struct{ of chan struct{} }

func (p *buildPermit) release() {
	if p.of != nil {
		<-p.of
		p.of = nil
	}
}

// awaitPermit waits until a reply of the API may be built.
func (l *longReplies) awaitPermit(ctx context.Context, key int16) (buildPermit, error) {
	p := buildPermit{l.permitsOf(key)}
	select {
	case p.of <- struct{}{}:
	case <-ctx.Done():
		return buildPermit{}, ctx.Err()
	}
	for freed := l.makeRoom(); freed != nil; freed = l.makeRoom() {
		if !wait.For(ctx, freed, replyStallTimeout/10) && ctx.Err() != nil {
			p.release()
			return buildPermit{}, ctx.Err()
		}
	}
	return p, nil
}

func (l *longReplies) permitsOf(key int16) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.permits[key] == nil {
		l.permits[key] = make(chan struct{}, min(max(l.budgetBytes/bytesPerBuilder, 2), 64))
	}
	return l.permits[key]
}

// makeRoom returns nil if there is room. Otherwise it evicts the stalled replies,
// and returns a channel that says when to ask again.
func (l *longReplies) makeRoom() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unsentBytes <= l.budgetBytes {
		return nil
	}
	for reply, at := range l.lastRead {
		if time.Since(at) >= replyStallTimeout {
			reply.evict()
		}
	}
	if l.freed == nil {
		l.freed = make(chan struct{})
	}
	return l.freed
}

// advance counts a reply from its first call on, and notes that its client is reading.
func (l *longReplies) advance(reply *unsentReply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, counted := l.lastRead[reply]; !counted {
		l.unsentBytes += reply.bytes
	}
	l.lastRead[reply] = time.Now()
}

func (l *longReplies) forget(reply *unsentReply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.lastRead, reply)
	l.unsentBytes -= reply.bytes
	if l.freed != nil {
		close(l.freed)
		l.freed = nil
	}
}

// sendLong sends the connection's reply, and releases its permit once the reply is counted.
func (c *connection) sendLong() error {
	frame, isInMemory := c.reply.InMemory()
	if !isInMemory || len(frame) <= unbudgetedBytes {
		c.permit.release()
		return c.sender.send(&c.reply)
	}
	c.reply = protocol.Reply{} // what the frame was encoded from is several times its size
	var isEvicted atomic.Bool
	unsent := &unsentReply{bytes: cap(frame) + c.head.Size, evict: func() {
		isEvicted.Store(true)
		c.cancel()
	}}
	replies := c.server.longReplies
	defer replies.forget(unsent)
	for chunk := range slices.Chunk(frame, replyChunkBytes) {
		replies.advance(unsent)
		c.permit.release()
		if err := c.sender.write(chunk); isEvicted.Load() {
			return errReplyStalled
		} else if err != nil {
			return err
		}
	}
	return nil
}
