package node

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/config"
)

func TestTheKeyMapFitsTheMemoryLimitUnlessItsSizeIsSet(t *testing.T) {
	unset, _, err := config.Load(nil)
	require.NoError(t, err)
	set, _, err := config.Load([]config.Entry{{Name: config.LogCleanerBufferBytes.Name(), Value: "100000000"}})
	require.NoError(t, err)
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(400 << 20))
	require.EqualValues(t, 50<<20, limits{nodesInProcess: 1}.cleanerBufferBytes(unset))
	require.EqualValues(t, 100_000_000, limits{nodesInProcess: 1}.cleanerBufferBytes(set))
}
