package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
)

func TestInternalTopicsAreReplicatedUnderASingleController(t *testing.T) {
	withRoles(t, []string{"broker", "broker", "broker", "controller"}, nil, func(t *testing.T, c *cluster) {
		for _, name := range []string{protocol.OffsetsTopic, protocol.TransactionStateTopic, protocol.ShareStateTopic} {
			require.NoError(t, c.nodes[1].ensureInternalTopic(c.context(), name))
			require.Len(t, c.state(name).Replicas, 3, name)
		}
	})
}
