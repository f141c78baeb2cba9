package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wait"
)

// movesPerRequest keeps a controller from deciding on a whole cluster in one step.
const movesPerRequest = 1000

// StartReassignments returns when the controller has taken the moves. They go on without the caller.
func StartReassignments(ctx context.Context, client *kgo.Client, moves []Reassignment) error {
	for some := range slices.Chunk(moves, movesPerRequest) {
		var request kadm.AlterPartitionAssignmentsReq
		for _, m := range some {
			request.Assign(m.Topic, m.Partition, m.To)
		}
		replies, err := kadm.NewClient(client).AlterPartitionAssignments(ctx, request)
		for _, r := range replies.Sorted() {
			// A topic may have been deleted since the plan, and a move may have ended before its cancellation.
			if r.Err != nil && !errors.Is(r.Err, kerr.UnknownTopicOrPartition) && !errors.Is(r.Err, kerr.NoReassignmentInProgress) {
				err = cmp.Or(err, fmt.Errorf("partition %d of %q: %w", r.Partition, r.Topic, refused(r.Err, r.ErrMessage)))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CancelReassignments returns the given partitions to their old replicas, unless they have arrived.
func CancelReassignments(ctx context.Context, client *kgo.Client, moves []Reassignment) error {
	cancellations := make([]Reassignment, len(moves))
	for i, m := range moves {
		cancellations[i] = Reassignment{Topic: m.Topic, Partition: m.Partition}
	}
	return StartReassignments(ctx, client, cancellations)
}

// AwaitReassignments returns when no move is under way, and tells progress of those that are left meanwhile.
func AwaitReassignments(ctx context.Context, client *kgo.Client, progress func(left []Reassignment)) error {
	return Poll(ctx, func() (bool, error) {
		left, err := Reassignments(ctx, client)
		if len(left) > 0 {
			progress(left)
		}
		return len(left) == 0, err
	})
}

// Poll asks often at first and then once a second, until the answer is yes or an error.
func Poll(ctx context.Context, isDone func() (bool, error)) error {
	for pause := retryPause / 2; ; pause = min(2*pause, time.Second) {
		if done, err := isDone(); done || err != nil {
			return err
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// CheckArrived fails if a move has ended elsewhere than planned, as a cancelled one does.
func CheckArrived(ctx context.Context, client *kgo.Client, moves []Reassignment) error {
	countAstray := func(reply *kmsg.MetadataResponse) (astray int) {
		now := partitionsIn(reply)
		for _, m := range moves {
			if p, exists := now[topicPartition{m.Topic, m.Partition}]; exists && !slices.Equal(p.Replicas, m.To) {
				astray++
			}
		}
		return astray
	}
	awaitBrokers(ctx, client, func(ctx context.Context, broker kmsg.Requestor) bool {
		reply, err := requestMetadata(ctx, broker, nil)
		return err != nil || countAstray(reply) == 0
	})
	l, err := lookAt(ctx, client)
	if err != nil {
		return err
	}
	if astray := countAstray(l.reply); astray > 0 {
		return fmt.Errorf("someone has cancelled or changed the moves of %s", Plural(astray, "partition"))
	}
	return nil
}

func partitionsIn(reply *kmsg.MetadataResponse) map[topicPartition]kmsg.MetadataResponseTopicPartition {
	partitions := map[topicPartition]kmsg.MetadataResponseTopicPartition{}
	for _, t := range reply.Topics {
		for _, p := range t.Partitions {
			partitions[topicPartition{text(t.Topic), p.Partition}] = p
		}
	}
	return partitions
}

// Election counts the partitions that were not led by their first replica.
type Election struct {
	Elected int `json:"elected"`
	// Unavailable are those whose first replica is down or out of sync.
	Unavailable int `json:"unavailable"`
}

// ElectPreferredLeaders has the first replica lead each partition of the named topic, or of all if that is empty.
func ElectPreferredLeaders(ctx context.Context, client *kgo.Client, topic string) (e Election, err error) {
	l, err := lookAt(ctx, client)
	if err != nil {
		return e, err
	}
	astray := kadm.TopicsSet{}
	for tp, p := range partitionsIn(l.reply) {
		if p.Leader != p.Replicas[0] && cmp.Or(topic, tp.topic) == tp.topic {
			astray.Add(tp.topic, tp.partition)
		}
	}
	if len(astray) == 0 {
		return e, nil
	}
	results, err := kadm.NewClient(client).ElectLeaders(ctx, kadm.ElectPreferredReplica, astray)
	var elected []topicPartition
	for _, partitions := range results {
		for _, r := range partitions {
			switch {
			case r.Err == nil:
				elected = append(elected, topicPartition{r.Topic, r.Partition})
			case errors.Is(r.Err, kerr.PreferredLeaderNotAvailable):
				e.Unavailable++
			case !errors.Is(r.Err, kerr.ElectionNotNeeded) && !errors.Is(r.Err, kerr.UnknownTopicOrPartition):
				err = cmp.Or(err, fmt.Errorf("partition %d of %q: %w", r.Partition, r.Topic, refused(r.Err, r.ErrMessage)))
			}
		}
	}
	awaitLeaders(ctx, client, elected)
	e.Elected = len(elected)
	return e, err
}

func awaitLeaders(ctx context.Context, client *kgo.Client, elected []topicPartition) {
	awaitBrokers(ctx, client, func(ctx context.Context, broker kmsg.Requestor) bool {
		reply, err := requestMetadata(ctx, broker, nil)
		if err != nil {
			return true
		}
		now := partitionsIn(reply)
		return !slices.ContainsFunc(elected, func(tp topicPartition) bool {
			return slices.Index(now[tp].Replicas, now[tp].Leader) > 0
		})
	})
}
