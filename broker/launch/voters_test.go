package launch_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestAClusterInOneProcessDoesNotMissRemovedVoters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, err := launch.Start(t.Context(), launch.Options{
			Brokers: 3, Faults: new(true), FS: vfs.NewMem(), Network: network.NewMemory().Host("localhost"), Logger: zap.NewNop(),
		})
		require.NoError(t, err)
		synctest.Wait()
		first := cluster.Nodes()[0]
		for _, voter := range first.Image().Roster().Voters()[1:] {
			reply, err := first.ControlPlane().Call(t.Context(),
				&kmsg.RemoveRaftVoterRequest{VoterID: voter.ID, VoterDirectoryID: voter.Directory})
			require.NoError(t, err)
			require.Zero(t, reply.(*kmsg.RemoveRaftVoterResponse).ErrorCode)
		}
		require.NoError(t, cluster.Stop(t.Context(), 2, 3))
		require.NoError(t, cluster.Ready(t.Context()))
		require.NoError(t, cluster.Close())
	})
}
