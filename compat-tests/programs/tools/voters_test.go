package tools

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/compat-tests/ports"
	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

func startNode(t *testing.T, settings map[string]string) *launch.Cluster {
	node, err := launch.Start(t.Context(), launch.Options{Settings: config.FromMap(settings, "the test"), Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	return node
}

func freeAddress(t *testing.T) string {
	address, err := ports.FreeAddr()
	require.NoError(t, err)
	return address
}

// The tool reads a new controller's directory id from its meta.properties, so these nodes have real files.
func TestChangingControllers(t *testing.T) {
	const tool = "kafka-metadata-quorum.sh"
	if programs.Begin(t); !programs.Embedded() {
		t.Skip("needs nodes of its own")
	}
	first, second := freeAddress(t), freeAddress(t)
	founder := startNode(t, map[string]string{
		"node.id": "1", "listeners": "PLAINTEXT://" + freeAddress(t) + ",CONTROLLER://" + first, "log.dirs": t.TempDir(),
		"controller.quorum.bootstrap.servers": first,
	})
	settings := map[string]string{
		"node.id": "2", "process.roles": "controller", "listeners": "CONTROLLER://" + second,
		"controller.listener.names": "CONTROLLER", "controller.quorum.bootstrap.servers": first,
		"log.dirs": t.TempDir(), "metadata.log.dir": filepath.Join(t.TempDir(), "metadata"),
	}
	joiner := startNode(t, settings)
	cluster := programs.Connect(t, founder.Addresses())

	added := cluster.Tool(tool, "--command-config", programs.PropertiesFile(t, settings), "add-controller")
	found := regexp.MustCompile(`Added controller 2 with directory id (\S+) and`).FindStringSubmatch(added)
	require.NotNil(t, found, added)
	require.Contains(t, cluster.Tool(tool, "describe", "--status"),
		fmt.Sprintf(`{"id": 2, "directoryId": %q, "endpoints": ["CONTROLLER://%s"]}]`, found[1], second))

	require.Contains(t, cluster.Tool(tool, "remove-controller", "--controller-id", "2", "--controller-directory-id="+found[1]),
		"Removed KRaft controller 2")
	require.NoError(t, joiner.Close())
	require.Equal(t, []int32{1}, founder.Nodes()[0].ControlPlane().Voters())
	require.Len(t, founder.Nodes()[0].Image().Roster().Controllers, 2)

	output := programs.Run(t, reference.Command(t.Context(),
		"kafka-cluster.sh", "unregister-controller", "--bootstrap-server", cluster.Bootstrap(), "--id", "2"))
	require.Contains(t, output, "Controller 2 is no longer registered")
	require.Len(t, founder.Nodes()[0].Image().Roster().Controllers, 1)
}
