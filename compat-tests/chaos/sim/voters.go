package sim

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	// leastVoters is what the faults that take a disk's content need.
	leastVoters        = 3
	voterChangeTimeout = 10 * time.Second
	voterChangePause   = 200 * time.Millisecond
)

func init() {
	faults = append(faults,
		&fault{name: "voter added", needs: peers, inflict: (*blow).addVoter},
		&fault{name: "voter removed", needs: peers, inflict: (*blow).removeVoter})
}

// voterChanges is an operator who changes the quorum, one step after another, and asks until each is
// done. Faults go on meanwhile, and nobody updates controller.quorum.voters. A removed voter
// is never added again, so a request that arrives late cannot leave fewer than leastVoters.
type voterChanges struct {
	steps          []voterStep
	added, removed []*machine // including those of steps
	isAsking       atomic.Bool
	hasChanged     bool
}

type voterStep struct {
	machine  *machine
	standing metadata.Standing
}

// plannedVoters returns the voters after all steps.
func (c *cluster) plannedVoters() []*machine {
	return c.where(func(m *machine) bool { return m.role.isVoter() && !slices.Contains(c.voterChanges.removed, m) })
}

// addVoter restarts a broker with the controller role, and bootstrap servers in place of the voters.
func (b *blow) addVoter() func() {
	spare := b.where(func(m *machine) bool { return m.role == brokerOnly && !m.isTamperedWith() && !m.wound.isOpen })
	if len(spare) == 0 || len(b.plannedVoters()) < leastVoters {
		return nil
	}
	m, changes := pick(b.rng, spare...), &b.voterChanges
	m.role = both
	(&blow{cluster: b.cluster, rng: b.rng, victim: m}).halt("make it a controller")
	changes.added, changes.steps = append(changes.added, m), append(changes.steps, voterStep{m, metadata.Voter})
	b.fired("adding", m.host)
	return func() {}
}

// removeVoter leaves its victim running as an observer. It adds another voter first if it must.
func (b *blow) removeVoter() func() {
	if len(b.plannedVoters()) <= leastVoters && b.addVoter() == nil {
		return nil
	}
	m, changes := b.victim, &b.voterChanges
	if !slices.Contains(b.plannedVoters(), m) {
		m = pick(b.rng, b.plannedVoters()...)
	}
	changes.removed, changes.steps = append(changes.removed, m), append(changes.steps, voterStep{m, metadata.Removed})
	b.fired("removing", m.host)
	return func() {}
}

// adjustForJoiner changes the settings of a machine that has become a controller.
func (c *cluster) adjustForJoiner(m *machine, settings map[string]string) {
	if slices.Contains(c.voterChanges.added, m) {
		delete(settings, "controller.quorum.voters")
		settings["controller.quorum.bootstrap.servers"] = regexp.MustCompile(`\d+@`).ReplaceAllString(c.voters, "")
	}
}

func (c *cluster) changeVotersIfDue() {
	changes := &c.voterChanges
	if len(changes.steps) == 0 || changes.isAsking.Load() {
		return
	}
	step := changes.steps[0]
	subject, isRegistered := c.image().Roster().Find(step.machine.id)
	if isRegistered && (subject.Standing == metadata.Voter) == (step.standing == metadata.Voter) {
		changes.steps, changes.hasChanged = changes.steps[1:], true
		c.journal.note("the roster has the change for %s", step.machine.host)
		return
	}
	running := c.where(func(m *machine) bool { return m.node() != nil })
	if !isRegistered || len(running) == 0 {
		return
	}
	var request kmsg.Request = &kmsg.RemoveRaftVoterRequest{VoterID: subject.ID, VoterDirectoryID: subject.Directory}
	if step.standing == metadata.Voter {
		request = &kmsg.AddRaftVoterRequest{
			TimeoutMillis: 3000, VoterID: subject.ID, VoterDirectoryID: subject.Directory,
			Listeners: []kmsg.AddRaftVoterRequestListener{{Name: "CONTROLLER", Host: step.machine.host, Port: controllerPort}},
		}
	}
	plane := running[int(subject.ID)%len(running)].node().ControlPlane()
	changes.isAsking.Store(true)
	c.processes.Go(func() {
		defer changes.isAsking.Store(false)
		ctx, cancel := context.WithTimeout(context.Background(), voterChangeTimeout)
		defer cancel()
		_, _ = plane.Call(ctx, request) // the roster tells the outcome
		time.Sleep(voterChangePause)
	})
}

// whyVotersDiffer returns "" once every step is done, and each node has the roster's voters.
func (c *cluster) whyVotersDiffer() string {
	if steps := c.voterChanges.steps; len(steps) > 0 {
		return fmt.Sprintf("the vote of node %d has not changed", steps[0].machine.id)
	}
	var want []int32
	for _, voter := range c.image().Roster().Voters() {
		want = append(want, voter.ID)
	}
	for _, m := range c.machines {
		if n := m.node(); n != nil && c.voterChanges.hasChanged && !slices.Equal(n.ControlPlane().Voters(), want) {
			return fmt.Sprintf("node %d takes %v for the voters, and not %v", m.id, n.ControlPlane().Voters(), want)
		}
	}
	return ""
}
