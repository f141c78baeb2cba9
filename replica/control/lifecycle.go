package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	registerRetryDelay = 250 * time.Millisecond
	slowJoinWarning    = 10 * time.Second
)

// This file is the broker's side of registration and heartbeats, as in Kafka's
// BrokerLifecycleManager. controller/registration.go explains the protocol.

// run is this node's life in the cluster. Any error ends the Plane.
func (p *Plane) run() error {
	if err := p.awaitQuorum(); err != nil {
		return err
	}
	if p.options.OnClusterID != nil {
		if err := p.options.OnClusterID(p.machine.state.get().image.ClusterID()); err != nil {
			return err
		}
	}
	if !p.options.IsBroker {
		p.publish()
		return nil
	}
	if err := p.register(); err != nil {
		return err
	}
	p.tasks.Go(p.publish)
	defer close(p.handedOver)
	return p.sendHeartbeats()
}

// awaitQuorum returns once this node has applied all that the active controller had, and
// has its vote if it is meant to have one.
func (p *Plane) awaitQuorum() error {
	a, err := p.ask(p.ctx, askIndex, nil)
	if err != nil {
		return err
	}
	if p.options.IsController {
		warning := time.AfterFunc(slowJoinWarning, func() {
			p.options.Logger.Warn("waiting to be made a voter: the active controller must be able to reach this node " +
				"at the address that it has for it; if it has none, run `klamm cluster promote`")
		})
		defer warning.Stop()
		if err := p.node.AwaitVote(p.ctx); err != nil {
			return err
		}
	}
	return p.awaitApplied(a.index)
}

// register waits out the session of a predecessor that died in silence. One
// that outlasts its session is alive.
func (p *Plane) register() error {
	r := p.options.Registration
	if p.node.IsSoleVoter() {
		// Unfenced in the same entry, to save a sync. In a larger cluster the
		// broker stays fenced until OnChange has opened its logs.
		r.AppliedIndex = p.machine.state.get().image.Index()
	}
	if r.MinISR == metadata.DefaultMinISR && p.machine.state.get().image.Level() < metadata.Level2 {
		// A controller may safely take a leader for laxer than it is. Heartbeats
		// put this right once the level has risen.
		r.MinISR = 1
	}
	var giveUpAt time.Time
	for {
		leaderChanged := p.node.LeaderChanged()
		image := p.machine.state.get().image
		r.SeenIndex = image.Index()
		if p.options.CompleteRegistration != nil {
			if err := p.options.CompleteRegistration(image, &r); err != nil {
				return err
			}
		}
		a, err := p.ask(p.ctx, askRegister, encode(r, registrationFields))
		if err == nil {
			epoch, err := decode[int64](a.body, codec.Int64)
			p.epoch.Store(epoch)
			return errors.Join(err, p.awaitApplied(a.index))
		}
		if errors.Is(err, kerr.StaleBrokerEpoch) { // a predecessor's request came in just before
			if err := p.awaitQuorum(); err != nil {
				return err
			}
			continue
		}
		if !errors.Is(err, kerr.DuplicateBrokerRegistration) {
			return err
		}
		patience := p.options.Controller.SessionTimeout + p.options.HeartbeatInterval
		if giveUpAt.IsZero() {
			p.options.Logger.Warn("another broker holds this node.id; waiting to see whether it is still running",
				zap.Duration("for", patience))
			giveUpAt = time.Now().Add(patience)
		} else if time.Now().After(giveUpAt) {
			return fmt.Errorf("%w: a running broker with another data directory is node %d; "+
				"give each node its own node.id", quorum.ErrIDInUse, r.NodeID)
		}
		wait.For(p.ctx, leaderChanged, registerRetryDelay)
		select {
		case <-leaderChanged: // sessions begin anew with each controller
			giveUpAt = time.Now().Add(patience)
		default:
		}
	}
}

// Heartbeat has the next heartbeat sent now.
func (p *Plane) Heartbeat() { p.heartbeatDue.Notify() }

