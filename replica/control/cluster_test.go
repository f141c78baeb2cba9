package control

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"go.uber.org/zap/zaptest/observer"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	sessionTimeout = 9 * time.Second
	// patience bounds every wait. Under synctest it costs nothing.
	patience = time.Minute
	// prompt is far below any timeout, so what happens within it followed from an event.
	prompt = 300 * time.Millisecond
)

type policy struct{}

func (policy) DefaultPartitions() int32                                            { return 1 }
func (policy) DefaultReplicas() int16                                              { return 1 }
func (policy) ValidateConfigs(metadata.Resource, map[string]string) error          { return nil }
func (policy) IsListConfig(metadata.Resource, string) bool                         { return false }
func (policy) ListConfigDefault(*metadata.Image, metadata.Resource, string) string { return "" }
func (policy) MinISR(*metadata.Image, string) int                                  { return 1 }
func (policy) UncleanElection(*metadata.Image, string) bool                        { return false }

// testCluster runs planes on a network and disks in memory.
type testCluster struct {
	t       testing.TB
	network *network.Memory
	voters  map[int32]string
	nodes   map[int32]*testNode
	logs    *observer.ObservedLogs
	logger  *zap.Logger
}

type testNode struct {
	*Plane
	cluster   *testCluster
	id        int32
	host      string
	disk      *vfs.Mem
	directory protocol.UUID
	clusterID string
	broker    net.Listener
	image     atomic.Pointer[metadata.Image]
	adjust    func(*Options)
}

func controllerAddress(id int32) string { return fmt.Sprintf("node%d:9093", id) }

func newCluster(t testing.TB, voters ...int32) *testCluster {
	c := &testCluster{t: t, network: network.NewMemory(), nodes: map[int32]*testNode{}}
	c.setVoters(voters...)
	core, logs := observer.New(zap.InfoLevel)
	c.logs, c.logger = logs, zap.New(core)
	if *verbose {
		c.logger = zaptest.NewLogger(t)
	}
	return c
}

// inCluster runs a test under a fake clock, with the given voters ready.
func inCluster(t *testing.T, voters []int32, test func(*testing.T, *testCluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, voters...)
		c.startReady(voters...)
		test(t, c)
	})
}

func (c *testCluster) setVoters(ids ...int32) {
	c.voters = map[int32]string{}
	for _, id := range ids {
		c.voters[id] = controllerAddress(id)
	}
}

// newNode returns a stopped node that the cluster does not keep track of.
func (c *testCluster) newNode(id int32, host string) *testNode {
	n := &testNode{cluster: c, id: id, host: host}
	n.wipe()
	c.t.Cleanup(n.stop)
	return n
}

func (c *testCluster) node(id int32) *testNode {
	if c.nodes[id] == nil {
		c.nodes[id] = c.newNode(id, fmt.Sprintf("node%d", id))
	}
	return c.nodes[id]
}

func (c *testCluster) startReady(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		c.node(id).start()
	}
	for _, id := range ids {
		require.NoError(c.t, c.node(id).awaitReady(), "node %d", id)
	}
}

