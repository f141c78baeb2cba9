package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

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
	if _, meets := settings.Meeting(); meets && options.Brokers == 1 {
		env := config.NewEnvironment(os.Environ())
		at, err := settings.ZooKeeperAccess(env)
		if err != nil {
			return nil, fmt.Errorf("the login for zookeeper.connect: %w", err)
		}
		dataDir := cmp.Or(options.DataDir, settings.Dirs()[0])
		if options.Ephemeral {
			dataDir = ""
		}
		joined, err := zookeeper.Join(ctx, settings, at, dataDir, options.Logger)
		if err != nil {
			return nil, err
		}
		namesVoters := func(e config.Entry) bool { return e.Name == config.QuorumVoters.Name() }
		if slices.ContainsFunc(joined, namesVoters) && (len(options.Users) > 0 || options.AutoTLS) {
			return nil, errors.New("--user, --tls and a seed file's users would leave open the controller listener " +
				"of brokers that met in ZooKeeper; " + config.MeetingRemedy)
		}
		options.Settings = append(options.Settings, joined...)
		// Outside a container, zookeeper.connect tends to be a leftover, at a port that anyone could take.
		if env.InContainer() && offersSCRAM(settings) {
			if users := zookeeper.OpenUsers(ctx, at, options.Logger); users != nil {
				options.OutsideKeys = users.Keys
			}
		}
	}
	return launch.Start(ctx, options)
}

func offersSCRAM(settings *config.Values) bool {
	return slices.ContainsFunc(settings.Listeners(), func(l config.Listener) bool {
		mechanisms := config.SASLMechanisms.Get(settings.ForListener(l.Name))
		return l.UsesSASL() && strings.Contains(strings.Join(mechanisms, ","), "SCRAM")
	})
}
