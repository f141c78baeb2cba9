package control

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

const tickRetryDelay = 100 * time.Millisecond

// leader runs the controller for one Raft term. It implements quorum.Leader.
type leader struct {
	options    *Options
	machine    *machine
	leadership *quorum.Leadership
	since      time.Time

	// Whoever has put a token in turn may use controller and commit. Waiters
	// are served in order, so a tick never overtakes a waiting heartbeat.
	turn       chan struct{}
	controller *controller.Controller
	decided    chan struct{}
}

// decision is one call to the controller. An error is its refusal.
type decision func(image *metadata.Image, now time.Time) (records []metadata.Record, reply []byte, refusal error)

func newLeader(options *Options, m *machine, l *quorum.Leadership) *leader {
	return &leader{
		options:    options,
		machine:    m,
		leadership: l,
		since:      time.Now(),
		turn:       make(chan struct{}, 1),
		controller: controller.New(options.Controller),
		decided:    make(chan struct{}, 1),
	}
}

func (l *leader) takeTurn(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return quorum.ErrNotLeader
	}
}

func (l *leader) endTurn() { <-l.turn }

// decide makes one decision and commits its records. The error is a refusal,
// unless it is quorum.ErrNotLeader. With a request id, a repeat gets the first
// reply and is not decided again.
func (l *leader) decide(ctx context.Context, requestID protocol.UUID, d decision) (a answer, didCommit bool, err error) {
	if err := l.takeTurn(ctx); err != nil {
		return answer{}, false, err
	}
	defer l.endTurn()
	defer notify(l.decided)
	defer func() {
		if cause := recover(); cause != nil {
			err = l.abandon(fmt.Errorf("the controller failed: %v", cause))
		}
	}()
	s := l.machine.state.get()
	if reply, ok := s.recall(requestID); ok {
		return answer{s.image.Index(), reply}, true, nil
	}
	records, reply, err := d(s.image, time.Now())
	if err != nil || len(records) == 0 {
		return answer{s.image.Index(), reply}, false, err
	}
	// An entry that cannot be applied would stop every node, at every start.
	if _, err := s.image.Apply(s.image.Index()+1, records); err != nil {
		return answer{}, false, l.abandon(err)
	}
	if err := l.leadership.Commit(encodeEntry(s.image, receipt{requestID, reply}, records)); err != nil {
		return answer{}, false, l.abandon(err)
	}
	return answer{l.machine.state.get().image.Index(), reply}, true, nil
}

// abandon drops the controller's soft state, which assumes that a decision held.
func (l *leader) abandon(err error) error {
	l.controller = controller.New(l.options.Controller)
	if !errors.Is(err, quorum.ErrNotLeader) {
		l.options.Logger.Error("the controller dropped a decision", zap.Error(err), zap.Stack("stack"))
	}
	return err
}

func (l *leader) Answer(ctx context.Context, from quorum.Peer, encoded []byte) ([]byte, error) {
	a, didCommit, err := l.dispatch(ctx, from, encoded)
	if errors.Is(err, quorum.ErrNotLeader) {
		return nil, err
	}
	// Without a commit, nothing yet shows that a successor has not moved on.
	if !didCommit {
		if err := l.leadership.Confirm(ctx); err != nil {
			return nil, err
		}
	}
	return encodeAnswer(a, err), nil
}

func (l *leader) dispatch(ctx context.Context, from quorum.Peer, encoded []byte) (a answer, didCommit bool, err error) {
	q, err := decode(encoded, requestFields)
	if err != nil {
		return answer{}, false, err
	}
	if err := l.checkLevel(from); err != nil {
		return answer{}, false, err
	}
	switch q.kind {
	case askIndex:
		// A node asks this first, so the last to be upgraded registers at the new level.
		_, err := l.raiseLevel(ctx)
		return answer{index: l.machine.state.get().image.Index()}, false, err
	case askRegister:
		return l.register(ctx, from.NodeID, q)
	case askHeartbeat:
		return l.heartbeat(ctx, q)
	case askKafka:
		return l.handle(ctx, q)
	case askSeed:
		return l.recordSeed(ctx, q)
	}
	return answer{}, false, protocol.Errorf(kerr.UnsupportedVersion, "the controller runs an older release, which lacks request kind %d", q.kind)
}

