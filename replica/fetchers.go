package replica

import (
	"context"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

// fetchers starts and stops a broker's fetchers. The Manager's turn guards it.
//
// A fetcher waits for its disk between two fetches, so each log directory has its own.
// A slow or hung disk then delays no follower on another.
type fetchers struct {
	manager *Manager
	running map[fetcherKey]*fetcher
}

type fetcherKey struct {
	leader   int32
	dirIndex int // the place in log.dirs
}

// get returns a fetcher, started on first use, or nil if there is no leader to copy from.
func (fs *fetchers) get(leader int32, dirIndex int) *fetcher {
	if leader == metadata.NoLeader {
		return nil
	}
	key := fetcherKey{leader, dirIndex}
	if fs.running[key] == nil {
		fs.running[key] = fs.start(key)
	}
	return fs.running[key]
}

func (fs *fetchers) start(key fetcherKey) *fetcher {
	m := fs.manager
	ctx, stop := context.WithCancel(m.ctx)
	f := &fetcher{
		manager: m, options: &m.options, leader: key.leader, stop: stop, wake: wait.NewSignal(),
		session: newFetchSession(key.dirIndex), paused: map[protocol.PartitionID]*partitionFetchState{},
		warnedAt: never,
	}
	m.workers.Go(func() { f.run(ctx) })
	return f
}

// brokersChanged reacts to registrations that came, went or changed.
func (fs *fetchers) brokersChanged(change metadata.Change) {
	for key, f := range fs.running {
		switch before, after := change.Old.Broker(key.leader), change.New.Broker(key.leader); {
		case after == nil:
			f.stop()
			delete(fs.running, key)
		case before != nil && (before.Epoch != after.Epoch || before.Fenced != after.Fenced):
			f.reconnect()
		}
	}
}
