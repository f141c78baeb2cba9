package chaos

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// With Options.Namespaces each node has a network namespace, joined only to one
// more, the hub. The hub routes between nodes, holds the clients, and drops
// packets by nftables rules. Nothing leads to the machine's own network.
const (
	subnet         = "10.77.0."
	hubIP          = subnet + "254"
	brokerPort     = 9092
	controllerPort = 9093
)

// Traffic is a kind of packet.
type Traffic string

// The kinds of traffic that can be cut.
const (
	AllTraffic Traffic = ""
	// Requests belong to connections that the sender opened. Those that the
	// receiver opened go on working in both directions.
	Requests Traffic = "tcp dport { 9092, 9093 }"
	// ControlRequests are the Requests to a controller listener.
	ControlRequests Traffic = "tcp dport 9093"
)

func (n *Node) ip() string {
	if n == nil {
		return hubIP
	}
	return fmt.Sprint(subnet, n.ID)
}

// addNamespace skips the test if the system or this user cannot make one.
func (c *Cluster) addNamespace() *namespace {
	ns, err := newNamespace()
	if err != nil {
		c.t.Skipf("cannot make a network namespace, which takes root on Linux: %v", err)
	}
	c.t.Cleanup(func() { require.NoError(c.t, ns.close()) })
	return ns
}

func (c *Cluster) buildHub() {
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			c.t.Skipf("cutting the network takes iproute2 and nftables: %v", err)
		}
	}
	c.hub = c.addNamespace()
	if err := c.hub.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) }); err != nil {
		c.t.Skipf("cannot route inside a network namespace: %v", err)
	}
	// Packets to the clients pass the input hook, and all others postrouting.
	c.script(c.hub, `table ip faults {
		counter dropped {}
		chain cuts {}
		chain arriving { type filter hook input priority 0; jump cuts; }
		chain leaving { type filter hook postrouting priority 0; jump cuts; }
	}`, "nft", "-f", "-")
}

func (c *Cluster) attach(n *Node) {
	n.namespace = c.addNamespace()
	n.Addr, n.controllerAddr = fmt.Sprint(n.ip(), ":", brokerPort), fmt.Sprint(n.ip(), ":", controllerPort)
	c.script(c.hub, fmt.Sprintf(`link add node%[1]d type veth peer name hub netns %[2]s
		address add %[3]s peer %[4]s dev node%[1]d
		link set node%[1]d up`, n.ID, n.namespace.path(), hubIP, n.ip()), "ip", "-batch", "-")
	c.script(n.namespace, fmt.Sprintf(`address add %[1]s peer %[2]s dev hub
		link set hub up
		link set lo up
		route add %[3]s0/24 via %[2]s`, n.ip(), hubIP, subnet), "ip", "-batch", "-")
}

func (c *Cluster) script(ns *namespace, input, tool string, args ...string) string {
	c.t.Helper()
	command := exec.Command(tool, args...)
	command.Stdin = strings.NewReader(input + "\n")
	var output []byte
	err := ns.do(func() (err error) {
		output, err = command.CombinedOutput()
		return err
	})
	require.NoError(c.t, err, "%s, given %q: %s", tool, input, output)
	return string(output)
}

// Dial connects as a client of the cluster.
func (c *Cluster) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	if c.hub == nil {
		return (&net.Dialer{Timeout: Patience}).DialContext(ctx, network, address)
	}
	err = c.hub.do(func() (err error) {
		conn, err = (&net.Dialer{Timeout: askTimeout}).DialContext(ctx, network, address) // its packets may be dropped
		return err
	})
	return conn, err
}

// Drop silently discards packets from some nodes to others, in that direction
// only, until Reconnect. A nil node stands for the clients. It needs Options.Namespaces.
func (c *Cluster) Drop(traffic Traffic, from, to []*Node) {
	c.t.Helper()
	require.NotNil(c.t, c.hub, "dropping packets needs Options.Namespaces")
	set := func(nodes []*Node) string {
		var addresses []string
		for _, n := range nodes {
			addresses = append(addresses, n.ip())
		}
		return "{ " + strings.Join(addresses, ", ") + " }"
	}
	c.script(c.hub, fmt.Sprintf("add rule ip faults cuts ip saddr %s ip daddr %s %s counter name dropped drop", set(from), set(to), traffic), "nft", "-f", "-")
}

// Reconnect undoes every Drop, and returns how many packets they discarded.
func (c *Cluster) Reconnect() (packets int) {
	c.t.Helper()
	c.script(c.hub, "", "nft", "flush chain ip faults cuts")
	counter := c.script(c.hub, "", "nft", "reset counter ip faults dropped")
	match := regexp.MustCompile(`packets (\d+)`).FindStringSubmatch(counter)
	require.NotNil(c.t, match, "nft printed %q", counter)
	packets, err := strconv.Atoi(match[1])
	require.NoError(c.t, err)
	return packets
}
