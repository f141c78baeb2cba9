package broker

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Config has no way to give a broker a failing disk, so this one is put together by hand.
func TestFailedTellsOfALostDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isLost atomic.Bool
		disk := vfs.WithFaults(vfs.NewMem(), func(op vfs.Op) error {
			if isLost.Load() && op.Mutates() {
				return errors.New("the disk is gone")
			}
			return nil
		})
		cluster, err := launch.Start(t.Context(), launch.Options{FS: disk, Network: network.NewMemory().Host("localhost"), Logger: zap.NewNop()})
		require.NoError(t, err)
		b := &Broker{cluster: cluster}
		defer func() { _ = b.Close() }() // it cannot sync
		time.Sleep(time.Minute)
		require.Empty(t, b.Failed())

		isLost.Store(true)
		require.Error(t, cluster.DeclareTopic(t.Context(), node.Topic{Name: "orders"}))
		select {
		case err := <-b.Failed():
			require.ErrorContains(t, err, "the disk is gone")
		case <-time.After(time.Minute):
			t.Fatal("Failed delivered nothing")
		}
	})
}
