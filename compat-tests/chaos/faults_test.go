package chaos

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
	"github.com/klamm-io/klamm/compat-tests/chaos/workload"
)

var (
	faultsFor = flag.Duration("faults", 0, "how long TestRandomFaults injects faults")
	faultSeed = flag.Uint64("fault-seed", 0, "which faults TestRandomFaults picks; 0 means a random seed")
)

// trial is every workload at work on a cluster.
type trial struct {
	*Cluster
	ctx    context.Context
	log    *history.Log
	run    *workload.Run
	random *rand.Rand
}

// interruptible ends with the test or at a signal, so that an interrupted test still cleans up.
func interruptible(t *testing.T) context.Context {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	return ctx
}

func startTrial(t *testing.T, options Options, plan workload.Plan) *trial {
	settings := workload.BrokerSettings()
	maps.Copy(settings, options.Settings)
	options.Settings = settings
	r := &trial{ctx: interruptible(t), Cluster: Start(t, options), log: history.NewLog(), random: rand.New(rand.NewPCG(plan.Seed, 1))}
	t.Logf("the timeline starts at %s", time.Now().UTC().Format("15:04:05.000"))
	t.Cleanup(func() {
		require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), "timeline.txt"), []byte(r.log.Timeline(1<<20)), 0o644))
		if t.Failed() {
			t.Logf("the timeline ends:\n%s", r.log.Timeline(60))
		}
	})
	var err error
	r.run, err = workload.Start(r.ctx, workload.Target{Addrs: r.Addrs(), Brokers: len(r.Nodes), ClientOptions: []kgo.Opt{kgo.Dialer(r.Dial)}}, plan, r.log)
	require.NoError(t, err)
	return r
}

// finish requires a clean history in which every workload got something done.
func (r *trial) finish() {
	report := r.run.Finish(r.ctx)
	require.NoError(r.t, r.ctx.Err(), "interrupted")
	r.t.Log(report)
	require.NoError(r.t, report.Err())
	require.NotContains(r.t, []int{report.Committed, report.OffsetCommits, report.Acceptances, report.CopiesJudged}, 0)
}

// recovers waits for the nodes and then for the clients. False means a stall.
func (r *trial) recovers() bool {
	for _, n := range r.Nodes {
		n.AwaitReady()
	}
	began := time.Now()
	defer func() { r.log.Notef("waited %v for every client to get on", time.Since(began).Round(time.Millisecond)) }()
	return r.run.AwaitProgress(r.ctx)
}

// TestWorkloadsSurviveKills needs no privileges. It kills the controller, and then all nodes.
func TestWorkloadsSurviveKills(t *testing.T) {
	t.Parallel() // it mostly waits for timeouts
	plan := workload.FullPlan(rand.Uint64())
	plan.Interval, plan.Lifetime = 100*time.Millisecond, 20*time.Second
	r := startTrial(t, Options{Nodes: 3}, plan)
	for round := 0; round < 2**kills && r.recovers(); round++ {
		victims := r.Nodes
		if round%2 == 0 {
			controller, _ := r.Controller()
			victims = []*Node{controller}
		}
		r.kill(victims)()
	}
	r.finish()
}

// TestRandomFaults strikes processes, the network or both, often before the
// cluster has got over the last blow. One node is only a broker, so that
// reassignments move data. Timers are short, so that silence is noticed often.
func TestRandomFaults(t *testing.T) {
	if *faultsFor == 0 {
		t.Skip("needs -faults; see make chaos-processes")
	}
	plan := workload.FullPlan(cmp.Or(*faultSeed, rand.Uint64()))
	t.Logf("-fault-seed %d", plan.Seed)
	r := startTrial(t, Options{Nodes: 3, Brokers: 1, Namespaces: true, Settings: map[string]string{
		"broker.session.timeout.ms": "3000", "broker.heartbeat.interval.ms": "500", "controller.quorum.fetch.timeout.ms": "1000",
		"replica.lag.time.max.ms": "4000", "replica.socket.timeout.ms": "5000", "leader.imbalance.check.interval.seconds": "20",
		"log.flush.offset.checkpoint.interval.ms": "5000", "log.roll.ms": "20000", "log.cleaner.delete.retention.ms": "10000",
	}}, plan)
	for end := time.Now().Add(*faultsFor); r.recovers() && time.Now().Before(end); {
		if r.random.IntN(12) == 0 {
			r.wipe(r.anyNode())
			continue
		}
		for range 1 + r.random.IntN(3) {
			r.strike()
		}
	}
	if !t.Failed() {
		r.awaitAllInSync() // or the final read would excuse a replica that stays offline
	}
	r.finish()
}

