package suite

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

// StartKlamm starts Klamm in this process for the length of a test. Like the reference
// Kafka, it has no initial rebalance delay.
func StartKlamm(t *testing.T, nodes int, settings map[string]string) *Cluster {
	options := []brokertest.Option{brokertest.Brokers(nodes), brokertest.Setting("group.initial.rebalance.delay.ms", "0")}
	for name, value := range settings {
		options = append(options, brokertest.Setting(name, value))
	}
	c := connectStarted(t, brokertest.Start(t, options...).Addrs(), settings)
	c.Klamm = true
	return c
}

// StartKafka starts the reference Kafka for the length of a test.
func StartKafka(t *testing.T, nodes int, settings map[string]string) *Cluster {
	kafka, err := reference.Start(t.Context(), reference.Options{Nodes: nodes, Settings: settings, Telemetry: true, DynamicQuorum: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, kafka.Close()) })
	return connectStarted(t, kafka.Addrs(), settings)
}

// connectStarted trusts the settings it is given, since DescribeConfigs hides internal ones.
func connectStarted(t *testing.T, addrs []string, settings map[string]string) *Cluster {
	c, err := Connect(t.Context(), addrs)
	require.NoError(t, err)
	maps.Copy(c.settings, settings)
	return c
}
