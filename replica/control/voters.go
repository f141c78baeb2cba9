package control

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

// A request to change the voters (KIP-853) takes three steps.
//
//  1. Its plan makes the next roster, or refuses. An obstacle that can pass, such as a
//     newcomer that is still copying the log, is REQUEST_TIMED_OUT, and is waited out for a while.
//  2. The roster is committed with a receipt, so a retry skips to the last step. Removing the
//     active controller always leads to one.
//  3. The reply waits until Raft's members have followed.

const (
	voterPatience  = 5 * time.Second
	voterPollDelay = 25 * time.Millisecond
)

// plan returns the roster that should follow a view's.
type plan func(context.Context, quorumView) (metadata.Roster, error)

// voterChange is one request.
type voterChange struct {
	requestID protocol.UUID
	patience  time.Duration // for each of the two waits
	plan      plan
	isDone    func(quorumView) bool
}

func notYet(format string, args ...any) error {
	return protocol.Errorf(kerr.RequestTimedOut, format, args...)
}

func (k rosterKeeper) attempt(ctx context.Context, requestID protocol.UUID, makeNext plan) error {
	v, err := k.look(ctx)
	if err != nil {
		return err
	}
	s := k.ac.machine.state.get()
	if _, isRepeat := s.recall(requestID); isRepeat {
		return nil
	}
	if v.image.Level() < metadata.Level2 {
		return protocol.Errorf(kerr.UnsupportedVersion, "the controllers can change once every node runs this release")
	}
	next, err := makeNext(ctx, v)
	if err != nil {
		return err
	}
	return k.store(ctx, requestID, v, next)
}

// carryOut returns a refusal, or quorum.ErrNotLeader.
func (k rosterKeeper) carryOut(ctx context.Context, change voterChange) error {
	err := persist(ctx, change.patience, func() error { return k.attempt(ctx, change.requestID, change.plan) })
	if err != nil {
		return err
	}
	return persist(ctx, change.patience, func() error {
		v, err := k.look(ctx)
		if err == nil && !change.isDone(v) {
			return notYet("the change is stored, and takes effect once the controllers are in reach and have caught up")
		}
		return err
	})
}

func persist(ctx context.Context, patience time.Duration, try func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := try()
		if !errors.Is(err, errRosterChanged) && (!errors.Is(err, kerr.RequestTimedOut) || time.Now().After(deadline)) {
			return err
		}
		if wait.Sleep(ctx, voterPollDelay) != nil {
			return quorum.ErrNotLeader
		}
	}
}

// unlessRefusal returns an error that is not for the client, but has its broker ask again.
func unlessRefusal(err error) error {
	if errors.Is(err, quorum.ErrNotLeader) {
		return err
	}
	return nil
}

func (k rosterKeeper) checkVoterKey(clusterID *string, id int32, directory protocol.UUID) error {
	if own := k.ac.machine.state.get().image.ClusterID(); clusterID != nil && *clusterID != own {
		return protocol.Errorf(kerr.InconsistentClusterID, "this is cluster %q, and not %.60q", own, *clusterID)
	}
	if id < 0 || directory.IsZero() {
		return protocol.Errorf(kerr.InvalidRequest, "a voter is named by its node id and its directory id")
	}
	return nil
}

func (k rosterKeeper) addVoter(
	ctx context.Context, requestID protocol.UUID, req *kmsg.AddRaftVoterRequest,
) (kmsg.Response, error) {
	address, err := addressFor(k.ac.options.ListenerName, req.Listeners)
	if invalid := k.checkVoterKey(req.ClusterID, req.VoterID, req.VoterDirectoryID); invalid != nil {
		err = invalid
	}
	if err == nil {
		err = k.carryOut(ctx, voterChange{
			requestID: requestID,
			patience:  min(time.Duration(req.TimeoutMillis)*time.Millisecond/3, 2*voterPatience),
			plan:      k.adding(req.VoterID, req.VoterDirectoryID, address),
			isDone:    func(v quorumView) bool { return v.votes(req.VoterID) || !req.AckWhenCommitted },
		})
	}
	resp := kmsg.NewPtrAddRaftVoterResponse()
	resp.ErrorCode, resp.ErrorMessage = protocol.Code(err), protocol.Message(err)
	return resp, unlessRefusal(err)
}

func addressFor(name string, listeners []kmsg.AddRaftVoterRequestListener) (string, error) {
	for _, l := range listeners {
		address := net.JoinHostPort(l.Host, strconv.Itoa(int(l.Port)))
		if strings.EqualFold(l.Name, name) && len(address) <= maxAddressBytes {
			return address, nil
		}
	}
	return "", protocol.Errorf(kerr.InvalidRequest, "a voter needs an address for the listener %s", name)
}

// adding admits only a controller that is running, has the whole log, and answers at its address.
// Any other would raise the majority without helping to make one.
func (k rosterKeeper) adding(id int32, directory protocol.UUID, address string) plan {
	return func(ctx context.Context, v quorumView) (metadata.Roster, error) {
		c, _ := v.roster.Find(id)
		if c.Standing == metadata.Voter {
			return v.roster, protocol.Errorf(kerr.DuplicateVoter, "node %d is a voter already", id)
		}
		newcomer, isCalling := k.ac.leadership.Node().Caller(id)
		isCaughtUp := slices.ContainsFunc(v.Observers, func(r quorum.Replica) bool {
			return r.RaftID == newcomer.RaftID && r.Index >= v.Committed
		})
		switch {
		case k.ac.options.isAlone():
			return v.roster, notYet("no controller can join before node %d has a controller listener", v.LeaderID)
		case !isCalling:
			return v.roster, notYet(
				"no controller %d has connected; start it with controller.quorum.bootstrap.servers", id)
		case newcomer.Directory != directory:
			return v.roster, notYet(
				"controller %d has the directory id %v, and not %v", id, newcomer.Directory, directory)
		case !isCaughtUp || c.RaftID != newcomer.RaftID:
			return v.roster, notYet("controller %d has not caught up with the metadata", id)
		}
		if err := v.checkIsSettled(); err != nil {
			return v.roster, err
		}
		c.Standing, c.Address = metadata.Voter, address
		next := withReachableVoters(v.roster, newcomer).With(c)
		next.IsManaged = true
		return next, k.checkAddress(ctx, c.RaftID, address)
	}
}

