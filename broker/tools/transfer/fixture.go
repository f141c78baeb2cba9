package transfer

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/launch"
)

// StartFrom has a cluster restore a backup when it starts and when it is reset, before what else prepares
// it. The backup is a fixture there: its records never expire, and its ACLs and quotas are left out.
func StartFrom(path string, options *launch.Options) {
	next := options.Prepare
	options.Prepare = func(ctx context.Context, cluster *launch.Cluster) error {
		if err := restoreInside(ctx, path, cluster); err != nil || next == nil {
			return err
		}
		return next(ctx, cluster)
	}
}

func restoreInside(ctx context.Context, path string, cluster *launch.Cluster) error {
	file, err := OpenFile(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // it is only read
	// It takes a node's client id, since other clients wait until the cluster is prepared.
	client, err := kgo.NewClient(kgo.SeedBrokers(launch.InsideAddress), kgo.ClientID("klamm-node"),
		kgo.DisableClientMetrics(), kgo.MetadataMinAge(retryPause),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			return cluster.DialInside(ctx, address)
		}))
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = Restore(ctx, file, client, RestoreOptions{Filter: Filter{SkipsAccess: true}, KeepsForever: true})
	return err
}
