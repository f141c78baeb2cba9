package reference

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/ports"
)

const (
	startTimeout = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// Options describes a cluster. The zero value is one node.
type Options struct {
	// Nodes is the number of nodes, each both broker and controller, with ids from 1.
	Nodes int
	// Settings are added to every node's server.properties and beat the built-in ones.
	Settings map[string]string
	// ExtraListener, as NAME://HOST:PORT, is a further listener for a cluster of one.
	ExtraListener string
	// FullJVM gives the nodes Kafka's own heap and collector, for measurements,
	// in place of the options that make them start quickly.
	FullJVM bool
	// Telemetry gives the nodes an exporter, so that they serve client telemetry. It needs javac.
	Telemetry bool
	// DynamicQuorum founds the cluster from initial controllers, which gives it kraft.version 1.
	DynamicQuorum bool
	// PerNode, if set, has an entry for each node, node 1 first.
	PerNode []NodeOptions
}

// NodeOptions is for a caller that lays out the listeners itself.
type NodeOptions struct {
	// Addr is where Settings put a plaintext listener.
	Addr string
	// Settings beat all others.
	Settings map[string]string
}

// Cluster is a running Kafka in KRaft mode, on loopback and in a temporary
// directory. Its nodes end when this process does, however that happens.
type Cluster struct {
	// Nodes holds node 1 first.
	Nodes []*Node
	dir   string
}

// Start formats and starts a cluster, and returns once every node lists all the brokers.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c, err := Format(ctx, opts)
	if err != nil {
		return nil, err
	}
	err = c.eachNode((*Node).Start)
	if err == nil {
		err = c.AwaitReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Format prepares a cluster's settings and storage without starting its nodes.
func Format(ctx context.Context, opts Options) (*Cluster, error) {
	count := max(opts.Nodes, 1)
	addrs := make([]string, 2*count)
	for i := range addrs {
		var err error
		if addrs[i], err = ports.FreeAddr(); err != nil {
			return nil, err
		}
	}
	for i, node := range opts.PerNode {
		addrs[i] = node.Addr
	}
	dir, err := os.MkdirTemp("", "reference-kafka-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	for i := range count {
		c.Nodes = append(c.Nodes, &Node{
			ID:             int32(i + 1),
			Addr:           addrs[i],
			Dir:            filepath.Join(dir, strconv.Itoa(i+1)),
			controllerAddr: addrs[count+i],
			fullJVM:        opts.FullJVM,
		})
	}
	if opts.Telemetry {
		if err := compileExporter(ctx, dir); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	args := []string{"--cluster-id=" + newClusterID()}
	if opts.DynamicQuorum {
		var controllers []string
		for _, n := range c.Nodes {
			controllers = append(controllers, fmt.Sprintf("%d@%s:%s", n.ID, n.controllerAddr, newClusterID()))
		}
		args = append(args, "--initial-controllers", strings.Join(controllers, ","))
	}
	if err := c.eachNode(func(n *Node) error { return n.format(ctx, args, c.settings(n, opts)) }); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// settings keeps Kafka's defaults, except where a small cluster cannot meet
// them and for the initial rebalance delay, which would only slow the tests.
func (c *Cluster) settings(n *Node, opts Options) map[string]string {
	var voters, servers []string
	for _, voter := range c.Nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, voter.controllerAddr))
		servers = append(servers, voter.controllerAddr)
	}
	replicas, minISR := strconv.Itoa(min(len(c.Nodes), 3)), strconv.Itoa(min(len(c.Nodes), 2))
	settings := map[string]string{
		"process.roles":                    "broker,controller",
		"node.id":                          strconv.Itoa(int(n.ID)),
		"listeners":                        "PLAINTEXT://" + n.Addr + ",CONTROLLER://" + n.controllerAddr,
		"controller.listener.names":        "CONTROLLER",
		"controller.quorum.voters":         strings.Join(voters, ","),
		"log.dirs":                         n.LogDir(),
		"group.initial.rebalance.delay.ms": "0",

		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.replication.factor":         replicas,
		"transaction.state.log.min.isr":                    minISR,
		"share.coordinator.state.topic.replication.factor": replicas,
		"share.coordinator.state.topic.min.isr":            minISR,
	}
	if opts.DynamicQuorum {
		delete(settings, "controller.quorum.voters")
		settings["controller.quorum.bootstrap.servers"] = strings.Join(servers, ",")
	}
	if opts.ExtraListener != "" {
		settings["listeners"] += "," + opts.ExtraListener
	}
	if opts.Telemetry {
		settings["metric.reporters"] = exporterClass
	}
	maps.Copy(settings, opts.Settings)
	if opts.PerNode != nil {
		maps.Copy(settings, opts.PerNode[n.ID-1].Settings)
	}
	return settings
}

// Addrs returns the nodes' client addresses.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		addrs[i] = n.Addr
	}
	return addrs
}

// AwaitReady waits until every node lists all the brokers.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	return c.eachNode(func(n *Node) error {
		for brokersListed(ctx, n.Addr) < len(c.Nodes) {
			select {
			case <-n.exited:
				return fmt.Errorf("reference Kafka node %d exited:\n%s", n.ID, n.Output())
			case <-ctx.Done():
				return fmt.Errorf("reference Kafka node %d is not ready: %w\n%s", n.ID, ctx.Err(), n.Output())
			case <-time.After(pollInterval):
			}
		}
		return nil
	})
}

// Close kills the nodes and removes their data.
func (c *Cluster) Close() error {
	for _, n := range c.Nodes {
		n.Kill()
	}
	return os.RemoveAll(c.dir)
}

func (c *Cluster) eachNode(fn func(*Node) error) error {
	errs := make([]error, len(c.Nodes))
	var wg sync.WaitGroup
	for i, n := range c.Nodes {
		wg.Go(func() { errs[i] = fn(n) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// brokersListed returns 0 if the node does not answer.
func brokersListed(ctx context.Context, addr string) int {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	if err != nil {
		return 0
	}
	defer client.Close()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return 0
	}
	return len(resp.Brokers)
}

// newClusterID returns 16 bytes in base64. Hex digits are a subset of that
// alphabet which cannot be mistaken for a flag.
func newClusterID() string {
	var id [11]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])[:21] + "A"
}
