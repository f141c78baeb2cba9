package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica"
)

const (
	// transactionGrace is how long Clear lets open transactions run. A listener is often
	// still committing when its test ends, and an abort would fence its producer.
	transactionGrace = time.Second
	// maxParallelPartitions bounds the partitions that are emptied at once.
	maxParallelPartitions = 64
)

// Clear is the reset that open clients survive. It ends every fault and starts every broker,
// and then deletes all records, all committed offsets and the groups without members.
//
// Clients remember topic ids, positions, sequence numbers and epochs, so none of these may go
// back. Clear therefore deletes no topic, but moves each log's start to its end. What a client
// sends while Clear runs may or may not stay.
func (c *Cluster) Clear(ctx context.Context) error {
	return c.stepFor(ctx, "clearing", nil, func(ctx context.Context, all []*member) error {
		if err := c.endFaults(ctx, all); err != nil {
			return err
		}
		abortAt := time.Now().Add(transactionGrace)
		return wait.Poll(ctx, func() (bool, error) {
			err := c.tryClear(ctx, time.Now().After(abortAt))
			return err == nil || errors.Is(err, errLedElsewhere), err
		})
	})
}

// tryClear may be repeated, as it must be while leaders or coordinators move.
func (c *Cluster) tryClear(ctx context.Context, abortsTransactions bool) error {
	brokers, err := c.workingBrokers()
	if err != nil {
		return err
	}
	for _, n := range brokers {
		if abortsTransactions {
			if err := n.Backend().Transactions.AbortOpen(ctx); err != nil {
				return err
			}
		}
	}
	partitions, err := c.settledPartitions(abortsTransactions)
	if err != nil {
		return err
	}
	err = wait.InParallel(partitions, maxParallelPartitions, func(p *replica.Partition) error {
		start, err := p.Clear()
		if err == nil {
			_, err = p.AwaitLowWatermark(ctx, start)
		}
		return err
	})
	for _, n := range brokers {
		err = errors.Join(err, n.Backend().Groups.Clear(ctx))
	}
	return err
}

// settledPartitions returns the leaders of the partitions to empty, once all that was written
// is committed and no transaction is open. When isOverdue, it no longer waits for writes to be
// committed, since a producer that never pauses always has some under way.
func (c *Cluster) settledPartitions(isOverdue bool) (partitions []*replica.Partition, err error) {
	brokers, err := c.workingBrokers()
	if err != nil {
		return nil, err
	}
	for topic := range brokers[0].Image().Topics() {
		for index := range int32(len(topic.Partitions)) {
			tp := protocol.TopicPartition{Topic: topic.Name, Partition: index}
			leader, err := c.leaderReplica(tp)
			if err != nil {
				return nil, err
			}
			offsets := leader.Offsets()
			if offsets.LastStable < offsets.HighWatermark || offsets.HighWatermark < offsets.End && !isOverdue {
				return nil, fmt.Errorf("%v has an open transaction, or records that are not committed", tp)
			}
			if !protocol.IsInternalTopic(tp.Topic) && tp.Topic != internaltopics.SchemasTopic {
				partitions = append(partitions, leader)
			}
		}
	}
	return partitions, nil
}
