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
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

const tickRetryDelay = 100 * time.Millisecond

// noRequest is the request id of an operation that is safe to repeat, and leaves no receipt.
var noRequest protocol.UUID

// activeController runs the controller for as long as this node leads the quorum in
// one term, which Kafka calls an epoch. It implements quorum.Leader.
type activeController struct {
	options    *Options
	machine    *machine
	leadership *quorum.Leadership
	since      time.Time
	roster     rosterKeeper

	decided wait.Signal // NextTick may have changed

	// Whoever has the turn may use controller and commit. Waiters are served in
	// order, so a tick never overtakes a waiting heartbeat.
	turn       wait.Turn
	controller *controller.Controller
}

// operation is one call to the controller. An error is its refusal.
type operation func(image *metadata.Image, now time.Time) (records []metadata.Record, reply []byte, refusal error)

func newActiveController(options *Options, m *machine, leadership *quorum.Leadership) *activeController {
	ac := &activeController{
		options:    options,
		machine:    m,
		leadership: leadership,
		since:      time.Now(),
		turn:       wait.NewTurn(),
		controller: controller.New(options.Controller),
		decided:    wait.NewSignal(),
	}
	ac.roster = rosterKeeper{ac}
	return ac
}

// decide makes one decision and commits its records. The error is a refusal,
// unless it is quorum.ErrNotLeader. With a request id, a repeat gets the first
// reply and is not decided again.
func (ac *activeController) decide(
	ctx context.Context, requestID protocol.UUID, op operation,
) (a answer, didCommit bool, err error) {
	if ac.turn.TakeWithin(ctx) != nil {
		return answer{}, false, quorum.ErrNotLeader
	}
	defer ac.turn.Give()
	defer ac.decided.Notify()
	defer func() {
		if cause := recover(); cause != nil {
			err = ac.abandon(fmt.Errorf("the controller failed: %v", cause))
		}
	}()
	s := ac.machine.state.get()
	if reply, ok := s.recall(requestID); ok {
		return answer{s.image.Index(), reply}, true, nil
	}
	records, reply, err := op(s.image, time.Now())
	if err != nil || len(records) == 0 {
		return answer{s.image.Index(), reply}, false, err
	}
	// An entry that cannot be applied would stop every node, at every start.
	if _, err := s.image.Apply(s.image.Index()+1, records); err != nil {
		return answer{}, false, ac.abandon(err)
	}
	if err := ac.leadership.Commit(encodeEntry(s.image, receipt{requestID, reply}, records)); err != nil {
		return answer{}, false, ac.abandon(err)
	}
	return answer{ac.machine.state.get().image.Index(), reply}, true, nil
}

// abandon drops the controller's soft state, which assumes that a decision held.
// The caller has the turn.
func (ac *activeController) abandon(err error) error {
	ac.controller = controller.New(ac.options.Controller)
	if !errors.Is(err, quorum.ErrNotLeader) {
		ac.options.Logger.Error("the controller dropped a decision", zap.Error(err), zap.Stack("stack"))
	}
	return err
}

func (ac *activeController) Answer(ctx context.Context, from quorum.Peer, encoded []byte) ([]byte, error) {
	a, isConfirmed, err := ac.dispatch(ctx, from, encoded)
	if errors.Is(err, quorum.ErrNotLeader) {
		return nil, err
	}
	// Without a commit, nothing yet shows that a successor has not moved on.
	if !isConfirmed {
		if err := ac.leadership.Confirm(ctx); err != nil {
			return nil, err
		}
	}
	return encodeAnswer(a, err), nil
}

// dispatch also reports whether a commit or a confirmation has shown that this node still leads.
func (ac *activeController) dispatch(
	ctx context.Context, from quorum.Peer, encoded []byte,
) (a answer, didCommit bool, err error) {
	q, err := decode(encoded, requestFields)
	if err != nil {
		return answer{}, false, err
	}
	if err := ac.checkLevel(from); err != nil {
		return answer{}, false, err
	}
	switch q.kind {
	case askIndex:
		// A node asks this first, so the last to be upgraded registers at the new level.
		_, err := ac.raiseLevel(ctx)
		if err == nil {
			// Other voters may have applied an entry that still waits for this node's disk.
			err = ac.leadership.Confirm(ctx)
		}
		return answer{index: ac.machine.state.get().image.Index()}, err == nil, err
	case askRegister:
		return ac.register(ctx, from.NodeID, q)
	case askHeartbeat:
		return ac.heartbeat(ctx, q)
	case askKafka:
		return ac.handle(ctx, q)
	case askSeed:
		return ac.recordSeed(ctx, q)
	case askReplicaFit:
		return ac.fitReplicas(ctx, q)
	case askSeedACLs:
		return ac.matchSeedACLs(ctx, q)
	}
	return answer{}, false, protocol.Errorf(kerr.UnsupportedVersion,
		"the controller runs an older release, which lacks request kind %d", q.kind)
}

