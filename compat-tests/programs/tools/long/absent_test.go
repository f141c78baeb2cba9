package long

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

// What docs/compatibility.md lists as not working must say so, and neither hang nor pretend.
func TestToolsForAbsentFeaturesFailClearly(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	if !programs.Embedded() {
		t.Skip("is about Klamm alone")
	}
	for says, command := range map[string][]string{
		"is fixed at level 1":   {"kafka-features.sh", "downgrade", "--feature", "group.version=0"},
		"have no settings here": {"kafka-configs.sh", "--describe", "--broker-logger", "1"},
	} {
		require.Contains(t, cluster.FailingTool(command[0], command[1:]...), says)
	}
}