func (r *trial) wait(longest time.Duration) {
	select {
	case <-time.After(time.Duration(r.random.Int64N(int64(longest)))):
	case <-r.ctx.Done():
	}
}

func (r *trial) strike() {
	cut := []func([]*Node) func(){r.split, r.splitWithClients, r.dropOneWay, r.dropRequests, r.bridge, r.cutControl, r.dropReplies}[r.random.IntN(7)]
	hit := []func([]*Node) func(){r.kill, r.kill, r.pause, r.pause, r.stop}[r.random.IntN(5)]
	blows := [][]func([]*Node) func(){{cut}, {hit}, {cut, hit}}[r.random.IntN(3)]
	// Victims are chosen first, while the nodes can be asked for their roles.
	victims := [][]*Node{r.victims(), r.victims()}
	var undo []func()
	for i, blow := range blows {
		undo = append(undo, blow(victims[i]))
		r.wait(7 * time.Second)
	}
	r.random.Shuffle(len(undo), func(i, j int) { undo[i], undo[j] = undo[j], undo[i] })
	for _, undo := range undo {
		undo()
		r.wait(time.Second)
	}
}

func (r *trial) anyNode() *Node { return r.Nodes[r.random.IntN(len(r.Nodes))] }

// victims picks the controller, a leader or coordinator, or any number of nodes.
func (r *trial) victims() []*Node {
	switch witness := r.anyNode(); r.random.IntN(4) {
	case 0:
		if controller, _, err := witness.controller(); err == nil {
			return []*Node{controller}
		}
	case 1:
		topic, err := witness.Topic([]string{"ledger", "__consumer_offsets", "__transaction_state", "__share_group_state"}[r.random.IntN(4)])
		if err == nil && topic.Partitions[0].Leader > 0 {
			return []*Node{r.Node(topic.Partitions[0].Leader)}
		}
	}
	nodes := slices.Clone(r.Nodes)
	r.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes[:1+r.random.IntN(len(nodes))]
}

func ids(nodes []*Node) (ids []int32) {
	for _, n := range nodes {
		ids = append(ids, n.ID)
	}
	return ids
}

// relaunch does not wait, so that the next blow can land in recovery.
func (r *trial) relaunch(nodes []*Node) func() {
	return func() {
		r.log.Notef("nodes %v start", ids(nodes))
		for _, n := range nodes {
			n.Launch()
		}
	}
}

func (r *trial) requireAlive(nodes []*Node) {
	for _, n := range nodes {
		require.False(r.t, n.process.hasExited(), "node %d exited by itself", n.ID)
	}
}

func (r *trial) kill(nodes []*Node) (undo func()) {
	r.requireAlive(nodes)
	r.log.Fault("SIGKILL", "nodes %v", ids(nodes))
	r.Kill(nodes...)
	return r.relaunch(nodes)
}

func (r *trial) stop(nodes []*Node) (undo func()) {
	r.requireAlive(nodes)
	r.log.Fault("SIGTERM", "nodes %v", ids(nodes))
	for _, n := range nodes {
		n.Terminate()
	}
	for _, n := range nodes {
		// The signal itself ends a process that is too young to handle it.
		require.Contains(r.t, []int{0, -1}, n.AwaitExit(), "the exit code of node %d", n.ID)
	}
	return r.relaunch(nodes)
}

