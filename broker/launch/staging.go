package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// Staging is what a test can ask of a running cluster: to stop, crash or isolate brokers,
// move leaders, rebalance groups, or start afresh. Each request is one step, and steps take turns.

// stepTimeout bounds a step, with its wait for earlier ones.
const stepTimeout = time.Minute

var errClosed = errors.New("the cluster has been closed")

// Broker is how a node of this process stands.
type Broker struct {
	ID       int32  `json:"id"`
	Address  string `json:"address"`
	Running  bool   `json:"running"`
	Isolated bool   `json:"isolated"`
}

// Brokers lists the nodes of this process, in order of id.
func (c *Cluster) Brokers() []Broker {
	brokers := make([]Broker, len(c.members))
	for i, m := range c.members {
		brokers[i] = Broker{
			ID: m.id, Address: m.address, Running: m.running.Load() != nil, Isolated: c.links.isIsolated(m.id),
		}
	}
	return brokers
}

// AddRule puts a rule in force. Faults must be on.
func (c *Cluster) AddRule(rule fault.Rule) (fault.Status, error) {
	if rule.Broker != nil {
		if err := c.checkMembers(*rule.Broker); err != nil {
			return fault.Status{}, errors.New(*protocol.Message(err))
		}
	}
	added, err := c.faults.Add(rule)
	if err == nil {
		c.options.Logger.Info("added a fault rule", zap.Int64("id", added.ID), zap.Reflect("rule", added.Rule))
	}
	return added, err
}

// step runs one change to the cluster at a time. Close cancels it and waits for it.
func (c *Cluster) step(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	defer context.AfterFunc(c.lifetime, cancel)()
	if c.turn.TakeWithin(ctx) == nil {
		defer c.turn.Give()
	}
	if c.lifetime.Err() != nil {
		return errClosed
	}
	if ctx.Err() != nil {
		return fmt.Errorf("an earlier change to the cluster is still under way: %w", ctx.Err())
	}
	return do(ctx)
}

// stepFor is step for the members with those ids, or for all if there are no ids.
func (c *Cluster) stepFor(
	ctx context.Context, what string, ids []int32, do func(context.Context, []*member) error,
) error {
	chosen := c.members
	if len(ids) > 0 {
		chosen = slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !slices.Contains(ids, m.id) })
	}
	if err := c.checkMembers(ids...); err != nil {
		return err
	}
	return c.step(ctx, func(ctx context.Context) error {
		c.options.Logger.Info(what+" on request", zap.Int32s("brokers", idsOf(chosen)))
		return do(ctx, chosen)
	})
}

func (c *Cluster) checkMembers(ids ...int32) error {
	for _, id := range ids {
		if c.member(id) == nil {
			return protocol.Errorf(kerr.BrokerIDNotRegistered, "there is no broker %d in this process, which has %v",
				id, idsOf(c.members))
		}
	}
	return nil
}

func (c *Cluster) member(id int32) *member {
	for _, m := range c.members {
		if m.id == id {
			return m
		}
	}
	return nil
}

func idsOf(members []*member) (ids []int32) {
	for _, m := range members {
		ids = append(ids, m.id)
	}
	return ids
}

// Stop shuts brokers down in turn as a signal would: each hands its leaderships
// over and syncs its logs. Here and below, no ids means every broker, and one that
// is already as asked is left alone.
func (c *Cluster) Stop(ctx context.Context, ids ...int32) error {
	return c.stepFor(ctx, "stopping", ids, func(ctx context.Context, chosen []*member) (err error) {
		for _, m := range chosen {
			canHandOver := c.works(m.id) && c.checkQuorum(nil) == nil
			err = errors.Join(err, m.stop(func(n *incarnation) error {
				if canHandOver {
					n.HandOver(ctx)
				}
				return n.Close()
			}))
		}
		return err
	})
}

// Crash stops brokers together, as kill -9 would.
func (c *Cluster) Crash(ctx context.Context, ids ...int32) error {
	return c.stepFor(ctx, "crashing", ids, func(_ context.Context, chosen []*member) error {
		return wait.InParallel(chosen, maxBrokers, func(m *member) error { return m.stop((*incarnation).Crash) })
	})
}

// Restart starts stopped brokers on their ports with their data, and returns once
// they serve clients.
func (c *Cluster) Restart(ctx context.Context, ids ...int32) error {
	return c.stepFor(ctx, "starting", ids, c.restart)
}

