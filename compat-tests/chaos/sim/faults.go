package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

// fault is one kind of trouble.
type fault struct {
	name        string
	needs       need
	usesBackups bool
	// inflict returns what ends the fault, or nil if it cannot strike now
	// without asking more of the cluster than that promises.
	inflict func(*blow) (undo func())
}

// need is what a scenario must have for a fault to be possible, and survivable.
type need int

const (
	peers        need = 1 << iota
	replicas          // no record has only one copy
	syncedWrites      // no acknowledged record is only in memory
	twoDirs
)

func (f *fault) suits(s scenario) bool {
	return (f.needs&peers == 0 || s.copies != loneNode) &&
		(f.needs&replicas == 0 || s.copies == replicated) &&
		(f.needs&syncedWrites == 0 || s.survivesPowerLoss()) &&
		(f.needs&twoDirs == 0 || len(s.logDirs) == 2)
}

// blow is a fault as it strikes.
type blow struct {
	*cluster
	rng    *rand.Rand
	victim *machine
	// fired is called once the fault has had an effect, with the hosts or files that it took.
	fired func(details ...string)
}

var (
	powerLossOnAll = &fault{name: "power loss on all", needs: syncedWrites, inflict: (*blow).cutPowerOfAll}
	diskAway       = &fault{name: "disk away", inflict: (*blow).unmount}
)

var faults = []*fault{
	{name: "kill", inflict: func(b *blow) func() { return b.kill(b.victim) }},
	{name: "kill several", needs: peers, inflict: func(b *blow) func() { return b.kill(b.some()...) }},
	{name: "kill all", needs: peers, inflict: func(b *blow) func() { return b.kill(b.machines...) }},
	{name: "controlled stop", inflict: (*blow).stop},
	{name: "restart on another port", inflict: (*blow).move},
	{name: "freeze", inflict: (*blow).freeze},
	{name: "power loss", inflict: (*blow).cutPowerOfOne},
	{name: "power loss on several", needs: syncedWrites | peers, inflict: (*blow).cutPowerOfSome},
	powerLossOnAll,
	{name: "crash amid disk work", inflict: (*blow).crashAmidDiskWork},
	{name: "wiped disk", needs: replicas, inflict: (*blow).wipe},
	diskAway,
	{name: "reordered log directories", needs: twoDirs, inflict: (*blow).reorderDirs},
	{name: "damaged partition files", needs: replicas, inflict: (*blow).damagePartitions},
	{name: "damaged metadata log", needs: peers, inflict: (*blow).damageMetadata},
	{name: "shortened metadata log", inflict: (*blow).shortenMetadata},
	{name: "older copy of raft/", usesBackups: true, inflict: (*blow).restoreMetadata},
	{name: "older copy of a file or partition", needs: replicas, usesBackups: true, inflict: (*blow).restoreFile},
	{name: "older copy of a data directory", needs: replicas, usesBackups: true, inflict: (*blow).restoreDirs},
	{name: "full disk", inflict: (*blow).fillDisk},
	{name: "disk errors", inflict: (*blow).failDisk},
	{name: "hung disk", inflict: (*blow).hangDisk},
	{name: "clock jump of seconds or minutes", inflict: jumpClock(2*time.Second, time.Minute, 40*time.Minute)},
	{name: "clock jump of hours to years", inflict: jumpClock(3*time.Hour, 30*day, 20*365*day)},
	{name: "isolation", needs: peers, inflict: (*blow).isolate},
	{name: "split", needs: peers, inflict: (*blow).split},
	{name: "one-way cut", needs: peers, inflict: (*blow).cutOneWay},
	{name: "one link cut", needs: peers, inflict: (*blow).cutOneLink},
	{name: "cut from the controller", needs: peers, inflict: (*blow).cutFromController},
	{name: "lost replies", inflict: (*blow).loseReplies},
	{name: "late messages", inflict: (*blow).delayMessages},
	{name: "reset connections", inflict: (*blow).resetConnections},
}

// aim chooses a fault's victim.
type aim func(*cluster, *rand.Rand) *machine