func (r *trial) pause(nodes []*Node) (undo func()) {
	r.log.Fault("SIGSTOP", "nodes %v", ids(nodes))
	for _, n := range nodes {
		n.Pause()
	}
	return func() {
		r.log.Notef("nodes %v resume", ids(nodes))
		for _, n := range nodes {
			n.Resume()
		}
	}
}

// wipe loses one disk, which is all that two copies promise to survive, and
// waits until it has been made good.
func (r *trial) wipe(n *Node) {
	r.awaitAllInSync()
	undo := r.kill([]*Node{n})
	r.log.Fault("wiped disk", "node %d", n.ID)
	n.Wipe()
	undo()
	n.AwaitReady()
	r.awaitAllInSync()
}

// awaitAllInSync allows for a wiped node's copying the whole run's tiny segments, one by one.
func (r *trial) awaitAllInSync() {
	for _, n := range r.Nodes {
		r.awaitWithin(5*Patience, "all replicas to be in sync", func() error {
			resp, err := n.Ask(kmsg.NewPtrMetadataRequest())
			if err != nil {
				return err
			}
			for _, topic := range resp.(*kmsg.MetadataResponse).Topics {
				for _, p := range topic.Partitions {
					if len(p.ISR) < len(p.Replicas) {
						err = errors.Join(err, fmt.Errorf("node %d sees %s-%d with replicas %v and ISR %v", n.ID, *topic.Topic, p.Partition, p.Replicas, p.ISR))
					}
				}
			}
			return err
		})
	}
}

// sides leaves at least one node on each.
func (r *trial) sides(nodes []*Node) (near, far []*Node) {
	near = nodes[:min(len(nodes), len(r.Nodes)-1)]
	return near, r.Except(near...)
}

// healing counts a cut as a fault only if it has dropped packets.
func (r *trial) healing(kind string, near, far []*Node) (undo func()) {
	r.log.Notef("%s begins between nodes %v and %v", kind, ids(near), ids(far))
	return func() {
		if packets := r.Reconnect(); packets > 0 {
			r.log.Fault(kind, "healed after dropping %d packets", packets)
		}
	}
}

func (r *trial) dropBothWays(traffic Traffic, near, far []*Node) {
	r.Drop(traffic, near, far)
	r.Drop(traffic, far, near)
}

// split leaves the clients in reach of both sides.
func (r *trial) split(nodes []*Node) (undo func()) {
	near, far := r.sides(nodes)
	r.dropBothWays(AllTraffic, near, far)
	return r.healing("full partition", near, far)
}

func (r *trial) splitWithClients(nodes []*Node) (undo func()) {
	near, far := r.sides(nodes)
	r.dropBothWays(AllTraffic, near, append([]*Node{nil}, far...))
	return r.healing("full partition with clients", near, far)
}

func (r *trial) oneWay(kind string, traffic Traffic, nodes []*Node) (undo func()) {
	from, to := r.sides(nodes)
	if r.random.IntN(2) == 0 {
		from, to = to, from
	}
	r.Drop(traffic, from, to)
	return r.healing(kind, from, to)
}

func (r *trial) dropOneWay(nodes []*Node) (undo func()) {
	return r.oneWay("one-way partition", AllTraffic, nodes)
}

func (r *trial) dropRequests(nodes []*Node) (undo func()) {
	return r.oneWay("one-way partition of requests", Requests, nodes)
}

// bridge leaves one node in reach of two sides that cannot reach each other.
func (r *trial) bridge(nodes []*Node) (undo func()) {
	near, others := nodes[:1], r.Except(nodes[0])
	far := r.Except(nodes[0], others[r.random.IntN(len(others))])
	r.dropBothWays(AllTraffic, near, far)
	return r.healing("bridged partition", near, far)
}

func (r *trial) cutControl(nodes []*Node) (undo func()) {
	near, far := r.sides(nodes)
	r.dropBothWays(ControlRequests, near, far)
	return r.healing("controller partition", near, far)
}

// dropReplies lets requests take effect without their clients hearing of it.
func (r *trial) dropReplies(nodes []*Node) (undo func()) {
	r.Drop(AllTraffic, nodes, []*Node{nil})
	return r.healing("lost replies", nodes, nil)
}
