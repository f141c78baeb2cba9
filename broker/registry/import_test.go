package registry

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/tools/transfer"
)

func TestSchemasArriveWithAnImport(t *testing.T) {
	inBubble(t, launch.Options{Topics: []node.Topic{compacted}}, func(t *testing.T, source *launch.Cluster) {
		appendForeign(t, source,
			`{"keytype":"NOOP","magic":0}`, "",
			`{"keytype":"CONFIG","subject":null,"magic":0}`, `{"compatibilityLevel":"FULL"}`,
			`{"keytype":"SCHEMA","subject":"item","version":3,"magic":1}`, body(avro("Item"), `"subject":"item","version":3,"id":40`),
		)
		before := newClient(t, source)
		order := body(`{"type":"record","name":"Order","fields":[{"name":"item","type":"Item"}]}`,
			`"references":[{"name":"Item","subject":"item","version":3}]`)
		require.Equal(t, 41, before.register("orders-value", order))
		require.Equal(t, 42, before.register("gone", body(avro("Gone"))))
		before.ok("DELETE /subjects/gone", "")
		before.ok("DELETE /subjects/gone?permanent=true", "")

		target := startCluster(t, launch.Options{})
		after := newClient(t, target)
		require.Equal(t, "[]", after.ok("GET /subjects", ""), "to look must not stand in the import's way")
		_, err := transfer.Import(t.Context(), connect(t, source), connect(t, target), transfer.ImportOptions{})
		require.NoError(t, err)

		for _, route := range []string{"GET /schemas?deleted=true", "GET /schemas/ids/41", "GET /config"} {
			require.Equal(t, before.ok(route, ""), after.ok(route, ""))
		}
		require.Equal(t, 41, after.register("orders-value", order))
		require.Equal(t, 43, after.register("new", body(avro("New"))))
	})
}

func connect(t *testing.T, cluster *launch.Cluster) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(launch.InsideAddress), kgo.DisableClientMetrics(),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			return cluster.DialInside(ctx, address)
		}))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}
