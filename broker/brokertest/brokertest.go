// Package brokertest starts Klamm clusters for Go tests: on free ports, gone when
// the test ends, and safe to use from parallel tests.
//
//	c := brokertest.Start(t, brokertest.Brokers(3), brokertest.Topic("orders", 6))
//	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
//
// A test can then crash or isolate brokers, move leaders, and have chosen requests
// fail. Each such method takes the test or subtest that calls it, and fails that
// test if it cannot do as asked. Brokers are numbered from 1.
package brokertest

import (
	"context"
	"net"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
)

// Cluster is the brokers of one test. Its methods are safe for concurrent use.
type Cluster struct {
	cluster  *launch.Cluster
	network  network.Network
	registry registryServer
}

// Start returns a cluster that is ready for clients, or fails the test. The cluster
// and its data go when the test ends. If the test has failed, the end of the
// brokers' log is added to its output.
func Start(t testing.TB, with ...Option) *Cluster {
	t.Helper()
	options, err := launchOptions(with)
	must(t, "start", err)
	log := new(logging.Tail)
	options.Logger = logging.New(log, logging.Text, zap.InfoLevel)
	t.Cleanup(func() {
		t.Helper()
		if text := log.String(); t.Failed() && text != "" {
			t.Logf("the log of Klamm:\n%s", text)
		}
	})
	cluster, err := launch.Start(context.Background(), options)
	must(t, "start", err)
	t.Cleanup(func() {
		t.Helper()
		select {
		case err := <-cluster.Failed():
			t.Errorf("brokertest: a broker failed: %v", err)
		default:
		}
		if err := cluster.Close(); err != nil {
			t.Errorf("brokertest: close: %v", err)
		}
	})
	c := &Cluster{cluster: cluster, network: options.Network}
	t.Cleanup(c.registry.close)
	return c
}

func must(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("brokertest: %s: %s", what, *protocol.Message(err))
	}
}

// Addrs returns the HOST:PORT of each broker, from broker 1 on. They never change.
func (c *Cluster) Addrs() []string { return c.cluster.Addresses() }

// refusalDelay is the time that a refused dial takes. Some clients dial again at
// once, and a fake clock stands still for as long as they do.
const refusalDelay = 10 * time.Millisecond

// Dial connects to a broker, and has the signature of [net.Dialer.DialContext].
// Clients of an [InMemory] cluster must be given it. It works for any other too.
func (c *Cluster) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	conn, err := c.network.Dial(ctx, address)
	if err != nil {
		select {
		case <-time.After(refusalDelay):
		case <-ctx.Done():
		}
	}
	return conn, err
}
