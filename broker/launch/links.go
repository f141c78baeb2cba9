package launch

import (
	"context"
	"net"
	"sync"

	"github.com/klamm-io/klamm/protocol/network"
)

// links are the connections among the nodes of a cluster in one process, which
// isolation cuts. Clients' connections do not pass through here.
type links struct {
	controllers *network.Memory

	mu       sync.Mutex // guards all below
	isolated map[int32]bool
	healed   chan struct{} // closed and replaced at each healing
	conns    map[*link]struct{}
}

// link is a connection from one broker to another.
type link struct {
	net.Conn
	links    *links
	from, to int32
}

func newLinks() *links {
	return &links{
		controllers: network.NewMemory(), isolated: map[int32]bool{}, healed: make(chan struct{}),
		conns: map[*link]struct{}{},
	}
}

// dialer returns how a broker reaches others. A dial across a cut hangs, as it
// would if its packets were dropped.
func (l *links) dialer(from int32, on network.Network) func(context.Context, int32, string) (net.Conn, error) {
	return func(ctx context.Context, to int32, address string) (net.Conn, error) {
		if err := l.awaitRoute(ctx, from, to); err != nil {
			return nil, err
		}
		conn, err := on.Dial(ctx, address)
		if err != nil {
			return nil, err
		}
		made := &link{Conn: conn, links: l, from: from, to: to}
		l.mu.Lock()
		l.conns[made] = struct{}{}
		wasCutMeanwhile := l.isCut(from, to)
		l.mu.Unlock()
		if wasCutMeanwhile {
			conn.Close()
		}
		return made, nil
	}
}

func (l *links) awaitRoute(ctx context.Context, from, to int32) error {
	for {
		l.mu.Lock()
		isCut, healed := l.isCut(from, to), l.healed
		l.mu.Unlock()
		if !isCut {
			return nil
		}
		select {
		case <-healed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// isCut needs l.mu.
func (l *links) isCut(from, to int32) bool { return from != to && (l.isolated[from] || l.isolated[to]) }

func (k *link) Close() error {
	k.links.mu.Lock()
	delete(k.links.conns, k)
	k.links.mu.Unlock()
	return k.Conn.Close()
}

func (l *links) isIsolated(id int32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.isolated[id]
}

// setIsolated cuts a node off from the others, or joins it to them again.
func (l *links) setIsolated(id int32, isolated bool, members []*member) {
	l.mu.Lock()
	l.isolated[id] = isolated
	for _, other := range members {
		if l.isCut(id, other.id) {
			l.controllers.Cut(hostOf(int(id)), hostOf(int(other.id)))
		} else {
			l.controllers.Heal(hostOf(int(id)), hostOf(int(other.id)))
		}
	}
	var cut []net.Conn
	for conn := range l.conns {
		if l.isCut(conn.from, conn.to) {
			cut = append(cut, conn.Conn)
		}
	}
	if !isolated {
		close(l.healed)
		l.healed = make(chan struct{})
	}
	l.mu.Unlock()
	for _, conn := range cut {
		conn.Close()
	}
}