func (c *Cluster) restart(ctx context.Context, chosen []*member) error {
	stopped := slices.DeleteFunc(slices.Clone(chosen), func(m *member) bool { return m.running.Load() != nil })
	if len(stopped) == 0 {
		return nil
	}
	for _, m := range stopped {
		if c.links.isIsolated(m.id) {
			return fmt.Errorf("broker %d is isolated, so it could not join the cluster; heal it first", m.id)
		}
	}
	if err := c.checkQuorum(stopped); err != nil {
		return fmt.Errorf("%w; start more brokers at once", err)
	}
	if err := c.startMembers(ctx, stopped); err != nil {
		return err
	}
	return c.catchUp(ctx)
}

// Isolate cuts brokers off from all other nodes, but not from clients.
func (c *Cluster) Isolate(ctx context.Context, ids ...int32) error {
	if len(c.members) == 1 {
		return errors.New("only a broker that shares its process with the rest of its cluster can be isolated")
	}
	return c.stepFor(ctx, "isolating", ids, func(_ context.Context, chosen []*member) error {
		for _, m := range chosen {
			c.links.setIsolated(m.id, true, c.members)
		}
		return nil
	})
}

// Heal undoes Isolate. If the cluster then has a controller, it returns once the
// brokers serve clients again.
func (c *Cluster) Heal(ctx context.Context, ids ...int32) error {
	return c.stepFor(ctx, "healing", ids, func(ctx context.Context, chosen []*member) error {
		if c.heal(chosen); c.checkQuorum(nil) != nil {
			return nil
		}
		return c.awaitServing(ctx)
	})
}

func (c *Cluster) heal(chosen []*member) {
	for _, m := range chosen {
		c.links.setIsolated(m.id, false, c.members)
	}
}

// works is false for a broker of this process that is stopped or isolated.
func (c *Cluster) works(id int32) bool {
	m := c.member(id)
	return m == nil || m.running.Load() != nil && !c.links.isIsolated(id)
}

// voters asks a working node, since a request may have changed them.
func (c *Cluster) voters() []*member {
	nodes := c.working()
	if len(nodes) == 0 || len(c.members) == 1 {
		return c.members[:min(len(c.members), maxVoters)]
	}
	ids := nodes[0].ControlPlane().Voters()
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !slices.Contains(ids, m.id) })
}

// checkQuorum fails if a cluster in this process could have no controller, even
// with the members that are about to start.
func (c *Cluster) checkQuorum(starting []*member) error {
	voters, working := c.voters(), 0
	for _, m := range voters {
		if c.works(m.id) || slices.Contains(starting, m) {
			working++
		}
	}
	if needed := len(voters)/2 + 1; working < needed {
		return fmt.Errorf("the cluster can decide nothing until %d of the brokers %v run and reach each other",
			needed, idsOf(voters))
	}
	return nil
}

// working returns the nodes that run and are not isolated.
func (c *Cluster) working() (nodes []*node.Node) {
	for _, m := range c.members {
		if run := m.running.Load(); run != nil && !c.links.isIsolated(m.id) {
			nodes = append(nodes, run.Node)
		}
	}
	return nodes
}

// catchUp returns once any working node that a client asks shows the latest changes.
func (c *Cluster) catchUp(ctx context.Context) error {
	if len(c.members) == 1 {
		return nil
	}
	for _, n := range c.working() {
		if err := n.Admin().CatchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) awaitServing(ctx context.Context) error {
	for _, n := range c.working() {
		if err := n.Health().AwaitServing(ctx); err != nil {
			return err
		}
	}
	return c.catchUp(ctx)
}

// decide is step for what needs a controller.
func (c *Cluster) decide(ctx context.Context, do func(context.Context, []*node.Node) error) error {
	return c.step(ctx, func(ctx context.Context) error {
		if err := c.checkQuorum(nil); err != nil {
			return err
		}
		if err := do(ctx, c.working()); err != nil {
			return err
		}
		return c.catchUp(ctx)
	})
}

// Reset ends every fault, starts every broker, and leaves no topics, groups or
// transactions but those that a start declares and prepares. Users, ACLs, quotas
// and the brokers' dynamic settings stay.
func (c *Cluster) Reset(ctx context.Context) error {
	return c.stepFor(ctx, "resetting", nil, func(ctx context.Context, all []*member) error {
		c.isResetting.Store(true)
		defer c.isResetting.Store(false)
		if err := c.endFaults(ctx, all); err != nil {
			return err
		}
		if err := wipe(ctx, c.Nodes()[0], c.options.Topics); err != nil {
			return err
		}
		return c.prepare(ctx)
	})
}

// endFaults undoes all that was staged, and returns once every broker serves clients.
func (c *Cluster) endFaults(ctx context.Context, all []*member) error {
	if c.faults != nil {
		c.faults.Clear()
		_ = c.faults.Pretend("") // only a name can be wrong
	}
	c.heal(all)
	if err := c.restart(ctx, all); err != nil {
		return err
	}
	return c.awaitServing(ctx)
}