func (ac *activeController) register(ctx context.Context, from int32, q request) (answer, bool, error) {
	r, err := decode(q.body, registrationFields)
	if err != nil {
		return answer{}, false, err
	}
	if earlier := ac.machine.state.get().image.Broker(r.NodeID); ac.hasReplaced(from, r, earlier) {
		if err := ac.fence(ctx, earlier); err != nil {
			return answer{}, false, err
		}
	}
	return ac.decide(ctx, q.id, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		records, epoch, err := ac.controller.Register(image, now, r)
		return records, encode(epoch, codec.Int64), err
	})
}

func (ac *activeController) heartbeat(ctx context.Context, q request) (answer, bool, error) {
	h, err := decode(q.body, heartbeatFields)
	if err != nil {
		return answer{}, false, err
	}
	return ac.decide(ctx, noRequest, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		records, reply, err := ac.controller.Heartbeat(image, now, h)
		return records, encode(reply, heartbeatReplyFields), err
	})
}

func (ac *activeController) handle(ctx context.Context, q request) (answer, bool, error) {
	req, err := decodeKafkaRequest(q.body)
	if err != nil {
		return answer{}, false, err
	}
	bodyOf := func(resp kmsg.Response) []byte {
		resp.SetVersion(req.GetVersion())
		return resp.AppendTo(nil)
	}
	if resp, err := ac.handleForQuorum(ctx, q.id, req); err != nil {
		return answer{}, false, err
	} else if resp != nil {
		return answer{ac.machine.state.get().image.Index(), bodyOf(resp)}, false, nil
	}
	if controller.CreatesTopics(req) {
		ac.awaitJoiners(ctx)
	}
	return ac.decide(ctx, q.id, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		records, resp, err := ac.controller.Handle(image, now, req)
		if err != nil {
			return nil, nil, err
		}
		return records, bodyOf(resp), nil
	})
}

// handleForQuorum returns no response for a request that is not about the quorum.
func (ac *activeController) handleForQuorum(
	ctx context.Context, requestID protocol.UUID, req kmsg.Request,
) (kmsg.Response, error) {
	switch req := req.(type) {
	case *kmsg.DescribeQuorumRequest:
		v, err := ac.roster.look(ctx)
		return describeQuorum(v, req), err
	case *kmsg.AddRaftVoterRequest:
		return ac.roster.addVoter(ctx, requestID, req)
	case *kmsg.RemoveRaftVoterRequest:
		return ac.roster.removeVoter(ctx, requestID, req)
	case *kmsg.UnregisterControllerRequest:
		return ac.roster.unregister(ctx, requestID, req)
	}
	return nil, nil
}

func (ac *activeController) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	if !ac.options.isAlone() {
		tasks.Go(func() { ac.watchBrokers(ctx) })
		tasks.Go(func() { ac.watchLevel(ctx) })
		tasks.Go(func() { ac.roster.watchRegistrations(ctx) })
		tasks.Go(func() { ac.roster.watchCallers(ctx) })
	}
	tick := func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		return ac.controller.Tick(image, now), nil, nil
	}
	for ac.awaitTick(ctx) {
		if _, _, err := ac.decide(ctx, noRequest, tick); err != nil {
			wait.For(ctx, nil, tickRetryDelay)
		}
	}
	tasks.Wait()
}

// awaitTick returns true when a tick is due, and false when the term has ended.
func (ac *activeController) awaitTick(ctx context.Context) bool {
	for expectedAt := time.Now(); ac.turn.TakeWithin(ctx) == nil; {
		due, now := ac.controller.NextTick(ac.machine.state.get().image), time.Now()
		ac.turn.Give()
		switch {
		case ctx.Err() != nil:
			return false
		case due.IsZero():
			wait.For(ctx, ac.decided, wait.Forever)
			expectedAt = time.Now()
		case due.After(now):
			wait.For(ctx, ac.decided, due.Sub(now))
			if expectedAt = time.Now(); due.Before(expectedAt) {
				expectedAt = due
			}
		case now.Sub(expectedAt) > ac.options.HeartbeatInterval/2:
			// It is this process or its disk that stood still. The brokers
			// get a chance to be heard before they are blamed for the silence.
			return wait.Sleep(ctx, ac.options.HeartbeatInterval) == nil
		default:
			return true
		}
	}
	return false
}
