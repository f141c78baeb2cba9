package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools/balance"
)

// RebalanceRequest says what a plan is to achieve.
type RebalanceRequest struct {
	Goal balance.Goal
	// Drain lists the brokers that are to hold nothing.
	Drain []int32
	// Topic, if set, is the only one to change. It gets Replicas replicas.
	Topic    string
	Replicas int
}

// Rebalance is a plan.
type Rebalance struct {
	Brokers []BrokerLoad   `json:"brokers"`
	Moves   []Reassignment `json:"moves"`
	// Copies counts the new replicas, and Bytes is their size.
	Copies int   `json:"copies"`
	Bytes  int64 `json:"bytes"`
}

// BrokerLoad is what a broker holds before and after a plan, and how much of that it is to lead.
type BrokerLoad struct {
	ID          int32  `json:"id"`
	Rack        string `json:"rack"`
	Replicas    int    `json:"replicas"`
	NewReplicas int    `json:"new_replicas"`
	Leaders     int    `json:"leaders"`
	NewLeaders  int    `json:"new_leaders"`
}

// ErrMoving is the error for a plan that is asked for while replicas are moving.
var ErrMoving = errors.New("partitions are being moved already; klamm cluster rebalance waits for them, or cancels them with --cancel")

// PlanRebalance changes nothing. Internal topics are included.
func PlanRebalance(ctx context.Context, client *kgo.Client, request RebalanceRequest) (Rebalance, error) {
	moving, err := listReassignments(ctx, client)
	if err != nil {
		return Rebalance{}, err
	}
	if len(moving) > 0 {
		return Rebalance{}, ErrMoving
	}
	l, err := lookAt(ctx, client)
	if err != nil {
		return Rebalance{}, err
	}
	if l.quorum.Contact == health.OutOfContact {
		return Rebalance{}, refused(kerr.BrokerNotAvailable, "the cluster has no active controller")
	}
	brokers, partitions, err := request.describe(l.reply)
	if err != nil {
		return Rebalance{}, err
	}
	planned, err := balance.Plan(brokers, partitions, request.Goal)
	if err != nil && request.Topic == "" {
		err = fmt.Errorf("%w; add a broker, or lower the number with klamm topic alter --replicas", err)
	}
	if err != nil {
		return Rebalance{}, err
	}
	plan := newRebalance(l.reply.Brokers, partitions, planned)
	dirs := l.logDirs(ctx, l.reply.Brokers, nil)
	for i := range plan.Moves {
		plan.Moves[i].measure(dirs)
		plan.Bytes = addKnown(plan.Bytes, plan.Moves[i].Bytes)
	}
	return plan, context.Cause(ctx)
}

// describe refuses to take a broker that is down for one that is gone, which only the operator knows.
func (r RebalanceRequest) describe(reply *kmsg.MetadataResponse) (brokers []balance.Broker, partitions []balance.Partition, err error) {
	isAccounted := map[int32]bool{}
	for _, id := range r.Drain {
		isAccounted[id] = true
	}
	for _, b := range reply.Brokers {
		if !isAccounted[b.NodeID] {
			isAccounted[b.NodeID], brokers = true, append(brokers, balance.Broker{ID: b.NodeID, Rack: text(b.Rack)})
		}
	}
	for _, t := range reply.Topics {
		for _, p := range t.Partitions {
			next := balance.Partition{Topic: text(t.Topic), Number: p.Partition, Replicas: p.Replicas, Want: len(p.Replicas)}
			if r.Topic != "" {
				next.Want, next.IsFixed = r.Replicas, next.Topic != r.Topic
			} else if r.Goal == balance.Least {
				next.IsFixed = len(brokersWithout(p.Replicas, r.Drain)) == len(p.Replicas)
			}
			down := slices.IndexFunc(p.Replicas, func(id int32) bool { return !isAccounted[id] })
			switch {
			case next.IsFixed:
			case p.Leader == noLeader:
				return nil, nil, fmt.Errorf("partition %d of %q has no leader to copy from: %w", p.Partition, next.Topic, kerr.LeaderNotAvailable)
			case down >= 0 && (r.Topic == "" || !isShedding(p, r.Replicas)):
				return nil, nil, fmt.Errorf("broker %d holds replicas, and is down; start it, or give it up with "+
					"klamm cluster rebalance --drain %[1]d", p.Replicas[down])
			}
			partitions = append(partitions, next)
		}
	}
	return brokers, partitions, nil
}

// isShedding reports whether a partition is to have fewer replicas, and has so many in sync.
func isShedding(p kmsg.MetadataResponseTopicPartition, want int) bool {
	return want < len(p.Replicas) && want <= len(p.ISR)
}

func newRebalance(offered []kmsg.MetadataResponseBroker, partitions []balance.Partition, planned [][]int32) Rebalance {
	plan, loads := Rebalance{Moves: []Reassignment{}}, map[int32]*BrokerLoad{}
	load := func(id int32) *BrokerLoad {
		if loads[id] == nil {
			loads[id] = &BrokerLoad{ID: id}
		}
		return loads[id]
	}
	for _, b := range offered {
		load(b.NodeID).Rack = text(b.Rack)
	}
	for i, p := range partitions {
		move := Reassignment{Topic: p.Topic, Partition: p.Number, From: p.Replicas, To: planned[i]}
		load(move.From[0]).Leaders++
		load(move.To[0]).NewLeaders++
		for _, id := range move.From {
			load(id).Replicas++
		}
		for _, id := range move.To {
			load(id).NewReplicas++
		}
		if !slices.Equal(move.From, move.To) {
			plan.Moves, plan.Copies = append(plan.Moves, move), plan.Copies+len(move.Adding())
		}
	}
	for _, id := range slices.Sorted(maps.Keys(loads)) {
		plan.Brokers = append(plan.Brokers, *loads[id])
	}
	return plan
}
