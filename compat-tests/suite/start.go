package suite

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/reference"
)

// StartKafka starts the reference Kafka for the length of a test.
func StartKafka(t *testing.T, nodes int, settings map[string]string) *Cluster {
	kafka, err := reference.Start(t.Context(), reference.Options{Nodes: nodes, Settings: settings})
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
