package launch

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol/wait"
)

// member is one place in the cluster: a node id, its ports and its data. A node
// runs there, or did until it was stopped.
type member struct {
	id      int32
	options node.Options
	ports   ports
	address string // of its first client listener; set by the first start
	running atomic.Pointer[incarnation]
}

// incarnation is one run of a member.
type incarnation struct {
	*node.Node
	stopping chan struct{}
	watcher  sync.WaitGroup
	inside   insideServer
}

func (run *incarnation) Close() error {
	run.inside.close()
	return run.Node.Close()
}

func (run *incarnation) Crash() error {
	run.inside.close()
	return run.Node.Crash()
}

func (c *Cluster) addMember(options node.Options) {
	m := &member{id: options.Settings.NodeID(), ports: ports{network: options.Network, chosen: map[string]string{}}}
	options.Faults, options.Listen = c.faults, m.ports.listen
	if options.NodesInProcess > 0 {
		options.DialPeer = c.links.dialer(m.id, options.Network)
	}
	m.options, c.members = options, append(c.members, m)
}

// startMembers starts all at once, since none may be ready without the others.
func (c *Cluster) startMembers(ctx context.Context, members []*member) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err := wait.InParallel(members, maxBrokers, func(m *member) error {
		n, err := node.Start(ctx, m.options)
		if err != nil {
			cancel(err)
			return err
		}
		run := &incarnation{Node: n, stopping: make(chan struct{})}
		run.watcher.Go(func() { c.watch(run) })
		m.running.Store(run)
		return nil
	})
	if err != nil {
		return context.Cause(ctx) // the first failure, and not those that it caused
	}
	return nil
}

func (c *Cluster) watch(run *incarnation) {
	select {
	case <-run.Failed():
		select {
		case c.failed <- run.Err():
		default:
		}
	case <-run.stopping:
	}
}

// stop ends the member's node, if it runs, with Close or Crash.
func (m *member) stop(end func(*incarnation) error) error {
	run := m.running.Swap(nil)
	if run == nil {
		return nil
	}
	close(run.stopping)
	run.watcher.Wait()
	return end(run)
}