func (l *leader) register(ctx context.Context, from int32, q request) (answer, bool, error) {
	g, err := decode(q.body, registrationFields)
	if err != nil {
		return answer{}, false, err
	}
	if earlier := l.machine.state.get().image.Broker(g.NodeID); l.hasSucceeded(from, g, earlier) {
		if err := l.fence(ctx, earlier); err != nil {
			return answer{}, false, err
		}
	}
	return l.decide(ctx, q.id, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		records, epoch, err := l.controller.Register(image, now, g)
		return records, encode(epoch, codec.Int64), err
	})
}

func (l *leader) heartbeat(ctx context.Context, q request) (answer, bool, error) {
	h, err := decode(q.body, heartbeatFields)
	if err != nil {
		return answer{}, false, err
	}
	return l.decide(ctx, protocol.UUID{}, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		records, reply, err := l.controller.Heartbeat(image, now, h)
		return records, encode(reply, heartbeatReplyFields), err
	})
}

func (l *leader) handle(ctx context.Context, q request) (answer, bool, error) {
	req, err := decodeKafkaRequest(q.body)
	if err != nil {
		return answer{}, false, err
	}
	bodyOf := func(resp kmsg.Response) []byte {
		resp.SetVersion(req.GetVersion())
		return resp.AppendTo(nil)
	}
	if describe, ok := req.(*kmsg.DescribeQuorumRequest); ok {
		description, err := l.leadership.Describe(ctx)
		return answer{l.machine.state.get().image.Index(), bodyOf(describeQuorum(l.options, description, describe))}, false, err
	}
	if _, ok := req.(*kmsg.CreateTopicsRequest); ok {
		l.awaitJoiners(ctx)
	}
	return l.decide(ctx, q.id, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		records, resp, err := l.controller.Handle(image, now, req)
		if err != nil {
			return nil, nil, err
		}
		return records, bodyOf(resp), nil
	})
}

func (l *leader) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	if !l.options.isAlone() {
		tasks.Go(func() { l.watchBrokers(ctx) })
		tasks.Go(func() { l.watchLevel(ctx) })
	}
	for l.awaitTick(ctx) {
		_, _, err := l.decide(ctx, protocol.UUID{}, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
			return l.controller.Tick(image, now), nil, nil
		})
		if err != nil {
			sleep(ctx, tickRetryDelay, nil)
		}
	}
	tasks.Wait()
}

// awaitTick returns true when a tick is due, and false when the term has ended.
func (l *leader) awaitTick(ctx context.Context) bool {
	for expectedAt := time.Now(); l.takeTurn(ctx) == nil; {
		due, now := l.controller.NextTick(l.machine.state.get().image), time.Now()
		l.endTurn()
		switch {
		case ctx.Err() != nil:
			return false
		case due.IsZero():
			sleep(ctx, 0, l.decided)
			expectedAt = time.Now()
		case due.After(now):
			sleep(ctx, due.Sub(now), l.decided)
			if expectedAt = time.Now(); due.Before(expectedAt) {
				expectedAt = due
			}
		case now.Sub(expectedAt) > l.options.HeartbeatInterval/2:
			// It is this process or its disk that stood still. The brokers
			// get a chance to be heard before they are blamed for the silence.
			return sleep(ctx, l.options.HeartbeatInterval, nil)
		default:
			return true
		}
	}
	return false
}

// sleep waits for event, or for limit unless that is zero. It returns false if ctx ends.
func sleep(ctx context.Context, limit time.Duration, event <-chan struct{}) bool {
	var expired <-chan time.Time
	if limit > 0 {
		timer := time.NewTimer(limit)
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-event:
	case <-expired:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