func (c *testCluster) running() (nodes []*testNode) {
	for id := range int32(10) {
		if n := c.nodes[id]; n != nil && n.Plane != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// roles returns the active controller and the other running nodes.
func (c *testCluster) roles() (leader *testNode, others []*testNode) {
	id := c.running()[0].describe().LeaderID
	for _, n := range c.running() {
		if n.id != id {
			others = append(others, n)
		}
	}
	return c.nodes[id], others
}

func (c *testCluster) isolate(n *testNode) {
	for _, other := range c.nodes {
		if other != n {
			c.network.Cut(n.host, other.host)
		}
	}
}

// await returns how long it took for a condition to hold.
func (c *testCluster) await(what string, holds func() bool) time.Duration {
	c.t.Helper()
	start := time.Now()
	for delay := time.Millisecond; ; delay = min(2*delay, 50*time.Millisecond) {
		if synctest.Wait(); holds() {
			return time.Since(start)
		}
		require.Less(c.t, time.Since(start), patience, what)
		time.Sleep(delay)
	}
}

// requireSameMetadata waits until all running nodes have one image.
func (c *testCluster) requireSameMetadata() {
	c.t.Helper()
	c.await("the same metadata everywhere", func() bool {
		images := map[string]bool{}
		for _, n := range c.running() {
			image := n.image.Load()
			images[fmt.Sprint(image.Index(), string(metadata.Encode(image.Records())))] = true
		}
		return len(images) == 1
	})
}

func (n *testNode) wipe() { n.disk, n.directory, n.clusterID = vfs.NewMem(), protocol.NewUUID(), "" }

func (n *testNode) options() Options {
	c, host := n.cluster, n.cluster.network.Host(n.host)
	_, isVoter := c.voters[n.id]
	o := Options{
		NodeID: n.id, IsBroker: true, IsController: isVoter, Voters: c.voters, ClusterID: n.clusterID,
		Address: n.host + ":9093", Directory: n.directory,
		FS: n.disk, Dir: "/raft", Dial: host.Dial, SnapshotBytes: 2 << 10,
		Logger:     c.logger.Named(n.host),
		Controller: controller.Options{Policy: policy{}, SessionTimeout: sessionTimeout},
		Registration: controller.Registration{
			Directories:        []protocol.UUID{n.directory},
			Endpoints:          []metadata.Endpoint{{Listener: "PLAINTEXT", Host: n.host, Port: 9092}},
			CleanShutdownEpoch: -1,
		},
		OnClusterID: func(id string) error {
			n.clusterID = id
			return nil
		},
		OnChange: func(change metadata.Change) {
			assert.Equal(c.t, n.image.Load().Index(), change.Old.Index())
			assert.GreaterOrEqual(c.t, change.New.Index(), change.Old.Index())
			n.image.Store(change.New)
		},
	}
	var err error
	n.broker, err = host.Listen(":9092")
	require.NoError(c.t, err)
	if isVoter {
		o.Listener, err = host.Listen(":9093")
		require.NoError(c.t, err)
	}
	if n.adjust != nil {
		n.adjust(&o)
	}
	return o
}

// alone makes a lone node: one with no controller listener.
func alone(o *Options) {
	o.Listener.Close()
	o.Listener = nil
}

func (n *testNode) tryStart() (err error) {
	n.image.Store(metadata.Empty())
	if n.Plane, err = Start(n.options()); err != nil {
		n.broker.Close()
	}
	return err
}

func (n *testNode) start() { require.NoError(n.cluster.t, n.tryStart()) }

func (n *testNode) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return n.Ready(ctx)
}

func (n *testNode) awaitFailure() error {
	select {
	case <-n.Failed():
	case <-time.After(patience):
	}
	return n.Err()
}

func (n *testNode) stop() {
	if n.Plane != nil {
		_ = n.Close() // the disk may have been taken away
		n.broker.Close()
		n.Plane = nil
	}
}

// kill ends the node at once, losing what it has not synced.
func (n *testNode) kill() {
	n.cluster.network.Kill(n.host)
	n.disk = n.disk.PowerLoss(nil)
	n.stop()
}

func (p *Plane) tryCreate(name string, partitions int32, replicas int16, limit time.Duration) error {
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = name, partitions, replicas
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Version, req.Topics = 7, []kmsg.CreateTopicsRequestTopic{topic}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	resp, err := p.Call(ctx, req)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode)
}

// create also checks that the node's own metadata shows the topic at once.
func (n *testNode) create(name string, partitions int32, replicas int16) {
	n.cluster.t.Helper()
	require.NoError(n.cluster.t, n.tryCreate(name, partitions, replicas, patience))
	require.NotNil(n.cluster.t, n.image.Load().Topic(name))
}

func (n *testNode) describe() kmsg.DescribeQuorumResponseTopicPartition {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Version = 2
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	resp, err := n.Call(ctx, req)
	require.NoError(n.cluster.t, err)
	return resp.(*kmsg.DescribeQuorumResponse).Topics[0].Partitions[0]
}

func replicaIDs(states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) (ids []int32) {
	for _, s := range states {
		ids = append(ids, s.ReplicaID)
	}
	return ids
}

func (n *testNode) seesFenced(id int32) func() bool {
	return func() bool { return n.image.Load().Broker(id).Fenced }
}

func (n *testNode) seesUnfenced(id int32) func() bool {
	return func() bool { return n.image.Load().Broker(id).IsActive() }
}
