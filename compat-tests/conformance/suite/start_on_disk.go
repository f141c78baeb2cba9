package suite

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker"
)

// StartKlammOnDisk starts one node in the log.dirs that the settings name.
func StartKlammOnDisk(t *testing.T, settings map[string]string) *Cluster {
	klamm, err := broker.Start(t.Context(), broker.Config{Listen: "127.0.0.1:0", Settings: settings})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, klamm.Close()) })
	c := connectStarted(t, klamm.Addrs(), settings)
	c.Klamm = true
	return c
}
