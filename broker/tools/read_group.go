package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// GroupReading is a reading as a member of a consumer group.
type GroupReading struct {
	Group, Topic string
	// From is where to begin in a partition without a committed offset: the start or the end.
	From        Position
	Uncommitted bool
	// Limit, if positive, ends the reading after so many records.
	Limit int
	// Deliver is called before each commit. Offsets are committed only for what it has made safe.
	Deliver func() error
}

// ReadInGroup visits the records of the partitions that the group assigns, until ctx ends. Each record
// is visited at least once: one that is visited but not committed goes to the group's next member too.
func ReadInGroup(ctx context.Context, client *kgo.Client, r GroupReading, visit func(*kgo.Record) error) error {
	if _, err := PartitionCount(ctx, client, r.Topic); err != nil {
		return err
	}
	options, err := r.options()
	if err != nil {
		return err
	}
	member, err := kgo.NewClient(slices.Concat(client.Opts(), options)...)
	if err != nil {
		return err
	}
	defer member.CloseAllowingRebalance()
	for left := r.Limit; r.Limit <= 0 || left > 0; member.AllowRebalance() {
		fetches := member.PollRecords(ctx, left)
		if err := fetches.Err(); err != nil && (ctx.Err() != nil || !passing(err)) {
			return errors.Join(context.Cause(ctx), fmt.Errorf("read in group %q: %w", r.Group, err))
		}
		if err := r.process(ctx, member, fetches.Records(), visit); err != nil {
			return err
		}
		left -= fetches.NumRecords()
	}
	return nil
}

func (r GroupReading) options() ([]kgo.Opt, error) {
	reset, isolation := kgo.NewOffset().AtStart(), kgo.ReadCommitted()
	switch {
	case r.From == End():
		reset = kgo.NewOffset().AtEnd()
	case r.From != Start() && !r.From.IsZero():
		return nil, errors.New("a group begins at start or end, unless it has offsets; klamm group seek moves those")
	}
	if r.Uncommitted {
		isolation = kgo.ReadUncommitted()
	}
	return []kgo.Opt{
		kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(r.Topic), kgo.ConsumeResetOffset(reset), kgo.FetchIsolationLevel(isolation),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		// Every client offers one of these, so this member can join any group.
		kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.CooperativeStickyBalancer()),
	}, nil
}

func (r GroupReading) process(ctx context.Context, member *kgo.Client, records []*kgo.Record, visit func(*kgo.Record) error) error {
	for _, record := range records {
		if err := visit(record); err != nil {
			return err
		}
	}
	if err := r.Deliver(); err != nil || len(records) == 0 {
		return err
	}
	// What has been delivered is committed after a signal too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience(member))
	defer cancel()
	if err := member.CommitRecords(ctx, records...); err != nil {
		return fmt.Errorf("commit in group %q: %w", r.Group, err)
	}
	return nil
}
