package control

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	// With these bounds, a roster fits the status that a node tells the others.
	maxControllers  = 64
	maxAddressBytes = 262

	callerRetryDelay = 250 * time.Millisecond
)

// rosterKeeper is the active controller's care of the metadata.Roster. It registers the controllers
// that connect, and voters.go changes their standing. The quorum does the rest (quorum/roster.go).
type rosterKeeper struct{ ac *activeController }

// quorumView is all that a decision about the roster rests on.
type quorumView struct {
	quorum.Description
	options *Options
	image   *metadata.Image
	present []quorum.Peer
	// roster is the image's, brought up to date with the settings and with who is present.
	roster metadata.Roster
}

func (k rosterKeeper) look(ctx context.Context) (v quorumView, err error) {
	v = quorumView{options: k.ac.options, image: k.ac.machine.state.get().image}
	if v.Description, err = k.ac.leadership.Describe(ctx); err != nil {
		return v, err
	}
	v.present = k.ac.leadership.Node().Controllers()
	v.roster = v.image.Roster()
	if !v.roster.IsManaged && (!v.options.IsDynamic || v.roster.Epoch == 0) {
		v.mirrorSettings()
	}
	for _, peer := range v.present {
		v.register(peer)
	}
	return v, nil
}

func (v quorumView) votes(nodeID int32) bool {
	return slices.ContainsFunc(v.Voters, func(r quorum.Replica) bool { return r.NodeID == nodeID })
}

// mirrorSettings makes the roster's voters those of the settings, and those that Raft still has.
func (v *quorumView) mirrorSettings() {
	for _, c := range v.roster.Voters() {
		if _, isListed := v.options.Voters[c.ID]; !isListed && !v.votes(c.ID) {
			v.roster = v.roster.Without(c.ID)
		}
	}
	for _, voter := range v.Voters {
		c, _ := v.roster.Find(voter.NodeID)
		c.Standing = metadata.Voter
		v.roster = v.roster.With(c)
	}
	if v.options.IsDynamic {
		return
	}
	for id, address := range v.options.Voters {
		c, _ := v.roster.Find(id)
		c.Standing, c.Address = metadata.Voter, address
		v.roster = v.roster.With(c)
	}
}

func (v *quorumView) register(peer quorum.Peer) {
	c, isRegistered := v.roster.Find(peer.NodeID)
	if levelOf(peer.Level) < v.image.Level() || len(peer.Address) > maxAddressBytes ||
		!isRegistered && len(v.roster.Controllers) >= maxControllers {
		return
	}
	if c.Standing == metadata.Removed && c.RaftID != peer.RaftID {
		c.Standing = metadata.Observer // a new controller with the old one's id
	}
	if c.Standing == metadata.Voter { // its address changes only to one that has been tried
		c.Address = cmp.Or(c.Address, peer.Address)
	} else {
		c.Address = peer.Address
	}
	c.Directory, c.RaftID = peer.Directory, peer.RaftID
	v.roster = v.roster.With(c)
}

// errRosterChanged says that a decision must be made again, on a new view.
var errRosterChanged = errors.New("the roster has changed")

// store commits a roster, if the one that the view saw is still the latest.
func (k rosterKeeper) store(ctx context.Context, requestID protocol.UUID, v quorumView, next metadata.Roster) error {
	replace := func(image *metadata.Image, _ time.Time) ([]metadata.Record, []byte, error) {
		if image.Roster().Epoch != v.image.Roster().Epoch {
			return nil, nil, errRosterChanged
		}
		next.Epoch = image.Index() + 1
		return []metadata.Record{&metadata.RosterRecord{Roster: next}}, nil, nil
	}
	_, _, err := k.ac.decide(ctx, requestID, replace)
	return err
}

// watchRegistrations keeps the stored roster up to date until the term ends.
func (k rosterKeeper) watchRegistrations(ctx context.Context) {
	node := k.ac.leadership.Node()
	for ctx.Err() == nil {
		linksChanged := node.Changed() // as they do with the roster, and with Raft's members
		s, imageChanged := k.ac.machine.state.watch()
		if s.image.Level() >= metadata.Level2 {
			imageChanged = nil
		}
		v, err := k.look(ctx)
		if err == nil && v.isWorthStoring() {
			err = k.store(ctx, noRequest, v, v.roster)
		}
		if err != nil {
			wait.For(ctx, nil, tickRetryDelay)
			continue
		}
		select {
		case <-linksChanged:
		case <-imageChanged:
		case <-ctx.Done():
		}
	}
}

func (v quorumView) isWorthStoring() bool {
	stored := v.image.Roster()
	return v.image.Level() >= metadata.Level2 && !slices.Equal(stored.Controllers, v.roster.Controllers) &&
		(stored.Epoch > 0 || len(v.roster.Controllers) > 1)
}

// watchCallers serves what controllers ask for in their status, until the term ends: a vote, or
// a new address. Both mean dialing them, so they have a goroutine apart from the registrations.
func (k rosterKeeper) watchCallers(ctx context.Context) {
	node := k.ac.leadership.Node()
	_ = k.serveCaller(ctx, node.Self()) // if this node has moved and that fails, the next term tries again
	for ctx.Err() == nil {
		linksChanged, isWaiting := node.Changed(), false
		for _, c := range k.ac.machine.state.get().image.Roster().Controllers {
			if peer, isCalling := node.Caller(c.ID); isCalling && k.serveCaller(ctx, peer) != nil {
				isWaiting = true
			}
		}
		if isWaiting {
			wait.For(ctx, nil, callerRetryDelay)
		} else {
			wait.For(ctx, linksChanged, wait.Forever)
		}
	}
}

func (k rosterKeeper) serveCaller(ctx context.Context, peer quorum.Peer) error {
	roster := k.ac.machine.state.get().image.Roster()
	c, _ := roster.Find(peer.NodeID)
	isStored := k.ac.options.IsDynamic || roster.IsManaged
	switch {
	case peer.RaftID != c.RaftID || len(peer.Address) > maxAddressBytes:
		return nil
	case c.Standing == metadata.Observer && peer.WantsVote:
		return k.attempt(ctx, noRequest, k.adding(c.ID, peer.Directory, peer.Address))
	case c.Standing == metadata.Voter && peer.Address != c.Address && isStored:
		return k.readdress(ctx, c, peer.Address)
	}
	return nil
}

// readdress follows a voter that has moved with its data, as Kafka's UpdateRaftVoter does. An
// address that still works stays, since the one that a node gives for itself may be a guess.
func (k rosterKeeper) readdress(ctx context.Context, c metadata.Controller, address string) error {
	node := k.ac.leadership.Node()
	isDialed := slices.Contains(node.Reach().InReach, c.ID)
	if c.ID == k.ac.options.NodeID {
		isDialed = slices.ContainsFunc(node.Peers(), func(peer quorum.Peer) bool { return peer.NodeID != c.ID })
	}
	host, _, _ := net.SplitHostPort(address)
	if isDialed || network.IsWildcard(host) || k.checkAddress(ctx, c.RaftID, c.Address) == nil {
		return nil
	}
	return k.attempt(ctx, noRequest, func(ctx context.Context, v quorumView) (metadata.Roster, error) {
		if current, _ := v.roster.Find(c.ID); current != c {
			return v.roster, errRosterChanged
		}
		c.Address = address
		return v.roster.With(c), k.checkAddress(ctx, c.RaftID, address)
	})
}
