package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Reassignment is a change of one partition's replicas. The first replica is the preferred leader.
type Reassignment struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	// Bytes is what its new replicas have to copy in all, and CopiedBytes what they have so far.
	Bytes       int64 `json:"bytes"`
	CopiedBytes int64 `json:"copied_bytes"`
}

// Adding returns the brokers that get a replica.
func (r Reassignment) Adding() []int32 { return brokersWithout(r.To, r.From) }

func brokersWithout(all, unwanted []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(all), func(id int32) bool { return slices.Contains(unwanted, id) })
}

// measure takes the largest of the old replicas for the partition's size.
func (r *Reassignment) measure(dirs kadm.DescribedAllLogDirs) {
	size := int64(Unknown)
	for _, id := range r.From {
		if replica, ok := dirs[id].LookupPartition(r.Topic, r.Partition); ok {
			size = max(size, replica.Size)
		}
	}
	r.Bytes, r.CopiedBytes = 0, 0
	for _, id := range r.Adding() {
		replica, _ := dirs[id].LookupPartition(r.Topic, r.Partition)
		r.Bytes, r.CopiedBytes = addKnown(r.Bytes, size), addKnown(r.CopiedBytes, min(size, replica.Size))
	}
}

// Reassignments lists the moves that are under way, by topic and partition.
func Reassignments(ctx context.Context, client *kgo.Client) ([]Reassignment, error) {
	moves, err := listReassignments(ctx, client)
	if err != nil || len(moves) == 0 {
		return moves, err
	}
	return moves, measureReassignments(ctx, client, moves)
}

func measureReassignments(ctx context.Context, client *kgo.Client, moves []Reassignment) error {
	brokers, err := DiscoverBrokers(ctx, client)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, answerTimeout(client))
	defer cancel()
	dirs := (&survey{client: client}).logDirs(limited, brokers, nil)
	for i := range moves {
		moves[i].measure(dirs)
	}
	return context.Cause(ctx)
}

func listReassignments(ctx context.Context, client *kgo.Client) ([]Reassignment, error) {
	moves := []Reassignment{}
	err := retry(ctx, client, func() error {
		reply, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, client)
		if err != nil {
			return err
		}
		for _, t := range reply.Topics {
			for _, p := range t.Partitions {
				moves = append(moves, Reassignment{
					Topic: t.Topic, Partition: p.Partition, Bytes: Unknown, CopiedBytes: Unknown,
					From: brokersWithout(p.Replicas, p.AddingReplicas), To: brokersWithout(p.Replicas, p.RemovingReplicas),
				})
			}
		}
		return refusedCode(reply.ErrorCode, reply.ErrorMessage)
	})
	if err != nil {
		return nil, fmt.Errorf("list the moves under way: %w", err)
	}
	slices.SortFunc(moves, func(a, b Reassignment) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return moves, nil
}

// AnyCopies is false for moves that only drop or reorder replicas.
func AnyCopies(moves []Reassignment) bool {
	return slices.ContainsFunc(moves, func(m Reassignment) bool { return len(m.Adding()) > 0 })
}
