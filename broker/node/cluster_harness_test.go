package node

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wire"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	// orders is the topic whose first partition, the test partition, the helpers look at.
	orders     = "orders"
	minISRName = "min.insync.replicas"
	minISR2    = minISRName + "=2"

	bothRoles = "broker,controller"
	// clusterPatience bounds every wait, on the fake clock.
	clusterPatience = 3 * time.Minute
)

// cluster is whole nodes on an in-memory network and disks, under a fake clock.
// Node n is the host "nodeN", in the rack "rackN".
type cluster struct {
	t        *testing.T
	network  *network.Memory
	settings []string // "name=value", for every node
	roles    map[int32]string
	voters   string
	disks    map[int32]*vfs.Mem
	nodes    map[int32]*Node // those that run
	admin    *kadm.Client
}

// withCluster runs a test on three nodes that have both roles.
func withCluster(t *testing.T, settings []string, test func(*testing.T, *cluster)) {
	withRoles(t, []string{bothRoles, bothRoles, bothRoles}, settings, test)
}

// withRoles runs a test on nodes with the given roles, numbered from 1.
func withRoles(t *testing.T, roles, settings []string, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{
			t: t, network: network.NewMemory(), settings: settings,
			roles: map[int32]string{}, disks: map[int32]*vfs.Mem{}, nodes: map[int32]*Node{},
		}
		var voters []string
		for i, role := range roles {
			id := int32(i + 1)
			c.roles[id], c.disks[id] = role, vfs.NewMem()
			if strings.Contains(role, "controller") {
				voters = append(voters, fmt.Sprintf("%d@%s:9093", id, hostOf(id)))
			}
		}
		c.voters = strings.Join(voters, ",")
		t.Cleanup(func() { c.kill(c.running()...) })
		c.start(slices.Sorted(maps.Keys(c.roles))...)
		c.admin = kadm.NewClient(c.client())
		test(t, c)
	})
}

func hostOf(id int32) string { return fmt.Sprint("node", id) }

func (c *cluster) running() []int32 { return slices.Sorted(maps.Keys(c.nodes)) }

func (c *cluster) options(id int32) Options {
	var listeners []string
	if strings.Contains(c.roles[id], "broker") {
		listeners = append(listeners, "PLAINTEXT://"+hostOf(id)+":9092")
	}
	if strings.Contains(c.roles[id], "controller") {
		listeners = append(listeners, "CONTROLLER://"+hostOf(id)+":9093")
	}
	var entries []config.Entry
	for _, setting := range append([]string{
		fmt.Sprint("node.id=", id), fmt.Sprint("broker.rack=rack", id), "process.roles=" + c.roles[id], "log.dirs=data",
		"listeners=" + strings.Join(listeners, ","), "controller.listener.names=CONTROLLER", "controller.quorum.voters=" + c.voters,
		"offsets.topic.num.partitions=1",
	}, c.settings...) {
		name, value, _ := strings.Cut(setting, "=")
		entries = append(entries, config.Entry{Name: name, Value: value, Origin: "the test"})
	}
	values, _, err := config.Load(entries)
	require.NoError(c.t, err)
	logger := zaptest.NewLogger(c.t, zaptest.Level(zap.InfoLevel)).Named(hostOf(id))
	return Options{Settings: values, FS: c.disks[id], Network: c.network.Host(hostOf(id)), Logger: logger}
}

// start starts nodes together, since none is ready without a quorum.
func (c *cluster) start(ids ...int32) {
	c.t.Helper()
	type started struct {
		node *Node
		err  error
	}
	results := make(chan started)
	for _, id := range ids {
		options := c.options(id)
		go func() {
			node, err := Start(c.t.Context(), options)
			results <- started{node, err}
		}()
	}
	var failure error
	for range ids {
		if result := <-results; result.err != nil {
			failure = result.err
		} else {
			c.nodes[result.node.id] = result.node
		}
	}
	require.NoError(c.t, failure)
	synctest.Wait() // until every node has heard of the others
}

// add starts a node that the cluster has not had before.
func (c *cluster) add(id int32, roles string) {
	c.roles[id], c.disks[id] = roles, vfs.NewMem()
	c.start(id)
}

// stop is a controlled shutdown.
func (c *cluster) stop(id int32) {
	c.nodes[id].HandOver(c.t.Context())
	require.NoError(c.t, c.nodes[id].Close())
	delete(c.nodes, id)
}

