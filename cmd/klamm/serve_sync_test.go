package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestSyncIsOnUnlessNothingIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		args []string
		want string
	}{
		"by default":     {[]string{"--data-dir", t.TempDir()}, "true"},
		"turned off":     {[]string{"--data-dir", t.TempDir(), "--sync", "off"}, "false"},
		"ephemeral":      {[]string{"--ephemeral"}, "false"},
		"ephemeral, on":  {[]string{"--ephemeral", "--sync", "on"}, "true"},
		"ephemeral, set": {[]string{"--ephemeral", "--override", "sync.before.ack=true"}, "true"},
	} {
		t.Run(name, func(t *testing.T) {
			ready, _ := runServe(t, append(test.args, "--listen", "127.0.0.1:0")...)
			client, err := kgo.NewClient(kgo.SeedBrokers(ready.Addresses...))
			require.NoError(t, err)
			defer client.Close()
			described, err := kadm.NewClient(client).DescribeBrokerConfigs(t.Context(), 1)
			require.NoError(t, err)
			values := map[string]string{}
			for _, setting := range described[0].Configs {
				values[setting.Key] = setting.MaybeValue()
			}
			require.Equal(t, test.want, values["sync.before.ack"])
		})
	}
	require.Contains(t, failureOf(t, "--sync", "yes"), "choose on or off")
}
