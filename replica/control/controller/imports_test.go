package controller

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
	"github.com/klamm-io/klamm/replica/metadata"
)

func TestImportWaitsForTheLevel(t *testing.T) {
	k := newCluster(t, 1)
	k.create(placed("plain", 1, 1))
	create := func(name string) int16 {
		return k.tryCreate(configured(placed(name, 1, 1), imported.Setting, new("source")))[0].ErrorCode
	}
	require.Equal(t, kerr.InvalidConfig.Code, create("orders"))
	require.ErrorIs(t, k.alter(metadata.TopicResource("plain"), set(imported.Setting, "source")), kerr.InvalidConfig)
	k.raiseLevel()
	require.Zero(t, create("orders"))
	require.Equal(t, kerr.InvalidConfig.Code, create(protocol.OffsetsTopic))
}
