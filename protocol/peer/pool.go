// Package peer sends requests from one broker to the others, over connections that it
// reuses. Transaction markers, share state and checks of leadership go this way. A
// follower's fetches do not: each fetcher has a connection of its own.
//
// It is not offered to other programs.
package peer

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wire"
)

const (
	// maxRequests bounds the requests of one API in flight to one broker.
	maxRequests = 64
	// maxIdleConns is how many of their connections are kept for later ones.
	maxIdleConns = 16
)

// Pool makes requests of other brokers. A broker answers a connection's requests
// one at a time, and these wait for replication, so each has a connection to
// itself. Each API has its own limit, because a request that adds partitions may
// be waiting for one that writes markers.
type Pool struct {
	dial func(context.Context, int32) (*wire.Conn, error)

	mu     sync.Mutex // guards all below
	lanes  map[laneKey]*lane
	closed bool
}

type laneKey struct {
	brokerID int32
	api      int16
}

// lane is the requests of one API to one broker.
type lane struct {
	inFlight chan struct{}
	idle     []*wire.Conn // guarded by Pool.mu
}

// NewPool connects to no broker until there is a request for it.
func NewPool(dial func(ctx context.Context, brokerID int32) (*wire.Conn, error)) *Pool {
	return &Pool{dial: dial, lanes: map[laneKey]*lane{}}
}

// Do may send the request twice, so it must be safe to repeat. Byte fields of the
// response must not be used.
func (p *Pool) Do(ctx context.Context, brokerID int32, request kmsg.Request) (kmsg.Response, error) {
	l := p.lane(laneKey{brokerID, request.Key()})
	select {
	case l.inFlight <- struct{}{}:
		defer func() { <-l.inFlight }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if conn := p.takeIdle(l); conn != nil {
		// The other side may have closed it while it was idle.
		if response, err := p.exchange(ctx, l, conn, request); err == nil || ctx.Err() != nil {
			return response, err
		}
	}
	conn, err := p.dial(ctx, brokerID)
	if err != nil {
		return nil, err
	}
	return p.exchange(ctx, l, conn, request)
}

func (p *Pool) lane(key laneKey) *lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lanes[key] == nil {
		p.lanes[key] = &lane{inFlight: make(chan struct{}, maxRequests)}
	}
	return p.lanes[key]
}

func (p *Pool) takeIdle(l *lane) (conn *wire.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(l.idle) - 1; last >= 0 {
		conn, l.idle[last], l.idle = l.idle[last], nil, l.idle[:last]
	}
	return conn
}

func (p *Pool) exchange(ctx context.Context, l *lane, conn *wire.Conn, request kmsg.Request) (kmsg.Response, error) {
	response, err := conn.Do(ctx, request)
	p.mu.Lock()
	var done []*wire.Conn
	switch {
	case err != nil:
		// What ended this connection has most likely ended the idle ones too.
		done, l.idle = append(l.idle, conn), nil
	case p.closed || len(l.idle) == maxIdleConns:
		done = append(done, conn)
	default:
		l.idle = append(l.idle, conn)
	}
	p.mu.Unlock()
	closeConns(done)
	return response, err
}

// Close ends the idle connections. The others end with their requests.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	var idle []*wire.Conn
	for _, l := range p.lanes {
		idle, l.idle = append(idle, l.idle...), nil
	}
	p.mu.Unlock()
	closeConns(idle)
}

func closeConns(conns []*wire.Conn) {
	for _, conn := range conns {
		_ = conn.Close() // nothing is waiting to be sent
	}
}
