// Package programs is the harness of the tests that run other people's programs
// against a broker: client libraries, console tools and applications. Those need
// installing, so the tests are skipped unless -outside is given, as their make
// targets do. It is not offered to other programs.
package programs

import (
	"context"
	"crypto/rand"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
)

const (
	// patience bounds every wait. It is long so that a busy machine fails nothing.
	patience     = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
)

var (
	enabled   = flag.Bool("outside", false, "run the tests that need outside programs")
	bootstrap = flag.String("bootstrap", "", "test the cluster at these comma-separated `addresses` in place of an embedded Klamm")
)

// Begin skips the test unless outside programs were asked for, and otherwise
// lets it run in parallel with the others.
func Begin(t *testing.T) {
	if !*enabled {
		t.Skip("needs outside programs: see compat-tests/programs/README.md")
	}
	t.Parallel()
}

// Cluster is the brokers under test, with a franz-go client to prepare and check them.
type Cluster struct {
	Addrs []string
	Admin *kadm.Client
	t     *testing.T
}

// Start calls Begin and returns a Klamm of the test's own, or else the cluster
// that -bootstrap names, whatever its size. If that one lacks the settings, the test is skipped.
func Start(t *testing.T, brokers int, settings map[string]string) *Cluster {
	Begin(t)
	if Embedded() {
		options := []brokertest.Option{brokertest.Brokers(brokers)}
		for name, value := range settings {
			options = append(options, brokertest.Setting(name, value))
		}
		return Connect(t, brokertest.Start(t, options...).Addrs())
	}
	c := Connect(t, strings.Split(*bootstrap, ","))
	c.skipWithout(settings)
	return c
}

// Embedded reports whether Start starts a Klamm.
func Embedded() bool { return *bootstrap == "" }

func (c *Cluster) skipWithout(settings map[string]string) {
	if len(settings) == 0 {
		return
	}
	brokers, err := c.Admin.ListBrokers(c.Context())
	require.NoError(c.t, err)
	described, err := c.Admin.DescribeBrokerConfigs(c.Context(), brokers[0].NodeID)
	require.NoError(c.t, err)
	for name, value := range settings {
		if !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == name && c.MaybeValue() == value }) {
			c.t.Skipf("needs a broker with %s=%s", name, value)
		}
	}
}

// Connect returns a cluster that is already running.
func Connect(t *testing.T, addrs []string) *Cluster {
	c := &Cluster{Addrs: addrs, t: t}
	c.Admin = kadm.NewClient(c.Client())
	return c
}

// Bootstrap returns the addresses, separated by commas.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addrs, ",") }

// Client returns a new client, which is closed when the test ends.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	common := []kgo.Opt{kgo.SeedBrokers(c.Addrs...), kgo.MetadataMinAge(50 * time.Millisecond)}
	client, err := kgo.NewClient(append(common, options...)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// Context returns a context for one step of the test.
func (c *Cluster) Context() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	c.t.Cleanup(cancel)
	return ctx
}

// Name returns a name for a topic or group that no other test has.
func Name(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

// Eventually repeats check until it returns nil, and fails the test with its last error if it never does.
func Eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", patience, err)
		}
	}
}
