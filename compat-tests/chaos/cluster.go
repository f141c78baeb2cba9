// Package chaos runs klamm as separate processes, on loopback or in network
// namespaces, for tests that kill, pause, wipe and cut off nodes. A test package
// that uses it declares
//
//	func TestMain(m *testing.M) { chaos.Main(m) }
//
// It is not offered to other programs.
package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. It is generous because machines are busy, and
// costs nothing while tests pass.
const Patience = 60 * time.Second

var build struct {
	dir    string
	once   sync.Once
	binary string
	flags  []string // for every node
	err    error
}

// Main runs the tests, and then removes the binary that they built.
func Main(m *testing.M) {
	var err error
	if build.dir, err = os.MkdirTemp("", "klamm-chaos-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(build.dir) // a leftover temporary folder fails no test
	os.Exit(code)
}

// Binary returns the path of klamm: $KLAMM_BINARY, or one built on first use.
func Binary(t testing.TB) string {
	t.Helper()
	require.NotEmpty(t, build.dir, "TestMain must call chaos.Main")
	build.once.Do(func() { build.err = prepareBinary() })
	require.NoError(t, build.err)
	return build.binary
}

func prepareBinary() error {
	if build.binary = os.Getenv("KLAMM_BINARY"); build.binary == "" {
		build.binary = filepath.Join(build.dir, "klamm.exe") // only Windows minds the name
		command := exec.Command("go", "build", "-o", build.binary, "github.com/klamm-io/klamm/cmd/klamm")
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("building klamm: %w\n%s", err, output)
		}
	}
	help, err := exec.Command(build.binary, "serve", "--help").CombinedOutput()
	if strings.Contains(string(help), "--http ") { // its default port is one that nodes cannot share
		build.flags = []string{"--http", "off"}
	}
	return err
}

// Options describes a cluster. The zero value is one node with no controller listener.
type Options struct {
	// Nodes is the number of voters, which are brokers too. Their ids start at 1.
	Nodes int
	// Brokers is the number of further nodes that are only brokers.
	Brokers int
	// Settings are given to every node.
	Settings map[string]string
	// Proxies sends the traffic between nodes through this process, where it can be cut.
	Proxies bool
	// Namespaces gives each node a network of its own, where packets can be
	// dropped. The test is skipped if that is not possible.
	Namespaces bool
}

// Cluster is a set of processes that ends with the test. Its methods, and its
// nodes', fail the test on any error, so call them from the test's goroutine.
type Cluster struct {
	Nodes []*Node

	t       testing.TB
	voters  int
	proxies []*proxy
	hub     *namespace // nil without Options.Namespaces
	ports   map[int]bool
}

// Start returns a cluster whose nodes are all ready.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := New(t, options)
	c.Start(c.Nodes...)
	return c
}

// New returns a cluster of which no node runs yet.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, voters: max(options.Nodes, 1), ports: map[int]bool{}}
	root, err := os.MkdirTemp(t.ArtifactDir(), "cluster") // go test -artifacts keeps it
	require.NoError(t, err)
	if options.Namespaces {
		c.buildHub()
	}
	for i := range c.voters + options.Brokers {
		n := &Node{ID: int32(i + 1), t: t, cluster: c}
		if options.Namespaces {
			c.attach(n)
		} else {
			n.Addr, n.controllerAddr = c.freeAddress(), c.freeAddress()
		}
		n.home = filepath.Join(root, fmt.Sprint("node", n.ID))
		n.Dir = filepath.Join(n.home, "data")
		require.NoError(t, os.Mkdir(n.home, 0o755))
		c.Nodes = append(c.Nodes, n)
	}
	for _, n := range c.Nodes {
		n.Settings = c.settingsFor(n, options.Proxies)
		maps.Copy(n.Settings, options.Settings)
	}
	t.Cleanup(c.finish)
	return c
}

func (c *Cluster) settingsFor(n *Node, useProxies bool) map[string]string {
	settings := map[string]string{"node.id": fmt.Sprint(n.ID), "log.dirs": n.Dir, "listeners": "PLAINTEXT://" + n.Addr}
	if len(c.Nodes) == 1 {
		return settings
	}
	var voters []string
	for _, voter := range c.Nodes[:c.voters] {
		address := voter.controllerAddr
		if useProxies && voter != n {
			address = c.addProxy(n, voter, address)
		}
		voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, address))
	}
	settings["controller.quorum.voters"] = strings.Join(voters, ",")
	settings["controller.listener.names"] = "CONTROLLER"
	settings["process.roles"] = "broker"
	if useProxies {
		address := c.freeAddress()
		settings["advertised.listeners"] = settings["listeners"] + ",PEERS://" + c.addProxy(nil, n, address)
		settings["listeners"] += ",PEERS://" + address
		settings["inter.broker.listener.name"] = "PEERS"
		settings["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,PEERS:PLAINTEXT,CONTROLLER:PLAINTEXT"
	}
	if int(n.ID) <= c.voters {
		settings["process.roles"] = "broker,controller"
		settings["listeners"] += ",CONTROLLER://" + n.controllerAddr
	}
	return settings
}

// freeAddress picks a port below those that systems hand to outgoing
// connections, so that it is still free when a killed node comes back.
func (c *Cluster) freeAddress() string {
	const firstPort, portCount = 12000, 20000
	for range portCount {
		port := firstPort + rand.N(portCount)
		address := fmt.Sprint("127.0.0.1:", port)
		if c.ports[port] {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			c.ports[port] = true
			return address
		}
	}
	c.t.Fatal("no free port on 127.0.0.1")
	return ""
}

// Node returns the node with an id.
func (c *Cluster) Node(id int32) *Node { return c.Nodes[id-1] }

// Except returns all nodes but the given ones.
func (c *Cluster) Except(nodes ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(nodes, n) })
}

// Addrs returns every node's address for clients.
func (c *Cluster) Addrs() (addrs []string) {
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr)
	}
	return addrs
}

// Start launches the nodes together and waits until all of them are ready.
func (c *Cluster) Start(nodes ...*Node) {
	c.t.Helper()
	for _, n := range nodes {
		n.Launch()
	}
	for _, n := range nodes {
		n.AwaitReady()
	}
}

// Kill is kill -9 for all the nodes at once.
func (c *Cluster) Kill(nodes ...*Node) {
	c.t.Helper()
	for _, n := range nodes {
		n.signal(os.Kill)
	}
	for _, n := range nodes {
		n.AwaitExit()
	}
}

// Await polls until check returns nil, and fails with its last error after Patience.
func (c *Cluster) Await(what string, check func() error) {
	c.t.Helper()
	c.awaitWithin(Patience, what, check)
}

func (c *Cluster) awaitWithin(patience time.Duration, what string, check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(patience)
	for delay := time.Millisecond; ; delay = min(2*delay, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(delay)
	}
}

func (c *Cluster) finish() {
	const shownBytes = 8 << 10
	for _, n := range c.Nodes {
		if n.process != nil {
			if n.process.hasExited() {
				c.t.Errorf("node %d exited by itself: %v", n.ID, n.process.command.ProcessState)
			}
			c.Kill(n)
		}
	}
	if c.t.Failed() {
		for _, n := range c.Nodes {
			log := n.Log()
			c.t.Logf("the log of node %d ends:\n%s", n.ID, log[max(0, len(log)-shownBytes):])
		}
	}
}
