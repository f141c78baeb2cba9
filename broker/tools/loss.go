package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Loss is a partition that has no leader, although a replica is running.
type Loss struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Remains are the running replicas, of which one would lead.
	Remains []Remainder `json:"remains"`
	// Absent are the brokers whose replica is stopped or offline, and may hold more.
	Absent []int32 `json:"absent"`
}

// Remainder is what one replica holds.
type Remainder struct {
	Broker int32 `json:"broker"`
	Bytes  int64 `json:"bytes"`
}

// PlanLoss finds what an unclean election could bring back into service, among the
// wanted partitions of the named topics. None means all.
func PlanLoss(ctx context.Context, client *kgo.Client, topics []string, partitions []int32) ([]Loss, error) {
	for _, name := range topics {
		if _, err := topicMetadata(ctx, client, name); err != nil {
			return nil, err
		}
	}
	cluster, err := allMetadata(ctx, client)
	if err != nil {
		return nil, err
	}
	losses := []Loss{}
	for _, t := range cluster.Topics {
		for _, p := range t.Partitions {
			if p.Leader != noLeader || !isWanted(topics, text(t.Topic)) || !isWanted(partitions, p.Partition) {
				continue
			}
			if loss := lossOf(cluster, text(t.Topic), p); len(loss.Remains) > 0 {
				losses = append(losses, loss)
			}
		}
	}
	if len(losses) > 0 {
		measureRemains(ctx, client, losses)
	}
	return losses, nil
}

func isWanted[T comparable](wanted []T, item T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, item)
}

func lossOf(cluster *kmsg.MetadataResponse, topic string, p kmsg.MetadataResponseTopicPartition) Loss {
	loss := Loss{Topic: topic, Partition: p.Partition, Absent: []int32{}}
	for _, id := range p.Replicas {
		isRunning := slices.ContainsFunc(cluster.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id })
		if isRunning && !slices.Contains(p.OfflineReplicas, id) {
			loss.Remains = append(loss.Remains, Remainder{id, Unknown})
		} else {
			loss.Absent = append(loss.Absent, id)
		}
	}
	return loss
}

func measureRemains(ctx context.Context, client *kgo.Client, losses []Loss) {
	// The client would leave out named partitions that have no leader.
	dirs, _ := kadm.NewClient(client).DescribeAllLogDirs(ctx, nil) // Sizes need a right that many users lack.
	for _, loss := range losses {
		for i, remainder := range loss.Remains {
			if found, ok := dirs[remainder.Broker].LookupPartition(loss.Topic, loss.Partition); ok {
				loss.Remains[i].Bytes = found.Size
			}
		}
	}
}

// AcceptLoss carries out a plan. A partition that has found a leader since is left alone.
func AcceptLoss(ctx context.Context, client *kgo.Client, losses []Loss) error {
	set := kadm.TopicsSet{} // nil would mean every partition
	for _, loss := range losses {
		set.Add(loss.Topic, loss.Partition)
	}
	results, err := kadm.NewClient(client).ElectLeaders(ctx, kadm.ElectLiveReplica, set)
	for _, loss := range losses {
		if result := results[loss.Topic][loss.Partition]; result.Err != nil && !errors.Is(result.Err, kerr.ElectionNotNeeded) {
			err = cmp.Or(err, fmt.Errorf("%s-%d: %w", loss.Topic, loss.Partition, refused(result.Err, result.ErrMessage)))
		}
	}
	return err
}
