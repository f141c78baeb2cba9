package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/zookeeper"
)

// startJoined is launch.Start for a broker whose peers may be known only to a ZooKeeper.
func startJoined(ctx context.Context, options launch.Options) (*launch.Cluster, error) {
	settings, _, err := config.Load(options.Settings)
	if err != nil {
		return nil, err
	}
	if options.Brokers == 1 {
		dataDir := cmp.Or(options.DataDir, settings.Dirs()[0])
		if options.Ephemeral {
			dataDir = ""
		}
		joined, err := zookeeper.Join(ctx, settings, dataDir, options.Logger)
		if err != nil {
			return nil, err
		}
		if len(joined) > 0 && (len(options.Users) > 0 || options.AutoTLS) {
			return nil, errors.New("--user, --tls and a seed file's users would leave open the controller listener " +
				"of brokers that met in ZooKeeper; " + config.MeetingRemedy)
		}
		options.Settings = append(options.Settings, joined...)
	}
	return launch.Start(ctx, options)
}
