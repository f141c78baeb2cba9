package node_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestWorkOnLogsMayOutlastTheRegistrationTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		slowDisk := vfs.WithFaults(disk, func(op vfs.Op) error {
			if op.Kind == vfs.OpRename && strings.HasSuffix(op.Name, "old-0") {
				time.Sleep(time.Hour)
			}
			return nil
		})
		settings, _, err := config.Load([]config.Entry{{Name: "log.dirs", Value: "data"}, {Name: "listeners", Value: "PLAINTEXT://one:9092"}})
		require.NoError(t, err)
		timeStart := func() time.Duration {
			began := time.Now()
			n, err := node.Start(t.Context(), node.Options{Settings: settings, FS: slowDisk, Network: network.NewMemory().Host("one"), Logger: zap.NewNop()})
			require.NoError(t, err)
			defer func() { require.NoError(t, n.Close()) }()
			require.NoError(t, n.Admin().EnsureTopic(t.Context(), node.Topic{Name: "old", Partitions: 1}))
			return time.Since(began)
		}
		require.Less(t, timeStart(), time.Second)
		require.NoError(t, disk.MkdirAll("data/old-0"))
		require.NoError(t, vfs.WriteAtomic(disk, "data/old-0/partition.metadata", []byte("version: 0\ntopic_id: "+protocol.NewUUID().String())))
		require.GreaterOrEqual(t, timeStart(), time.Hour)
	})
}
