package sim

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	firstPort      = 10000
	controllerPort = 9093
	// restartDelay is the pause after a process has ended by itself.
	restartDelay = time.Second
)

// machine is a node's place in the cluster. Its processes come and go.
type machine struct {
	cluster *cluster
	id      int32
	role    role
	host    string
	drive   *drive
	clock   wallClock
	// mayLackUnsynced lasts from a loss of power until the node has caught up with others.
	mayLackUnsynced atomic.Bool

	// The goroutine that runs the schedule owns these.
	downHolds int // the faults that keep it from starting
	wound     wound
	// beforeStart is called once, with the mutex held, while no process has the disk.
	beforeStart func()
	logDirs     []string

	mu           sync.Mutex
	disk         *vfs.Mem
	port         int
	process      *process // nil while it is down
	startAfter   time.Time
	hasBadBlocks bool // its files have been damaged and not yet repaired
	mishap       *mishap
	// lostPower lasts until the next process is ready.
	lostPower bool
	backups   []backup
	// bareDir is a log directory whose disk is away, and bareStarts counts the starts since it left.
	bareDir    string
	bareStarts int
}

// process is one life of a node. The machine's mutex guards it.
type process struct {
	end  context.CancelFunc
	node *node.Node // nil until it has started
	// sawDiskFault excuses a failure of the process or of its replicas.
	sawDiskFault bool
}

func (m *machine) locked(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
}

// node returns the node if it has started and still runs.
func (m *machine) node() (n *node.Node) {
	m.locked(func() {
		if m.process != nil {
			n = m.process.node
		}
	})
	return n
}

func (m *machine) isSoleVoter() bool { return m.role.isVoter() && len(m.cluster.quorum()) == 1 }

func (m *machine) address() (address string) {
	m.locked(func() { address = net.JoinHostPort(m.host, strconv.Itoa(m.port)) })
	return address
}

func (m *machine) settingsLocked() (*config.Values, error) {
	var listeners []string
	if m.role.isBroker() {
		listeners = append(listeners, fmt.Sprintf("PLAINTEXT://%s:%d", m.host, m.port))
	}
	settings := map[string]string{"node.id": fmt.Sprint(m.id), "log.dirs": strings.Join(m.logDirs, ",")}
	if m.cluster.scenario.copies != loneNode {
		settings["process.roles"], settings["controller.quorum.voters"] = string(m.role), m.cluster.voters
		settings["controller.listener.names"] = "CONTROLLER"
		if m.role.isVoter() {
			listeners = append(listeners, fmt.Sprintf("CONTROLLER://%s:%d", m.host, controllerPort))
		}
	}
	m.cluster.adjustForJoiner(m, settings)
	settings["listeners"] = strings.Join(listeners, ",")
	maps.Copy(settings, m.cluster.scenario.settings)
	values, _, err := config.Load(config.FromMap(settings, "the simulation"))
	return values, err
}

// startIfDue does what a service manager would.
func (m *machine) startIfDue() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil || m.downHolds > 0 || time.Now().Before(m.startAfter) {
		return
	}
	if m.beforeStart != nil {
		m.beforeStart()
		m.beforeStart = nil
	}
	m.remedyLocked()
	m.setClockIfNew()
	settings, err := m.settingsLocked()
	must(err)
	ctx, end := context.WithCancel(context.Background())
	p := &process{end: end, sawDiskFault: m.drive.isFaulty()}
	m.process = p
	m.bareStarts++
	m.cluster.journal.add(m.host, "starting")
	options := node.Options{
		Settings: settings, Network: m.cluster.links.Host(m.host), ClockSkew: m.clock.skew,
		FS:     vfs.WithFaults(m.disk, func(op vfs.Op) error { return m.usesDisk(p, op) }),
		Logger: zap.New(logCore{write: func(line zapcore.Entry, fields []zap.Field) { m.logged(p, line, fields) }}),
	}
	m.cluster.processes.Go(func() { m.ended(p, m.live(ctx, p, options)) })
}

