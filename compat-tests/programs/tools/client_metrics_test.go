package tools

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/web/metrics"
	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestAJavaClientPushesWhatIsSubscribedTo(t *testing.T) {
	const tool = "kafka-client-metrics.sh"
	if programs.Begin(t); !programs.Embedded() {
		t.Skip("reads Klamm's /metrics")
	}
	klamm, err := launch.Start(t.Context(), launch.Options{Listen: "127.0.0.1:0", Ephemeral: true, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, klamm.Close()) })
	cluster, handler := programs.Connect(t, klamm.Addresses()), metrics.Handler(klamm.Nodes)
	topic := filledTopic(cluster, 3)

	cluster.Tool(tool, "--alter", "--name", "java", "--metrics", "org.apache.kafka.consumer.", "--interval", "200",
		"--match", "client_software_name=apache-kafka-java")
	require.Contains(t, cluster.Tool(tool, "--describe"), "interval.ms=200")

	programs.Launch(t, cluster.ToolCommand("kafka-console-consumer.sh", "--topic", topic, "--group", "g", "--from-beginning"))
	consumed := regexp.MustCompile(`(?m)^klamm_client_consumer_fetch_manager_records_consumed_total\{.*` +
		`client_software_name="apache-kafka-java",.*group_id="g",.*topic="` + topic + `".*\} 3$`)
	programs.Eventually(t, func() error {
		reply := httptest.NewRecorder()
		if handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil)); !consumed.Match(reply.Body.Bytes()) {
			return fmt.Errorf("no series has the three records:\n%s", reply.Body)
		}
		return nil
	})

	cluster.Tool(tool, "--delete", "--name", "java")
	require.NotContains(t, cluster.Tool(tool, "--list"), "java")
}