var aims = []aim{aimAnywhere, aimAtController, aimAtLeader(false), aimAtLeader(false), aimAtLeader(true), aimAtLastInSync}

func aimAnywhere(c *cluster, rng *rand.Rand) *machine { return pick(rng, c.machines...) }

func aimAtController(c *cluster, _ *rand.Rand) *machine {
	if m := c.controller.Load(); m != nil {
		return m
	}
	return c.quorum()[0]
}

// aimAtLeader finds a coordinator, or else the leader of a partition that clients use.
func aimAtLeader(coordinator bool) aim {
	return func(c *cluster, rng *rand.Rand) *machine {
		return c.leaderOfOne(rng, func(p partition) bool { return protocol.IsInternalTopic(p.name.Topic) == coordinator })
	}
}

func aimAtLastInSync(c *cluster, rng *rand.Rand) *machine {
	return c.leaderOfOne(rng, func(p partition) bool { return len(p.ISR) == 1 })
}

func (c *cluster) leaderOfOne(rng *rand.Rand, matches func(partition) bool) *machine {
	led := slices.DeleteFunc(partitionsOf(c.image()), func(p partition) bool { return p.Leader < 0 || !matches(p) })
	if len(led) == 0 {
		return pick(rng, c.brokers()...)
	}
	return c.machines[pick(rng, led...).Leader-1]
}

func inTurn(steps ...func()) func() {
	return func() {
		for _, step := range steps {
			step()
		}
	}
}

// some returns the victim and at least one other machine, but not all.
func (b *blow) some() []*machine {
	others := b.where(func(m *machine) bool { return m != b.victim })
	b.rng.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return append(others[:1+b.rng.IntN(len(others)-1)], b.victim)
}

func keepDown(machines ...*machine) (undo func()) {
	for _, m := range machines {
		m.downHolds++
	}
	return func() {
		for _, m := range machines {
			m.downHolds--
		}
	}
}

func (b *blow) kill(machines ...*machine) func() {
	b.fired(hostsOf(machines...)...)
	for _, m := range machines {
		m.crash((*vfs.Mem).Kill)
	}
	return keepDown(machines...)
}

func (b *blow) stop() func() {
	b.fired(b.victim.host)
	b.victim.stop()
	return keepDown(b.victim)
}

func (b *blow) move() func() {
	b.victim.locked(func() { b.victim.port++ })
	if b.rng.IntN(2) == 0 {
		return b.stop()
	}
	return b.kill(b.victim)
}

// freeze is how a paused process looks from outside. Its own timers go on.
func (b *blow) freeze() func() {
	return inTurn(b.links.cut(between(hostsOf(b.victim), b.everyHost())), b.hangDisk())
}

// cutPower leaves the machines silent: nothing tells their peers that they are gone.
func (b *blow) cutPower(machines ...*machine) func() {
	b.fired(hostsOf(machines...)...)
	heal := b.links.cut(between(hostsOf(machines...), b.everyHost()))
	for _, m := range machines {
		m.crash(m.powerLoss(b.rng))
	}
	return inTurn(heal, keepDown(machines...))
}

func (b *blow) cutPowerOfAll() func() { return b.cutPower(b.machines...) }

func (b *blow) cutPowerOfSome() func() { return b.cutPower(b.some()...) }

func (b *blow) cutPowerOfOne() func() {
	release, ok := b.mayCutPower(b.victim)
	if !ok {
		return nil
	}
	return inTurn(b.cutPower(b.victim), release)
}

// crashAmidDiskWork strikes between two calls to the disk: in an append, roll,
// truncation, checkpoint, compaction, or the recovery from a crash just before.
func (b *blow) crashAmidDiskWork() func() {
	m, leaves, release := b.victim, aftermath((*vfs.Mem).Kill), func() {}
	if b.rng.IntN(3) > 0 {
		if held, ok := b.mayCutPower(m); ok {
			leaves, release = m.powerLoss(b.rng), held
		}
	}
	wire := &tripwire{
		nameHas: pick(b.rng, "", "", "", ".log", "raft", "manifest", "checkpoint", ".cleaned", ".swap", ".start", ".producers", "journal"),
		after:   b.rng.IntN(pick(b.rng, 3, 10, 60)),
		trip: func(op vfs.Op) {
			b.fired(m.host, "before", string(op.Kind), op.Name)
			m.crash(leaves)
		},
	}
	if b.rng.IntN(3) == 0 {
		b.journal.note("killing %s, to crash it again as it recovers", m.host)
		m.crash((*vfs.Mem).Kill)
	}
	m.drive.change(func() { m.drive.tripwire = wire })
	return func() {
		m.drive.change(func() { m.drive.tripwire = nil })
		release()
	}
}

