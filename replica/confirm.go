package replica

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

// How a leader confirms that it still leads. Kafka has no such step.
//
// A leader that has been replaced may not know it, for as long as it is cut off
// or frozen. What it serves is still true, but what it lacks may exist: "no such
// offset" makes a consumer read again, and "wrong sequence" makes a producer
// write twice. So such an answer is a Claim, and leaves only once one of two
// things has been seen after the request arrived:
//
//   - This broker has caught up with the controller, and still leads.
//   - Every replica that could have been elected says that it knows of no later
//     leader epoch. This keeps a partition working while there is no controller.
//
// Either shows that no other leader had committed anything when the request
// arrived. Neither reads a clock: time decides only when to give up.
//
// A follower cannot know what it lacks either. It asks its leader where the log
// ends, and the leader confirms that in turn.

const (
	// controllerPatience is how long the controller may take before the replicas are asked too.
	controllerPatience = 200 * time.Millisecond
	// confirmPatience is how long one request waits for all its claims. It is
	// within clients' timeouts, so that they hear where to go instead.
	confirmPatience = 1500 * time.Millisecond
)

// Claim is an answer that holds only if this broker still leads the partition.
type Claim struct {
	Partition *Partition
	// LeaderEpoch was read no later than the answer.
	LeaderEpoch int32
	// leaderEndsBelow is above zero on a follower, whose answer holds instead if
	// the leader's log ends below this offset.
	leaderEndsBelow int64
}

// confirmer finds the proof for claims. Requests share nothing in it but trips to the controller.
type confirmer struct {
	options  *Options
	image    func() *metadata.Image
	catchUps *catchUps
}

// Confirm returns, for each claim, nil if its answer may be sent, or else a
// retriable error to send in its place. A sole replica is confirmed at once.
func (m *Manager) Confirm(ctx context.Context, claims ...Claim) []error {
	verdicts := make([]error, len(claims))
	var open, followers []openClaim
	for at, claim := range claims {
		if claim.leaderEndsBelow > 0 {
			followers = append(followers, openClaim{Claim: claim, verdict: &verdicts[at]})
		} else if hasOthers, err := claim.check(); err != nil {
			verdicts[at] = err
		} else if hasOthers {
			open = append(open, openClaim{Claim: claim, verdict: &verdicts[at]})
		}
	}
	var asking sync.WaitGroup
	if len(followers) > 0 {
		asking.Go(func() { m.confirmer.askLeaders(ctx, followers) })
	}
	if len(open) > 0 {
		m.confirmer.confirmLeadership(ctx, open)
	}
	asking.Wait()
	return verdicts
}

func (c *confirmer) confirmLeadership(ctx context.Context, open []openClaim) {
	caughtUp := c.seekProof(ctx, open)
	for _, claim := range open {
		if _, *claim.verdict = claim.check(); *claim.verdict == nil && !caughtUp && !claim.isBorneOut {
			*claim.verdict = &UnconfirmedError{protocol.Errorf(kerr.NotLeaderForPartition,
				"broker %d cannot tell whether it still leads %s: neither the controller nor its replicas answer",
				c.options.NodeID, claim.Partition.name)}
		}
	}
}

// UnconfirmedError is the verdict of a broker that may still lead, but cannot show it.
type UnconfirmedError struct{ error }

func (e *UnconfirmedError) Unwrap() error { return e.error }

type openClaim struct {
	Claim
	verdict    *error
	isBorneOut bool // by every electable replica
}

// check returns an error if the leadership has ended or been interrupted, and
// otherwise whether another replica exists.
func (c Claim) check() (hasOthers bool, err error) {
	p := c.Partition
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLocked(unknown, true); err != nil {
		return false, err
	}
	if c.LeaderEpoch < p.leading.sinceEpoch {
		return false, protocol.Errorf(kerr.NotLeaderForPartition, "%s has changed leaders during the request", p.name)
	}
	return len(p.state.Replicas) > 1, nil
}

// seekProof reports whether this broker caught up with the controller. If it
// did not, it has marked the claims that all electable replicas bear out.
func (c *confirmer) seekProof(ctx context.Context, claims []openClaim) (caughtUp bool) {
	trip, deadline := scopeOf(ctx).begin(c.catchUps)
	if trip.isDone() {
		return true
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	var asking sync.WaitGroup
	asking.Go(func() {
		if wait.Sleep(ctx, controllerPatience-c.catchUps.waited()) == nil && c.askElectable(ctx, claims) {
			cancel()
		}
	})
	wait.For(ctx, trip.done, wait.Forever)
	cancel()
	asking.Wait()
	return trip.isDone()
}

// electable returns the other replicas that a clean election could choose.
func (l *leadership) electable() (ids []int32) {
	for _, f := range l.followers {
		if l.inMaximalISR(f.id) || slices.Contains(l.state.ELR, f.id) || slices.Contains(l.state.LastKnownELR, f.id) {
			ids = append(ids, f.id)
		}
	}
	return ids
}

// requestScope is what the claims of one request share.
type requestScope struct {
	once     sync.Once
	trip     *catchUp
	deadline time.Time
}

type scopeKey struct{}

// WithRequestScope makes every Confirm under ctx share one trip to the
// controller and one time limit. ctx must serve a single request.
func WithRequestScope(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, new(requestScope))
}

func scopeOf(ctx context.Context) *requestScope {
	if scope, ok := ctx.Value(scopeKey{}).(*requestScope); ok {
		return scope
	}
	return new(requestScope)
}

func (s *requestScope) begin(c *catchUps) (*catchUp, time.Time) {
	s.once.Do(func() { s.trip, s.deadline = c.join(), time.Now().Add(confirmPatience) })
	return s.trip, s.deadline
}
