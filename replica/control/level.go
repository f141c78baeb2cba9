package control

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

// metadata.Level explains the level. Which one a process supports is never stored: a
// node that is away may come back with any release, so it holds the level where it is
// until it returns or is unregistered.

func levelOf(announced int16) metadata.Level { return max(metadata.Level(announced), metadata.Level1) }

// supportedLevels returns the level that each voter, registered broker and
// connected node is known to support.
func supportedLevels(image *metadata.Image, voters map[int32]string, peers []quorum.Peer) map[int32]metadata.Level {
	levels := map[int32]metadata.Level{}
	for _, peer := range peers {
		if known, ok := levels[peer.NodeID]; !ok || levelOf(peer.Level) < known {
			levels[peer.NodeID] = levelOf(peer.Level)
		}
	}
	members := slices.Collect(maps.Keys(voters))
	for _, broker := range image.Brokers() {
		members = append(members, broker.ID)
	}
	for _, id := range members {
		if _, isConnected := levels[id]; !isConnected {
			levels[id] = image.Level()
		}
	}
	return levels
}

// raiseLevel commits the highest level that every node supports, and returns the
// nodes that keep it below this release's.
func (ac *activeController) raiseLevel(ctx context.Context) (laggards []int32, err error) {
	if ac.machine.state.get().image.Level() >= ac.options.level {
		return nil, nil
	}
	common := ac.options.level
	raise := func(image *metadata.Image, _ time.Time) ([]metadata.Record, []byte, error) {
		node := ac.leadership.Node()
		for id, level := range supportedLevels(image, node.Voters(), node.Peers()) {
			if common = min(common, level); level < ac.options.level {
				laggards = append(laggards, id)
			}
		}
		if common <= image.Level() {
			return nil, nil, nil
		}
		return []metadata.Record{&metadata.LevelRecord{Level: common}}, nil, nil
	}
	_, didCommit, err := ac.decide(ctx, noRequest, raise)
	if didCommit {
		ac.options.Logger.Info("every node is upgraded: raised the metadata level, "+
			"and older releases can no longer join", zap.Int16("level", int16(common)))
	}
	slices.Sort(laggards)
	return laggards, err
}

// watchLevel returns once the cluster is at this release's level, or the term has ended.
func (ac *activeController) watchLevel(ctx context.Context) {
	var reported []int32
	for {
		linksChanged := ac.leadership.Node().Changed()
		_, imageChanged := ac.machine.state.watch()
		laggards, err := ac.raiseLevel(ctx)
		switch {
		case err != nil:
		case len(laggards) == 0:
			return
		case !slices.Equal(laggards, reported):
			reported = laggards
			ac.options.Logger.Info("the metadata level rises once these nodes are up and run this release",
				zap.Int32s("nodes", laggards))
		}
		select {
		case <-linksChanged:
		case <-imageChanged:
		case <-ctx.Done():
			return
		}
	}
}

// checkLevel refuses a node that cannot read what the cluster stores.
func (ac *activeController) checkLevel(from quorum.Peer) error {
	level := ac.machine.state.get().image.Level()
	if levelOf(from.Level) >= level {
		return nil
	}
	ac.options.Logger.Warn("refused a node whose release is too old for the cluster's metadata level",
		zap.Int32("node", from.NodeID), zap.Int16("level", int16(level)))
	return protocol.Errorf(kerr.UnsupportedVersion, "the cluster is at metadata level %d, and the release on node %d "+
		"supports up to %d; run a newer release of Klamm", level, from.NodeID, levelOf(from.Level))
}
