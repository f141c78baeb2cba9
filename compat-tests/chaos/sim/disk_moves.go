package sim

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/storage/vfs"
)

var (
	movesBetweenDisks = &fault{name: "moves between disks", inflict: (*blow).moveReplicas}
	crashAmidMove     = &fault{name: "crash at the end of a move", inflict: (*blow).crashAmidMove}
)

// withDiskMoves has replicas move all through the faults, in half of the scenarios with two
// log directories. It has a generator of its own, and leaves the rest as the seed chose it.
func (s scenario) withDiskMoves(seed uint64) scenario {
	rng := rand.New(rand.NewPCG(seed, 1))
	if len(s.logDirs) < 2 || len(s.strikes) == 0 || rng.IntN(2) == 0 {
		return s
	}
	if rng.IntN(3) == 0 {
		s.settings["replica.alter.log.dirs.io.max.bytes.per.second"] = "4000"
	}
	s.strikes = append(s.strikes, strike{fault: movesBetweenDisks, aim: aimAnywhere, lasts: faultPeriod, seed: rng.Uint64()})
	for range rng.IntN(3) {
		s.strikes = append(s.strikes, strike{
			fault: crashAmidMove, aim: pick(rng, aims...), at: randomDelay(rng, faultPeriod), lasts: 3 * time.Second, seed: rng.Uint64(),
		})
	}
	return s
}

func (b *blow) moveReplicas() func() {
	b.fired()
	return b.keepMoving(b.brokers()...)
}

// keepMoving sends replicas to any directory, so it also cancels moves. It names those that
// a broker does not have too, which then go there if they are assigned to it.
func (b *blow) keepMoving(brokers ...*machine) (stop func()) {
	target, rng := b.target(), newRand(b.rng.Uint64())
	client, err := kgo.NewClient(append(target.ClientOptions, kgo.SeedBrokers(target.Addrs...), kgo.DisableClientMetrics())...)
	must(err)
	ctx, stop := context.WithCancel(context.Background())
	b.processes.Go(func() {
		defer client.Close()
		for pause(ctx, randomDelay(rng, 500*time.Millisecond)) {
			m, dir := pick(rng, brokers...), pick(rng, b.scenario.logDirs...)
			if m.mayHaveAdopted(dir) {
				continue
			}
			limited, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
			seed := client.SeedBrokers()[slices.Index(b.brokers(), m)]
			_, _ = seed.Request(limited, b.randomMoves(rng, dir)) // a fault may keep it from answering
			cancel()
		}
	})
	return stop
}

// mayHaveAdopted reports whether the node may take a bare mount point for a new disk, as it does
// from its second start on it. An operator who then moved replicas there would hide them at the next mount.
func (m *machine) mayHaveAdopted(dir string) (may bool) {
	m.locked(func() { may = m.bareDir == dir && m.bareStarts > 1 })
	return may
}

func (c *cluster) randomMoves(rng *rand.Rand, to string) *kmsg.AlterReplicaLogDirsRequest {
	path, err := filepath.Abs(to)
	must(err)
	dir := kmsg.AlterReplicaLogDirsRequestDir{Dir: path}
	for _, p := range slices.DeleteFunc(partitionsOf(c.newest.Load()), func(partition) bool { return rng.IntN(4) > 0 }) {
		dir.Topics = append(dir.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: p.name.Topic, Partitions: []int32{p.name.Partition}})
	}
	return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{dir}}
}

// crashAmidMove strikes within a few calls after a future log gets its manifest, which is
// before, between or after the two renames.
func (b *blow) crashAmidMove() func() {
	m, leaves, release := b.victim, aftermath((*vfs.Mem).Kill), func() {}
	if !m.role.isBroker() {
		return nil
	}
	if b.rng.IntN(3) > 0 {
		if held, ok := b.mayCutPower(m); ok {
			leaves, release = m.powerLoss(b.rng), held
		}
	}
	crash := &tripwire{after: b.rng.IntN(20), trip: func(op vfs.Op) {
		b.fired(m.host, "before", string(op.Kind), op.Name)
		m.crash(leaves)
	}}
	isOver := false // the drive's mutex guards it
	arm := &tripwire{nameHas: "-future/klamm.manifest", trip: func(vfs.Op) {
		m.drive.change(func() {
			if !isOver {
				m.drive.tripwire = crash
			}
		})
	}}
	m.drive.change(func() { m.drive.tripwire = arm })
	stop := b.keepMoving(m)
	return func() {
		stop()
		m.drive.change(func() { m.drive.tripwire, isOver = nil, true })
		release()
	}
}