// kill is the death of processes, all at one instant.
func (c *cluster) kill(ids ...int32) { c.crash((*vfs.Mem).Kill, ids) }

// cutPower also loses what was not synced: all of it, or with rng some of it.
func (c *cluster) cutPower(rng *rand.Rand, ids ...int32) {
	c.crash(func(disk *vfs.Mem) *vfs.Mem { return disk.PowerLoss(rng) }, ids)
}

// wipe kills a node and gives it an empty disk.
func (c *cluster) wipe(id int32) {
	c.kill(id)
	c.disks[id] = vfs.NewMem()
}

func (c *cluster) crash(survivor func(*vfs.Mem) *vfs.Mem, ids []int32) {
	for _, id := range ids {
		c.network.Kill(hostOf(id))
	}
	for _, id := range ids {
		c.disks[id] = survivor(c.disks[id])
	}
	for _, id := range ids {
		_ = c.nodes[id].Close() // it has no disk left to sync
		delete(c.nodes, id)
	}
}

// isolate cuts a node off from the other nodes, but not from clients.
func (c *cluster) isolate(id int32) {
	for other := range c.roles {
		if other != id {
			c.network.Cut(hostOf(id), hostOf(other))
		}
	}
}

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	var seeds []string
	for _, id := range slices.Sorted(maps.Keys(c.roles)) {
		if strings.Contains(c.roles[id], "broker") {
			seeds = append(seeds, hostOf(id)+":9092")
		}
	}
	host := c.network.Host("client")
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) { return host.Dial(ctx, address) }),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, options...)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) context() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), clusterPatience)
	c.t.Cleanup(cancel)
	return ctx
}

// ask sends one request to one node, at the request's version, with no retry.
func ask[Response kmsg.Response](c *cluster, id int32, request kmsg.Request) Response {
	c.t.Helper()
	socket, err := c.network.Host("client").Dial(c.context(), hostOf(id)+":9092")
	require.NoError(c.t, err)
	defer socket.Close()
	response, err := wire.NewConn(socket, "test").Do(c.context(), request)
	require.NoError(c.t, err)
	return response.(Response)
}

// await returns how long it took until the condition held.
func (c *cluster) await(what string, condition func() bool) time.Duration {
	c.t.Helper()
	began := time.Now()
	for synctest.Wait(); !condition(); synctest.Wait() {
		require.Less(c.t, time.Since(began), clusterPatience, "waiting until %s", what)
		time.Sleep(max(time.Millisecond, time.Since(began)/20))
	}
	return time.Since(began)
}

// createTopic makes a topic of one partition. Settings are "name=value".
func (c *cluster) createTopic(name string, replicas []int32, settings ...string) {
	c.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	response := ask[*kmsg.CreateTopicsResponse](c, replicas[0], &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
	require.NoError(c.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	synctest.Wait()
}

// shareFromStart has the share group "workers" begin with a partition's first record.
func (c *cluster) shareFromStart() {
	c.t.Helper()
	require.NoError(c.t, c.nodes[1].Admin().AlterConfigs(c.context(), admin.ConfigChange{
		Resource: metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "workers"},
		Values:   map[string]*string{"share.auto.offset.reset": new("earliest")},
	}))
}

// state returns the newest metadata that any running node has of a topic's first partition.
func (c *cluster) state(topic string) *metadata.Partition {
	newest := metadata.Empty()
	for _, node := range c.nodes {
		if image := node.Image(); image.Index() > newest.Index() {
			newest = image
		}
	}
	return newest.Topic(topic).Partition(0)
}

func (c *cluster) awaitISR(isr ...int32) time.Duration {
	c.t.Helper()
	return c.await(fmt.Sprint("the ISR is ", isr), func() bool {
		return slices.Equal(slices.Sorted(slices.Values(c.state(orders).ISR)), isr)
	})
}

func (c *cluster) awaitLeader(leader int32) {
	c.t.Helper()
	c.await(fmt.Sprint("the leader is ", leader), func() bool { return c.state(orders).Leader == leader })
}

func (c *cluster) quorum(via int32) kmsg.DescribeQuorumResponseTopicPartition {
	c.t.Helper()
	response := ask[*kmsg.DescribeQuorumResponse](c, via, &kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}})
	require.NoError(c.t, kerr.ErrorForCode(response.ErrorCode))
	return response.Topics[0].Partitions[0]
}

// ledBy returns replicas 1 to 3 with the given one first.
func ledBy(leader int32) []int32 { return []int32{leader, leader%3 + 1, (leader+1)%3 + 1} }
