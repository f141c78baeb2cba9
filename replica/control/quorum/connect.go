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

	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	maxInboundLinks  = 4096
	firstRedialDelay = 2 * time.Millisecond
	maxRedialDelay   = 500 * time.Millisecond
	minLinkInterval  = 20 * time.Millisecond
	acceptRetryDelay = 50 * time.Millisecond
	warningInterval  = 30 * time.Second
)

func (ps *peerSet) start() {
	n := ps.node
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.isStarted = true
	for _, v := range ps.voters {
		n.tasks.Go(func() { ps.keepDialing(v) })
	}
	if n.options.namesOthers() || !n.options.IsController {
		n.tasks.Go(ps.search)
	}
	if n.options.Listener != nil {
		n.tasks.Go(ps.accept)
	}
	n.tasks.Go(ps.reportWaiting)
}

func (ps *peerSet) keepDialing(v *voterState) {
	var delay time.Duration
	for v.ctx.Err() == nil {
		began := time.Now()
		if err := ps.dial(v); err != nil {
			ps.dialFailed(v, err)
		} else { // a refusal now is what tells of a death
			delay = max(0, minLinkInterval-time.Since(began))
		}
		wait.For(v.ctx, v.redial, delay)
		delay = min(max(2*delay, firstRedialDelay), maxRedialDelay)
	}
}

// dial returns nil once a link that did open has closed.
func (ps *peerSet) dial(v *voterState) error {
	n, address := ps.node, v.address
	ctx, cancel := context.WithTimeout(v.ctx, n.options.ElectionTimeout)
	raw, err := n.options.Dial(ctx, address)
	cancel()
	if err != nil {
		return err
	}
	conn, release := ps.bindToNode(raw)
	defer release()
	if err := writeGreeting(conn, ps.ownStatus()); err != nil {
		return err
	}
	peer, err := readGreeting(conn)
	if err != nil {
		return fmt.Errorf("no greeting from %s, which must be a controller listener: %w", address, err)
	}
	if peer.nodeID() != v.nodeID {
		return fmt.Errorf("%s is node %d; check controller.quorum.voters", address, peer.nodeID())
	}
	return ps.serve(newLink(v.ctx, conn, peer, v))
}

// bindToNode makes conn end with the node.
func (ps *peerSet) bindToNode(raw net.Conn) (conn net.Conn, release func()) {
	stop := context.AfterFunc(ps.node.ctx, func() { raw.Close() })
	return patientConn{raw, 2 * ps.node.options.ElectionTimeout}, func() {
		stop()
		raw.Close()
	}
}

func (ps *peerSet) accept() {
	n := ps.node
	slots := make(chan struct{}, maxInboundLinks)
	for n.ctx.Err() == nil {
		raw, err := n.options.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			ps.warnRarely("the controller listener cannot accept a connection", zap.Error(err))
			wait.For(n.ctx, nil, acceptRetryDelay)
			continue
		}
		select {
		case slots <- struct{}{}:
			n.tasks.Go(func() {
				ps.serveInbound(raw)
				<-slots
			})
		default:
			raw.Close()
		}
	}
}

func (ps *peerSet) serveInbound(raw net.Conn) {
	conn, release := ps.bindToNode(raw)
	defer release()
	peer, err := readGreeting(conn)
	if err == nil || errors.Is(err, errVersion) {
		err = errors.Join(err, writeGreeting(conn, ps.ownStatus()))
	}
	if err == nil {
		err = ps.serve(newLink(ps.node.ctx, conn, peer, nil))
	}
	from := zap.Stringer("from", raw.RemoteAddr())
	if errors.Is(err, ErrOtherCluster) {
		ps.checkOwnFounding(peer)
		ps.warnRarely("refused a node of another cluster", from,
			zap.Int32("node", peer.nodeID()), zap.String("its_cluster", peer.cluster.id))
	}
	for _, mistake := range []error{errKafkaProtocol, errTLS, errNotKlamm, errVersion, errMalformed} {
		if errors.Is(err, mistake) {
			ps.warnRarely("refused a connection: "+mistake.Error(), from, zap.Error(err))
		}
	}
}

// warnRarely logs a warning, but not the same one again for a while.
func (ps *peerSet) warnRarely(message string, fields ...zap.Field) {
	ps.mu.Lock()
	last, isRepeat := ps.warnedAt[message]
	isDue := !isRepeat || time.Since(last) >= warningInterval
	if isDue {
		ps.warnedAt[message] = time.Now()
	}
	ps.mu.Unlock()
	if isDue {
		ps.node.options.Logger.Warn(message, fields...)
	}
}

// serve runs a link until it closes. It fails only if the link is refused.
func (ps *peerSet) serve(l *link) error {
	n := ps.node
	defer l.close(nil)
	if err := ps.add(l); err != nil {
		return err
	}
	defer ps.remove(l)
	context.AfterFunc(l.ctx, func() { l.conn.Close() })
	n.tasks.Go(func() { l.close(l.writeFrames(n.options.ElectionTimeout / 4)) })
	l.close(l.readFrames(ps.handle))
	n.options.Logger.Debug("a link closed", zap.Int32("peer", l.nodeID), zap.Error(context.Cause(l.ctx)))
	return nil
}

func (ps *peerSet) handle(l *link, f frame) error {
	n := ps.node
	switch f.kind {
	case framePing:
		ps.refuseDuplicateIDs(l)
	case frameStatus:
		peer, err := decodeStatus(f.payload)
		if err != nil {
			return err
		}
		return ps.update(l, peer)
	case frameRaft:
		return ps.deliver(l, f.payload)
	case frameMark:
		ps.rememberMark(l, f.payload)
	case frameYourMark:
		return ps.checkOwnMark(l, f.payload)
	case frameAsk, frameFollow:
		n.serveRequest(l, f)
	case frameAnswer, frameRetry:
		if answer := l.takeCall(f.call); answer != nil {
			answer <- f
		}
	case frameIDInUse:
		if l.dialed != nil {
			n.stop(fmt.Errorf("%w: controller %d is in touch with another running process that is node %d; "+
				"give each node its own node.id", ErrIDInUse, l.nodeID, n.options.NodeID))
		}
	}
	return nil
}

func (ps *peerSet) deliver(l *link, payload []byte) error {
	message := new(raftpb.Message)
	if err := proto.Unmarshal(payload, message); err != nil {
		return err
	}
	kind, loop := message.GetType(), ps.node.loop
	isPeerMessage := !raft.IsLocalMsg(kind) && kind != raftpb.MsgProp && message.GetTerm() > 0
	if loop == nil || !l.isController || !isPeerMessage || message.GetFrom() != l.raftID ||
		message.GetTo() != loop.raftID {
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
func (ps *peerSet) reportWaiting() {
	n := ps.node
	for n.ctx.Err() == nil {
		r := ps.currentRoute()
		if r.term != 0 {
			<-r.ctx.Done()
		} else if wait.For(r.ctx, nil, 3*n.options.ElectionTimeout); r.ctx.Err() == nil {
			message := "waiting for the controllers: a new cluster needs all of them, and an existing one a majority"
			if len(n.Voters()) == 0 {
				message = "looking for a cluster to join; to found one, give --standalone or --initial-controllers"
			}
			ps.warnRarely(message, zap.Strings("unreachable", ps.unreachable()))
		}
	}
}