// restartIfOffline brings back the replicas that a disk fault, now over, took offline.
func (m *machine) restartIfOffline() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.process; p != nil && p.sawDiskFault && p.node != nil && !m.drive.isFaulty() && p.node.Audit().HasOfflineReplicas() {
		p.end()
	}
}

func (m *machine) runs(p *process) (runs bool) {
	m.locked(func() { runs = m.process == p })
	return runs
}

// live returns why the process ended, if that was its own doing.
func (m *machine) live(ctx context.Context, p *process, options node.Options) error {
	n, err := node.Start(ctx, options)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	m.locked(func() {
		if p.node = n; m.process == p {
			m.lostPower = false
			m.mishap.survived()
		}
	})
	m.cluster.journal.add(m.host, "ready")
	select {
	case <-n.Failed():
		err = n.Err()
		_ = n.Close() // the first cause is the one that counts
		return err
	case <-ctx.Done():
	}
	if m.runs(p) {
		n.HandOver(context.Background())
	}
	return n.Close()
}

func (m *machine) ended(p *process, cause error) {
	p.end()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != p {
		return // it was crashed, and has been running on without a disk or a network
	}
	m.crashLocked((*vfs.Mem).Kill)
	m.cluster.journal.add(m.host, "exited", zap.Error(cause))
	if cause == nil {
		m.backUpLocked() // the manual's way to take one
		return
	}
	m.startAfter = time.Now().Add(restartDelay)
	if !p.sawDiskFault && !m.hasBadBlocks && !m.mishap.explains(cause) {
		m.cluster.journal.report(nodeFailure, "node %d stopped by itself: %v", m.id, cause)
	}
}

// stop begins a controlled shutdown.
func (m *machine) stop() {
	m.locked(func() {
		if m.process != nil {
			m.process.end()
		}
	})
}

// aftermath is what a crash leaves of a disk. It runs under the machine's mutex.
type aftermath func(*vfs.Mem) *vfs.Mem

func (m *machine) powerLoss(rng *rand.Rand) aftermath {
	if rng.IntN(2) == 0 {
		rng = nil // everything unsynced goes
	}
	return func(disk *vfs.Mem) *vfs.Mem {
		m.lostPower = true
		m.mayLackUnsynced.Store(true)
		return disk.PowerLoss(rng)
	}
}

func emptyDisk(disk *vfs.Mem) *vfs.Mem {
	disk.Kill()
	return vfs.NewMem()
}

// crash ends the process at once, if there is one. It may be called from the
// process's own goroutines.
func (m *machine) crash(leaves aftermath) { m.locked(func() { m.crashLocked(leaves) }) }

func (m *machine) crashLocked(leaves aftermath) {
	// The network goes first, so that the process cannot tell anyone of a failing disk.
	m.cluster.links.Kill(m.host)
	m.disk = leaves(m.disk)
	if p := m.process; p != nil {
		if p.node != nil {
			m.cluster.learn(p.node.Audit().Image())
		}
		m.process = nil
		p.end()
		m.drive.hurry()
	}
}

func (m *machine) usesDisk(p *process, op vfs.Op) error {
	if !m.runs(p) {
		return vfs.ErrCrashed
	}
	if op.Kind == vfs.OpWrite && strings.HasSuffix(op.Name, ".log") {
		select {
		case m.cluster.appending <- struct{}{}:
		default:
		}
	}
	return m.drive.before(op)
}

func (m *machine) logged(p *process, line zapcore.Entry, fields []zap.Field) {
	if !m.runs(p) {
		return
	}
	m.cluster.journal.add(m.host, line.Message, fields...)
	switch says := func(words string) bool { return strings.Contains(line.Message, words) }; {
	case says("now the active controller"):
		m.cluster.controller.Store(m)
	case says("controller dropped a decision"):
		m.cluster.journal.report(nodeFailure, "node %d: %s", m.id, line.Message)
	}
}
