package quorum

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/protocol"
)

const (
	linkQueueFrames    = 1024
	maxRequestsPerLink = 256
	writeChunkBytes    = 64 << 10
)

var (
	errLinkClosed = errors.New("the link has closed")
	errLinkStuck  = errors.New("the other end has stopped reading")
)

// link is one connection between two nodes. Every node dials every voter, so
// two voters have two, and only the dialed one proves who is at an address.
type link struct {
	conn     net.Conn
	dialed   *voterState // nil if the other end dialed
	openedAt time.Time
	ctx      context.Context
	close    context.CancelCauseFunc
	queue    chan frame

	// These are the same in every status on a link.
	nodeID       int32
	raftID       uint64
	incarnation  protocol.UUID
	isController bool
	// greeting is the other end as it first described itself.
	greeting Peer
	// peer is guarded by peerSet.mu.
	peer status

	heardAtMs atomic.Int64
	serving   atomic.Int32 // requests from the other end that await an answer

	mu       sync.Mutex // guards the rest
	lastCall uint64
	calls    map[uint64]chan frame
	followed progress // of an observer at the other end
}

func newLink(ctx context.Context, conn net.Conn, peer status, dialed *voterState) *link {
	l := &link{
		conn:         conn,
		dialed:       dialed,
		openedAt:     time.Now(),
		queue:        make(chan frame, linkQueueFrames),
		nodeID:       peer.nodeID(),
		raftID:       peer.raftID,
		incarnation:  peer.incarnation,
		isController: peer.isController,
		greeting:     peer.process(),
		peer:         peer,
		calls:        map[uint64]chan frame{},
	}
	l.heardAtMs.Store(l.openedAt.UnixMilli())
	l.ctx, l.close = context.WithCancelCause(ctx)
	return l
}

// send never blocks: a link that cannot keep up is closed.
func (l *link) send(f frame) {
	select {
	case l.queue <- f:
	default:
		l.close(errLinkStuck)
	}
}

// call sends a request and waits for its answer.
func (l *link) call(ctx context.Context, kind frameKind, request []byte) ([]byte, error) {
	answer := make(chan frame, 1)
	l.mu.Lock()
	if len(l.calls) >= maxRequestsPerLink {
		l.mu.Unlock()
		return nil, ErrNotLeader
	}
	l.lastCall++
	number := l.lastCall
	l.calls[number] = answer
	l.mu.Unlock()
	defer l.takeCall(number)

	l.send(frame{kind: kind, call: number, payload: request})
	select {
	case f := <-answer:
		if f.kind == frameRetry {
			return nil, ErrNotLeader
		}
		return f.payload, nil
	case <-l.ctx.Done():
		return nil, errLinkClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// takeCall returns nil if the caller has given up.
func (l *link) takeCall(number uint64) chan frame {
	l.mu.Lock()
	defer l.mu.Unlock()
	answer := l.calls[number]
	delete(l.calls, number)
	return answer
}

func (l *link) writeFrames(pingInterval time.Duration) error {
	w := bufio.NewWriter(l.conn)
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	for {
		f := frame{kind: framePing}
		select {
		case f = <-l.queue:
		case <-pings.C:
		case <-l.ctx.Done():
			return errLinkClosed
		}
		err := writeFrame(w, f)
		if err == nil && len(l.queue) == 0 {
			err = w.Flush()
		}
		if err != nil {
			return err
		}
	}
}

func (l *link) readFrames(handle func(*link, frame) error) error {
	r := bufio.NewReader(l.conn)
	for {
		f, err := readFrame(r, maxFrameBytes)
		if err != nil {
			return err
		}
		l.heardAtMs.Store(time.Now().UnixMilli())
		if err := handle(l, f); err != nil {
			return err
		}
	}
}

// patientConn limits the time without progress, however large a frame is.
type patientConn struct {
	net.Conn
	patience time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if err := c.SetWriteDeadline(time.Now().Add(c.patience)); err != nil {
			return written, err
		}
		var n int
		n, err = c.Conn.Write(p[written:min(written+writeChunkBytes, len(p))])
		written += n
	}
	return written, err
}
