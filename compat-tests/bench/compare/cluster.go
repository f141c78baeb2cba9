//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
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
	system   string
	nodes    []node
	addrs    []string
	dataDirs []string
	remove   func() error
	topics   int // made so far
}

// newCluster returns a cluster whose nodes have not been started. Only Kafka has anything to format.
func (b *benchmark) newCluster(ctx context.Context, system string, nodes int) (*cluster, error) {
	c := &cluster{system: system}
	if system == report.Kafka {
		kafka, err := reference.Format(ctx, reference.Options{Nodes: nodes, Settings: kafkaSettings, FullJVM: true})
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
		var err error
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
		c.nodes = append(c.nodes, &program{
			path: filepath.Join(b.programs, system), args: arguments(system, i, dir, c.addrs, addrs[nodes:]), outputPath: dir + ".txt",
		})
	}
	return c, nil
}

func arguments(system string, index int, dir string, addrs, controllerAddrs []string) []string {
	switch system {
	case report.Kfake:
		_, port, _ := net.SplitHostPort(addrs[index])
		return []string{"-port", port, "-data-dir", dir}
	case report.Floor:
		return []string{"-listen", addrs[index], "-data-dir", dir}
	}
	args := []string{"serve", "--data-dir", dir, "--http", "127.0.0.1:0", "--sync", "off"} // as durable as Kafka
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
	if c.system == report.Floor {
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
	return load.CreateTopic(ctx, c.addrs[0], c.nextTopicName(), partitions, len(c.nodes))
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

// program is a node of any system but Kafka.
type program struct {
	path       string
	args       []string
	outputPath string
	command    *exec.Cmd
}

func (p *program) Start() error {
	output, err := os.OpenFile(p.outputPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	command := exec.Command(p.path, p.args...)
	command.Stdout, command.Stderr, command.SysProcAttr = output, output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	p.command = command
	return nil
}

func (p *program) Kill() {
	if p.command != nil && p.command.ProcessState == nil {
		_ = p.command.Process.Kill() // it fails only if the process has exited
		_ = p.command.Wait()
	}
}

func (p *program) PID() int { return p.command.Process.Pid }

func (p *program) Output() string {
	output, _ := os.ReadFile(p.outputPath) // absent before the first start
	return string(output)
}
