package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

// AwaitTimeout is how long a wait lasts unless the test says otherwise.
const AwaitTimeout = 30 * time.Second

// await repeats a check, whose error says what is missing, until it passes. It takes no
// turn, so the test may stage failures meanwhile. What does not exist yet is waited for.
func (c *Cluster) await(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(c.lifetime, cancel)()
	var missing error
	err := wait.Poll(ctx, func() (bool, error) {
		err := check(ctx)
		if missing == nil || ctx.Err() == nil { // a check that was cut short says nothing
			missing = err
		}
		return err == nil || errors.Is(err, errLedElsewhere), err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("after %v, %s: %w", timeout, *protocol.Message(missing), context.DeadlineExceeded)
	}
	return err
}

// AwaitRecords returns once a read_committed consumer would get count records from a topic, or more.
func (c *Cluster) AwaitRecords(ctx context.Context, timeout time.Duration, name string, count int64) error {
	tallies := map[protocol.PartitionID]*tally{}
	return c.await(ctx, timeout, func(context.Context) error {
		brokers, err := c.workingBrokers()
		if err != nil {
			return err
		}
		topic := brokers[0].Image().Topic(name)
		if topic == nil {
			return fmt.Errorf("there is no topic %.249q", name)
		}
		var found int64
		for index := range int32(len(topic.Partitions)) {
			leader, err := c.leaderReplica(protocol.TopicPartition{Topic: name, Partition: index})
			if err != nil {
				return err
			}
			id, start := protocol.PartitionID{Topic: topic.ID, Partition: index}, leader.Offsets().Start
			if tallies[id] == nil || tallies[id].from != start {
				tallies[id] = &tally{from: start, next: start}
			}
			if err := tallies[id].advance(leader, count-found); err != nil {
				return err
			}
			if found += tallies[id].records; found >= count {
				return nil
			}
		}
		return fmt.Errorf("the topic %q has %d of %d records", name, found, count)
	})
}

// AwaitStable returns once a group has finished rebalancing with exactly that many members.
// Zero means any number of them.
func (c *Cluster) AwaitStable(ctx context.Context, timeout time.Duration, id string, members int) error {
	return c.await(ctx, timeout, func(ctx context.Context) error {
		progress, err := c.progressOf(ctx, id)
		if err == nil && (!progress.IsStable || members != 0 && progress.Members != members) {
			return fmt.Errorf("the group %q is %s, and its members number %d", id, progress.State, progress.Members)
		}
		return err
	})
}

// AwaitCaughtUp returns once a group has committed its way past every record of the topics
// that it reads, and none of those has an open transaction.
func (c *Cluster) AwaitCaughtUp(ctx context.Context, timeout time.Duration, id string) error {
	return c.await(ctx, timeout, func(ctx context.Context) error {
		progress, err := c.progressOf(ctx, id)
		if err != nil {
			return err
		}
		if len(progress.Offsets)+len(progress.ShareLags) == 0 {
			return fmt.Errorf("the group %q reads no topic", id)
		}
		for topic, lag := range progress.ShareLags {
			if lag != 0 {
				return fmt.Errorf("the group %q has not finished the records of %q", id, topic)
			}
		}
		for tp, offset := range progress.Offsets {
			if err := c.checkNothingFrom(tp, offset); err != nil {
				return fmt.Errorf("the group %q has not caught up: %w", id, err)
			}
		}
		return nil
	})
}

// checkNothingFrom fails if a partition has a record at or after offset, or may yet show one.
func (c *Cluster) checkNothingFrom(tp protocol.TopicPartition, offset int64) error {
	leader, err := c.leaderReplica(tp)
	if err != nil {
		return err
	}
	offsets := leader.Offsets()
	rest := tally{next: max(offset, offsets.Start)}
	switch err := rest.advance(leader, 1); {
	case err != nil:
		return err
	case rest.records > 0 && offset < 0:
		return fmt.Errorf("%v has records, and no committed offset", tp)
	case rest.records > 0:
		return fmt.Errorf("%v ends at %d, and its committed offset is %d", tp, offsets.End, offset)
	case rest.next < offsets.End:
		return fmt.Errorf("%v has an open transaction, or records that are not committed", tp)
	}
	return nil
}

func (c *Cluster) progressOf(ctx context.Context, id string) (group.Progress, error) {
	brokers, err := c.workingBrokers()
	if err != nil {
		return group.Progress{}, err
	}
	for _, n := range brokers {
		if progress, err := n.Backend().Groups.Progress(ctx, id); !errors.Is(err, kerr.NotCoordinator) {
			return progress, err
		}
	}
	if brokers[0].Image().Topic(protocol.OffsetsTopic) == nil {
		return group.Progress{}, fmt.Errorf("there is no group %.249q", id)
	}
	return group.Progress{}, fmt.Errorf("no broker in this process coordinates the group %.249q", id)
}
