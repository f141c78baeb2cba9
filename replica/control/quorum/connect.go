package quorum

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

const (
	maxInboundLinks   = 4096
	firstRedialDelay  = 2 * time.Millisecond
	maxRedialDelay    = 500 * time.Millisecond
	minLinkInterval   = 20 * time.Millisecond
	acceptRetryDelay  = 50 * time.Millisecond
	complaintInterval = 30 * time.Second
)

func (m *mesh) start() {
	n := m.node
	for id, address := range n.options.Voters {
		if id != n.options.NodeID {
			n.tasks.Go(func() { m.keepDialing(id, address) })
		}
	}
	if n.options.Listener != nil {
		n.tasks.Go(m.accept)
	}
	n.tasks.Go(m.reportWaiting)
}

func (m *mesh) keepDialing(id int32, address string) {
	n := m.node
	var delay time.Duration
	for n.ctx.Err() == nil {
		began := time.Now()
		if err := m.dial(id, address); err != nil {
			m.dialFailed(id, err)
		} else { // a refusal now is what tells of a death
			delay = max(0, minLinkInterval-time.Since(began))
		}
		_ = n.pause(n.ctx, delay, m.voters[id].redial) // the loop's condition sees the end
		delay = min(max(2*delay, firstRedialDelay), maxRedialDelay)
	}
}

// dial returns nil once a link that did open has closed.
func (m *mesh) dial(id int32, address string) error {
	n := m.node
	ctx, cancel := context.WithTimeout(n.ctx, n.options.ElectionTimeout)
	raw, err := n.options.Dial(ctx, address)
	cancel()
	if err != nil {
		return err
	}
	conn, release := m.adopt(raw)
	defer release()
	if err := writeGreeting(conn, m.ownStatus()); err != nil {
		return err
	}
	peer, err := readGreeting(conn)
	if err != nil {
		return fmt.Errorf("no greeting from %s, which must be a controller listener: %w", address, err)
	}
	if peer.nodeID() != id {
		return fmt.Errorf("%s is node %d; check controller.quorum.voters", address, peer.nodeID())
	}
	return m.serve(newLink(n.ctx, conn, peer, true))
}

// adopt makes conn end with the node.
func (m *mesh) adopt(raw net.Conn) (conn net.Conn, release func()) {
	stop := context.AfterFunc(m.node.ctx, func() { raw.Close() })
	return patientConn{raw, 2 * m.node.options.ElectionTimeout}, func() {
		stop()
		raw.Close()
	}
}

func (m *mesh) accept() {
	n := m.node
	slots := make(chan struct{}, maxInboundLinks)
	for n.ctx.Err() == nil {
		raw, err := n.options.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			m.complain("the controller listener cannot accept a connection", zap.Error(err))
			_ = n.pause(n.ctx, acceptRetryDelay, nil) // the loop's condition sees the end
			continue
		}
		select {
		case slots <- struct{}{}:
			n.tasks.Go(func() {
				m.welcome(raw)
				<-slots
			})
		default:
			raw.Close()
		}
	}
}

func (m *mesh) welcome(raw net.Conn) {
	conn, release := m.adopt(raw)
	defer release()
	peer, err := readGreeting(conn)
	if err == nil || errors.Is(err, errVersion) {
		err = errors.Join(err, writeGreeting(conn, m.ownStatus()))
	}
	if err == nil {
		err = m.serve(newLink(m.node.ctx, conn, peer, false))
	}
	from := zap.Stringer("from", raw.RemoteAddr())
	if errors.Is(err, ErrOtherCluster) {
		m.complain("refused a node of another cluster", from,
			zap.Int32("node", peer.nodeID()), zap.String("its_cluster", peer.cluster.id))
	}
	for _, mistake := range []error{errKafkaProtocol, errTLS, errNotKlamm, errVersion, errMalformed} {
		if errors.Is(err, mistake) {
			m.complain("refused a connection: "+mistake.Error(), from, zap.Error(err))
		}
	}
}

// complain logs a warning, but not the same one again for a while.
func (m *mesh) complain(message string, fields ...zap.Field) {
	m.mu.Lock()
	last, isRepeat := m.complaints[message]
	isDue := !isRepeat || time.Since(last) >= complaintInterval
	if isDue {
		m.complaints[message] = time.Now()
	}
	m.mu.Unlock()
	if isDue {
		m.node.options.Logger.Warn(message, fields...)
	}
}

// serve runs a link until it closes. It fails only if the link is refused.
func (m *mesh) serve(l *link) error {
	n := m.node
	defer l.close(nil)
	if err := m.add(l); err != nil {
		return err
	}
	defer m.remove(l)
	context.AfterFunc(l.ctx, func() { l.conn.Close() })
	n.tasks.Go(func() { l.close(l.writeFrames(n.options.ElectionTimeout / 4)) })
	l.close(l.readFrames(m.handle))
	n.options.Logger.Debug("a link closed", zap.Int32("peer", l.nodeID), zap.Error(context.Cause(l.ctx)))
	return nil
}

func (m *mesh) handle(l *link, f frame) error {
	n := m.node
	switch f.kind {
	case framePing:
		m.refuseImpostors(l)
	case frameStatus:
		peer, err := decodeStatus(f.payload)
		if err != nil {
			return err
		}
		return m.update(l, peer)
	case frameRaft:
		return m.deliver(l, f.payload)
	case frameMark:
		m.rememberMark(l, f.payload)
	case frameYourMark:
		return m.checkOwnMark(l, f.payload)
	case frameAsk, frameFollow:
		n.serveRequest(l, f)
	case frameAnswer, frameRetry:
		if answer := l.takeCall(f.call); answer != nil {
			answer <- f
		}
	case frameIDInUse:
		if l.isOutbound {
			n.stop(fmt.Errorf("%w: controller %d is in touch with another running process that is node %d; "+
				"give each node its own node.id", ErrIDInUse, l.nodeID, n.options.NodeID))
		}
	}
	return nil
}

func (m *mesh) deliver(l *link, payload []byte) error {
	message := new(raftpb.Message)
	if err := proto.Unmarshal(payload, message); err != nil {
		return err
	}
	kind, loop := message.GetType(), m.node.loop
	isPeerMessage := !raft.IsLocalMsg(kind) && kind != raftpb.MsgProp && message.GetTerm() > 0
	if loop == nil || !l.isController || !isPeerMessage || message.GetFrom() != l.raftID || message.GetTo() != loop.raftID {
		return fmt.Errorf("%w: a Raft message that does not belong on this link", errMalformed)
	}
	select {
	case loop.inbox <- delivery{message, l.incarnation}:
		return nil
	case <-l.ctx.Done():
		return errLinkClosed
	}
}

// reportWaiting says why, whenever the cluster has long been without a leader.
func (m *mesh) reportWaiting() {
	n := m.node
	for n.ctx.Err() == nil {
		r := m.currentRoute()
		if r.term != 0 {
			_ = n.wait(n.ctx, r.ctx.Done()) // the loop's condition sees the end
		} else if n.pause(n.ctx, 3*n.options.ElectionTimeout, r.ctx.Done()) == nil && r.ctx.Err() == nil {
			m.complain("waiting for the controllers: a new cluster needs all of them, and an existing one a majority",
				zap.Strings("unreachable", m.unreachable()))
		}
	}
}
