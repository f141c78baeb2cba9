package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/node"
)

func TestAClientsMetricsAppearOnceSubscribedTo(t *testing.T) {
	f := start(t, 1, node.Topic{Name: "orders", Partitions: 1})
	f.produce("orders", 0, 1)
	require.NotContains(t, f.scrape(), clientPrefix)

	subscribe := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeClientMetrics, ResourceName: "all",
		Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "metrics", Value: new("org.apache.kafka.")}, {Name: "interval.ms", Value: new("100")}},
	}}}
	subscribed, err := subscribe.RequestWith(t.Context(), f.client)
	require.NoError(t, err)
	require.Zero(t, subscribed.Resources[0].ErrorCode)

	f.client = f.newClient(kgo.ClientID("a\"} 1\nklamm_forged{\xff"))
	f.produce("orders", 0, 1)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, f.scrape(), "\n"+clientPrefix+`producer_connection_creation_total{client_id="a\"} 1\nklamm_forged{`+"\uFFFD\"")
	}, patience, 50*time.Millisecond)
	require.Contains(t, f.scrape(), `client_software_name="kgo"`)
	require.NotContains(t, f.scrape(), "\nklamm_forged")

	for _, d := range definitions() {
		require.False(t, strings.HasPrefix(prefix+d.name, clientPrefix), d.name)
	}
}