func (b *blow) wipe() func() {
	m := b.victim
	if m.isSoleVoter() {
		return nil // it has the only copy of the metadata
	}
	release, ok := b.mayWound(m)
	if !ok {
		return nil
	}
	b.fired(m.host)
	m.crash(emptyDisk)
	return inTurn(keepDown(m), release)
}

// troubleDrive raises one of the drive's counts of faults until it is undone.
func (b *blow) troubleDrive(count *int) (undo func()) {
	m := b.victim
	b.fired(m.host)
	m.drive.change(func() { *count++ })
	m.locked(func() {
		if m.process != nil && m.drive.isFaulty() {
			m.process.sawDiskFault = true
		}
	})
	return func() {
		m.drive.change(func() { *count-- })
		m.drive.hurry()
	}
}

func (b *blow) hangDisk() func() { return b.troubleDrive(&b.victim.drive.hung) }

func (b *blow) fillDisk() func() { return b.troubleDrive(&b.victim.drive.full) }

// failDisk ends in a power cycle, since what a failed sync covered may never reach the disk.
func (b *blow) failDisk() func() {
	release, ok := b.mayCutPower(b.victim)
	if !ok {
		return nil
	}
	return inTurn(b.troubleDrive(&b.victim.drive.failing), func() { b.victim.crash(b.victim.powerLoss(b.rng)) }, release)
}

func (b *blow) cut(routes []route) func() {
	var names []string
	for _, r := range routes {
		names = append(names, r.from+">"+r.to)
	}
	b.fired(names...)
	return b.links.cut(routes)
}

func (b *blow) isolate() func() { return b.cut(between(hostsOf(b.victim), hostsOf(b.machines...))) }

// split parts the machines in two. Clients reach both sides, or only one.
func (b *blow) split() func() {
	side := b.some()
	others := hostsOf(b.where(func(m *machine) bool { return !slices.Contains(side, m) })...)
	if b.rng.IntN(2) == 0 {
		others = append(others, clientHost)
	}
	return b.cut(between(hostsOf(side...), others))
}

func (b *blow) cutOneWay() func() {
	from, to := hostsOf(b.victim), hostsOf(pick(b.rng, b.machines, b.some())...)
	if b.rng.IntN(2) == 0 {
		from, to = to, from
	}
	return b.cut(towards(from, to))
}

// cutOneLink leaves the other machines as a bridge between two.
func (b *blow) cutOneLink() func() {
	return b.cut(between(hostsOf(b.victim), hostsOf(b.some()[0])))
}

func (b *blow) cutFromController() func() {
	controller := aimAtController(b.cluster, b.rng)
	if controller == b.victim {
		return b.cut(between(hostsOf(controller), hostsOf(b.quorum()...)))
	}
	return b.cut(between(hostsOf(b.victim), hostsOf(controller)))
}

// loseReplies lets requests take effect, and never lets their senders know.
func (b *blow) loseReplies() func() {
	heal := b.cut(towards(hostsOf(b.victim), []string{clientHost}))
	return inTurn(func() { b.links.DropConns(clientHost) }, heal)
}

func (b *blow) delayMessages() func() {
	host := pick(b.rng, b.victim.host, b.victim.host, clientHost)
	b.fired(host)
	return b.links.makeLate(host)
}

func (b *blow) resetConnections() func() {
	host := pick(b.rng, b.victim.host, clientHost)
	b.fired(host)
	b.links.DropConns(host)
	return func() { b.links.DropConns(host) }
}