// sendHeartbeats returns nil once the controller has no more use for this broker.
func (p *Plane) sendHeartbeats() error {
	var asked []protocol.PartitionID
	var goal lag
	for {
		leaderChanged := p.node.LeaderChanged()
		h := p.nextHeartbeat(asked)
		a, err := p.ask(p.ctx, askHeartbeat, encode(h, heartbeatFields))
		if err != nil {
			return p.explainRefusal(err)
		}
		reply, err := decode(a.body, heartbeatReplyFields)
		if err != nil {
			return err
		}
		if err := p.keepUp(&goal, a.index, len(h.Unwritable) > 0); err != nil {
			return err
		}
		isNewQuestion := len(reply.WantLogEnds) > 0 && !slices.Equal(reply.WantLogEnds, asked)
		asked = reply.WantLogEnds
		if !h.WantShutdown && !isNewQuestion {
			p.awaitHeartbeat(leaderChanged)
		} else if err := p.awaitPublished(p.ctx, a.index); err != nil || reply.MayShutDown {
			return err
		}
	}
}

// lag is an index that the controller had reached, and since when.
type lag struct {
	index uint64
	since time.Time
}

// keepUp holds back the heartbeats of a node whose metadata is a whole session
// behind, so that it is fenced and not given partitions it will not hear of.
// OnChange may take as long as opening logs takes, unless it is the disk that holds it up.
func (p *Plane) keepUp(goal *lag, controllerIndex uint64, isDiskFailing bool) error {
	reached, await := p.machine.state.get().image.Index(), p.awaitApplied
	if isDiskFailing {
		reached, await = p.published.get().Index(), func(index uint64) error { return p.awaitPublished(p.ctx, index) }
	}
	if reached >= goal.index {
		*goal = lag{controllerIndex, time.Now()}
	} else if time.Since(goal.since) > p.options.Controller.SessionTimeout {
		return await(goal.index)
	}
	return nil
}

func (p *Plane) nextHeartbeat(asked []protocol.PartitionID) controller.Heartbeat {
	h := controller.Heartbeat{
		NodeID:       p.options.NodeID,
		Epoch:        p.BrokerEpoch(),
		AppliedIndex: p.published.get().Index(),
		WantShutdown: p.wantShutdown.Load(),
		MinISR:       p.options.Registration.MinISR,
		IsCordoned:   p.options.IsCordoned != nil && p.options.IsCordoned(),
	}
	if h.AppliedIndex == 0 {
		return h // no log is open yet
	}
	if p.options.LogEnds != nil && len(asked) > 0 {
		h.LogEnds = p.options.LogEnds(asked)
	}
	if p.options.Offline != nil {
		h.Offline = p.options.Offline()
	}
	if p.options.Unwritable != nil {
		h.Unwritable = p.options.Unwritable()
	}
	return h
}

func (p *Plane) awaitHeartbeat(leaderChanged <-chan struct{}) {
	var due <-chan time.Time
	if !p.options.isAlone() {
		due = time.After(p.options.HeartbeatInterval)
	}
	select {
	case <-due:
	case <-p.heartbeatDue:
	case <-leaderChanged:
	case <-p.ctx.Done():
	}
}

func (p *Plane) explainRefusal(err error) error {
	switch {
	case errors.Is(err, kerr.StaleBrokerEpoch):
		return fmt.Errorf("%w: another process has registered as node %d and replaced this one",
			quorum.ErrIDInUse, p.options.NodeID)
	case errors.Is(err, kerr.BrokerIDNotRegistered):
		p.options.Logger.Error("this broker has been unregistered, and leads no partition until it is restarted")
		return nil
	}
	return err
}

// HandOver is Kafka's controlled shutdown, and comes before Close. It has this broker's
// partitions moved to other nodes, and then resigns as the active controller. It returns
// at once if there are none, or if too many controllers have stopped to decide anything.
func (p *Plane) HandOver(ctx context.Context) error {
	if p.hasPartitionsToHandOver() {
		p.wantShutdown.Store(true)
		p.Heartbeat()
		if err := p.awaitHandOver(ctx); err != nil {
			return err
		}
	}
	return p.node.StepDown(ctx)
}

func (p *Plane) hasPartitionsToHandOver() bool {
	brokers := p.published.get().Brokers()
	hasOtherBroker := slices.ContainsFunc(brokers, func(b *metadata.Broker) bool {
		return b.ID != p.options.NodeID && !b.Fenced
	})
	return p.options.IsBroker && len(brokers) > 0 && (hasOtherBroker || !p.node.IsSoleVoter())
}

func (p *Plane) awaitHandOver(ctx context.Context) error {
	for {
		changed := p.node.Changed()
		if p.node.IsMajorityGone() {
			return nil
		}
		select {
		case <-changed:
		case <-p.handedOver:
			return nil
		case <-p.ctx.Done():
			return nil
		case <-ctx.Done():
			return fmt.Errorf("the controller did not take this broker's partitions in time: %w", ctx.Err())
		}
	}
}
