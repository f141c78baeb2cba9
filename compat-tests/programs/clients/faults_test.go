package clients

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/broker/web/faults"
	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestPythonStagesFailuresOverHTTP(t *testing.T) {
	if programs.Begin(t); !programs.Embedded() {
		t.Skip("only Klamm fails on demand")
	}
	cluster, err := launch.Start(t.Context(), launch.Options{
		Listen: "127.0.0.1:0", Ephemeral: true, Brokers: 3, Topics: []node.Topic{{Name: "orders", Partitions: 2, Replicas: 3}},
		Logger: zaptest.NewLogger(t, zaptest.Level(zap.InfoLevel)),
		Settings: config.FromMap(map[string]string{
			"group.consumer.heartbeat.interval.ms": "100", "group.consumer.min.heartbeat.interval.ms": "100",
		}, "the test"),
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, cluster.Close()) }()
	server, err := web.Listen(web.Options{Address: "127.0.0.1:0"})
	require.NoError(t, err)
	defer func() { require.NoError(t, server.Close()) }()
	faults.Mount(server, cluster)
	server.Open(cluster.Ready)

	tests := exec.Command(python, "python/test_faults.py", "--verbose")
	tests.Env = append(os.Environ(), "KAFKA_BOOTSTRAP="+strings.Join(cluster.Addresses(), ","), "KLAMM_HTTP="+server.Address())
	programs.Run(t, tests)
}
