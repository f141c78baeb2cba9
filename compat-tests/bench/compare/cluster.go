//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
	"github.com/klamm-io/klamm/compat-tests/ports"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

// kafkaSettings are the only departures from Kafka's defaults, besides those that a small cluster needs.
var kafkaSettings = map[string]string{
	// The kernel sizes socket buffers, as it does Klamm's.
	"socket.send.buffer.bytes":            "-1",
	"socket.receive.buffer.bytes":         "-1",
	"replica.socket.receive.buffer.bytes": "-1",
	// A deleted topic's files go at once, so that one run's writeback does not slow the next.
	"log.segment.delete.delay.ms": "100",
	"log.initial.task.delay.ms":   "100",
}

// node is one process of a cluster.
type node interface {
	Start() error
	Kill()
	PID() int
	Output() string
}

// cluster is one system under test, on loopback and in a temporary directory.
type cluster struct {
	// system is that of the run in hand. Kafka syncs by a topic's setting, so one cluster serves both ways.
	system   string
	nodes    []node
	addrs    []string
	dataDirs []string
	tls      *tlsListener // nil unless it is a shared cluster of one
	remove   func() error
	topics   int // made so far
}

func programOf(system string) string { return strings.TrimSuffix(system, report.SyncedSuffix) }

func (c *cluster) isKafka() bool { return programOf(c.system) == report.Kafka }
func (c *cluster) isFloor() bool { return programOf(c.system) == report.Floor }

// newCluster returns a cluster whose nodes have not been started. Only Kafka has anything to format.
func (b *benchmark) newCluster(ctx context.Context, system string, w workload) (c *cluster, err error) {
	c, nodes := &cluster{system: system}, w.nodes
	if nodes == 1 && w.lifetime == shared {
		if c.tls, err = b.authority.newListener(); err != nil {
			return nil, err
		}
	}
	if c.isKafka() {
		options := reference.Options{Nodes: nodes, Settings: maps.Clone(kafkaSettings), FullJVM: true}
		if c.tls != nil {
			options.ExtraListener = c.tls.String()
			options.Settings["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL"
			maps.Copy(options.Settings, c.tls.settings)
		}
		kafka, err := reference.Format(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, n := range kafka.Nodes {
			c.nodes, c.dataDirs = append(c.nodes, n), append(c.dataDirs, n.LogDir())
		}
		c.addrs, c.remove = kafka.Addrs(), kafka.Close
		return c, nil
	}
	addrs := make([]string, 2*nodes)
	for i := range addrs {
		if addrs[i], err = ports.FreeAddr(); err != nil {
			return nil, err
		}
	}
	root, err := os.MkdirTemp("", "bench-"+system+"-")
	if err != nil {
		return nil, err
	}
	c.addrs, c.remove = addrs[:nodes], func() error { return os.RemoveAll(root) }
	for i := range nodes {
		dir := filepath.Join(root, fmt.Sprint(i+1))
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, errors.Join(err, c.remove())
		}
		c.dataDirs = append(c.dataDirs, dir)
		path := filepath.Join(b.programs, programOf(system))
		if system == report.Baseline {
			path = b.baseline
		}
		c.nodes = append(c.nodes, &program{path: path, args: c.arguments(i, addrs[nodes:]), outputPath: dir + ".txt"})
	}
	return c, nil
}

func (c *cluster) arguments(index int, controllerAddrs []string) []string {
	dir, addrs := c.dataDirs[index], c.addrs
	args := []string{"serve", "--data-dir", dir, "--http", "127.0.0.1:0"}
	switch c.system {
	case report.Kfake:
		_, port, _ := net.SplitHostPort(addrs[index])
		return []string{"-port", port, "-data-dir", dir}
	case report.Floor:
		return []string{"-listen", addrs[index], "-data-dir", dir}
	case report.FloorSynced:
		return []string{"-listen", addrs[index], "-data-dir", dir, "-sync"}
	case report.Klamm:
		args = append(args, "--sync", "off") // as durable as Kafka
	}
	if c.tls != nil {
		for name, value := range c.tls.settings {
			args = append(args, "--override", name+"="+value)
		}
		return append(args, "--override", "listeners=PLAINTEXT://"+addrs[index]+","+c.tls.String())
	}
	if len(addrs) == 1 {
		return append(args, "--listen", addrs[index])
	}
	var voters []string
	for i, addr := range controllerAddrs {
		voters = append(voters, fmt.Sprintf("%d@%s", i+1, addr))
	}
	for _, setting := range []string{
		"process.roles=broker,controller",
		fmt.Sprint("node.id=", index+1),
		"listeners=PLAINTEXT://" + addrs[index] + ",CONTROLLER://" + controllerAddrs[index],
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + strings.Join(voters, ","),
	} {
		args = append(args, "--override", setting)
	}
	return args
}

func (c *cluster) start(ctx context.Context) error {
	for _, n := range c.nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	return c.awaitReady(ctx)
}

func (c *cluster) awaitReady(ctx context.Context) error {
	if c.isFloor() {
		return await(ctx, "the floor's port", func() bool {
			conn, err := net.Dial("tcp", c.addrs[0])
			return err == nil && conn.Close() == nil
		})
	}
	for _, addr := range c.addrs {
		if err := load.AwaitBrokers(ctx, addr, len(c.nodes)); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) close() error {
	for _, n := range c.nodes {
		n.Kill()
	}
	c.removePartitions()
	return c.remove()
}

// removePartitions works side by side, since some file systems wait for the disk on each directory.
func (c *cluster) removePartitions() {
	var removing sync.WaitGroup
	slots := make(chan struct{}, 32)
	for _, dir := range c.dataDirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			slots <- struct{}{}
			removing.Go(func() {
				_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // what is left is tried again, and reported
				<-slots
			})
		}
	}
	removing.Wait()
}

// lastOutput returns the end of what each node has printed.
func (c *cluster) lastOutput() (text string) {
	for i, n := range c.nodes {
		output := n.Output()
		text += fmt.Sprintf("\n%s node %d printed:\n%s", c.system, i+1, output[max(0, len(output)-2000):])
	}
	return text
}

const topicPrefix = "bench-"

func (c *cluster) nextTopicName() string {
	c.topics++
	return fmt.Sprint(topicPrefix, c.topics)
}

// createTopic gives the topic a replica on every node.
func (c *cluster) createTopic(ctx context.Context, partitions int) (*load.Topic, error) {
	return load.CreateTopic(ctx, c.addrs[0], c.nextTopicName(), partitions, len(c.nodes), c.topicSettings())
}

func (c *cluster) topicSettings() map[string]string {
	if c.system == report.KafkaSynced {
		return map[string]string{"flush.messages": "1"}
	}
	return nil
}

// discard deletes topics and waits for their files to go. That bounds the disk that a run needs.
func (c *cluster) discard(ctx context.Context, topics ...*load.Topic) error {
	for _, topic := range topics {
		if err := topic.Delete(ctx); err != nil {
			return err
		}
	}
	return await(ctx, "the deletion of the files", func() bool {
		for _, dir := range c.dataDirs {
			for _, pattern := range []string{topicPrefix + "*", "*/" + topicPrefix + "*"} {
				if left, _ := fs.Glob(os.DirFS(dir), pattern); len(left) > 0 {
					return false
				}
			}
		}
		return true
	})
}

func await(ctx context.Context, what string, isDone func() bool) error {
	for began := time.Now(); !isDone(); time.Sleep(max(10*time.Millisecond, time.Since(began)/10)) {
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
	return nil
}