// withReachableVoters gives a sole voter, which may know itself only by what it listens on, the
// address at which a newcomer has reached it.
func withReachableVoters(roster metadata.Roster, newcomer quorum.Peer) metadata.Roster {
	for _, c := range roster.Voters() {
		host, _, _ := net.SplitHostPort(c.Address)
		reached, ok := newcomer.Voters[c.ID]
		if ok && len(reached) <= maxAddressBytes && (network.IsWildcard(host) || network.IsLoopback(host)) {
			c.Address = reached
			roster = roster.With(c)
		}
	}
	return roster
}

func (k rosterKeeper) checkAddress(ctx context.Context, raftID uint64, address string) error {
	peer, err := k.ac.leadership.Node().Greet(ctx, address)
	if err != nil {
		return notYet("the active controller cannot reach %q: %v", address, err)
	}
	if peer.RaftID != raftID {
		return notYet("another controller answers at %q, which is node %d", address, peer.NodeID)
	}
	return nil
}

// checkIsSettled keeps a change from being judged on voters of which one is on its way out.
func (v quorumView) checkIsSettled() error {
	for _, voter := range v.Voters {
		if c, _ := v.roster.Find(voter.NodeID); c.Standing != metadata.Voter {
			return notYet("the removal of voter %d has not finished", c.ID)
		}
	}
	return nil
}

func (k rosterKeeper) removeVoter(
	ctx context.Context, requestID protocol.UUID, req *kmsg.RemoveRaftVoterRequest,
) (kmsg.Response, error) {
	err := k.checkVoterKey(req.ClusterID, req.VoterID, req.VoterDirectoryID)
	if err == nil {
		err = k.carryOut(ctx, voterChange{
			requestID: requestID,
			patience:  voterPatience,
			plan:      removing(req.VoterID, req.VoterDirectoryID, time.Now()),
			isDone:    func(v quorumView) bool { return !v.votes(req.VoterID) },
		})
	}
	resp := kmsg.NewPtrRemoveRaftVoterResponse()
	resp.ErrorCode, resp.ErrorMessage = protocol.Code(err), protocol.Message(err)
	return resp, unlessRefusal(err)
}

// removing requires that most of the voters that stay have been heard from since the request came.
// Kafka does not, and a quorum that has lost its majority cannot undo the change.
func removing(id int32, directory protocol.UUID, askedAt time.Time) plan {
	return func(_ context.Context, v quorumView) (metadata.Roster, error) {
		c, _ := v.roster.Find(id)
		staying := slices.DeleteFunc(slices.Clone(v.Voters), func(r quorum.Replica) bool { return r.NodeID == id })
		var away []int32
		for _, r := range staying {
			if r.NodeID != v.LeaderID && r.CaughtUpAtMs <= askedAt.UnixMilli() {
				away = append(away, r.NodeID)
			}
		}
		switch {
		case c.Standing != metadata.Voter:
			return v.roster, protocol.Errorf(kerr.VoterNotFound, "node %d is no voter", id)
		case c.Directory != directory && !c.Directory.IsZero() && v.votes(id): // else DescribeQuorum shows none
			return v.roster, protocol.Errorf(kerr.VoterNotFound,
				"voter %d has the directory id %v, and not %v", id, c.Directory, directory)
		case len(staying) == 0:
			return v.roster, protocol.Errorf(kerr.VoterNotFound, "node %d is the only voter; add another first", id)
		case 2*len(away) >= len(staying):
			return v.roster, notYet(
				"without node %d the voters would have no majority, as %v are down or behind", id, away)
		}
		c.Standing = metadata.Removed
		next := v.roster.With(c)
		next.IsManaged = true
		return next, v.checkIsSettled()
	}
}

// unregister forgets a controller without a vote. One that is still running registers again.
func (k rosterKeeper) unregister(
	ctx context.Context, requestID protocol.UUID, req *kmsg.UnregisterControllerRequest,
) (kmsg.Response, error) {
	id := req.ControllerID
	forget := func(_ context.Context, v quorumView) (metadata.Roster, error) {
		switch c, isRegistered := v.roster.Find(id); {
		case !isRegistered:
			return v.roster, protocol.Errorf(kerr.ControllerIDNotRegistered, "no controller %d is registered", id)
		case c.Standing == metadata.Voter:
			return v.roster, protocol.Errorf(kerr.InvalidRequest,
				"controller %d is a voter; remove it from those first", id)
		}
		return v.roster.Without(id), v.checkIsSettled()
	}
	isGone := func(v quorumView) bool {
		_, isBack := v.roster.Find(id)
		return isBack || !slices.ContainsFunc(v.Observers, func(r quorum.Replica) bool {
			return r.NodeID == id && r.RaftID != 0
		})
	}
	err := k.carryOut(ctx, voterChange{requestID: requestID, patience: voterPatience, plan: forget, isDone: isGone})
	resp := kmsg.NewPtrUnregisterControllerResponse()
	resp.ErrorCode, resp.ErrorMessage = protocol.Code(err), protocol.Message(err)
	return resp, unlessRefusal(err)
}
