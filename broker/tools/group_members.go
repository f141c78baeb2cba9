package tools

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// describeMembers asks about each type of group through its own API. A type that
// it does not know keeps what the listing said.
func describeMembers(ctx context.Context, client *kgo.Client, groups []Group) error {
	describers := map[string]func(context.Context, *kgo.Client, []string, map[string]*Group) error{
		ClassicGroup: describeClassic, ConsumerGroup: describeConsumer, ShareGroup: describeShare,
		StreamsGroup: describeStreams,
	}
	names, byName := map[string][]string{}, map[string]*Group{}
	for i := range groups {
		g := &groups[i]
		g.Members = []Member{}
		names[g.Type], byName[g.Name] = append(names[g.Type], g.Name), g
	}
	for groupType, names := range names {
		if describe := describers[groupType]; describe != nil {
			if err := describe(ctx, client, names, byName); err != nil {
				return firstCause(err)
			}
		}
	}
	for _, g := range groups {
		slices.SortFunc(g.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	}
	return nil
}

// groupFailure passes over a group that was deleted after it was listed.
func groupFailure(err error) bool { return err != nil && !errors.Is(err, kerr.GroupIDNotFound) }

func describeClassic(ctx context.Context, client *kgo.Client, names []string, groups map[string]*Group) error {
	described, err := kadm.NewClient(client).DescribeGroups(ctx, names...)
	for _, name := range names {
		d, g := described[name], groups[name]
		if groupFailure(d.Err) {
			return d.Err
		}
		g.State, g.Assignor = cmp.Or(d.State, g.State), d.Protocol
		for _, m := range d.Members {
			assigned := kadm.TopicsSet{}
			if assignment, ok := m.Assigned.AsConsumer(); ok {
				for _, t := range assignment.Topics {
					assigned.Add(t.Topic, t.Partitions...)
				}
			}
			g.Members = append(g.Members, Member{m.MemberID, text(m.InstanceID), m.ClientID, m.ClientHost, sortedAssignment(assigned)})
		}
	}
	return err
}

func describeConsumer(ctx context.Context, client *kgo.Client, names []string, groups map[string]*Group) error {
	described, err := kadm.NewClient(client).DescribeConsumerGroups(ctx, names...)
	for _, name := range names {
		d, g := described[name], groups[name]
		if groupFailure(d.Err) {
			return d.Err
		}
		g.State, g.Assignor = cmp.Or(d.State, g.State), d.AssignorName
		for _, m := range d.Members {
			g.Members = append(g.Members, Member{m.MemberID, text(m.InstanceID), m.ClientID, m.ClientHost, sortedAssignment(m.Assignment)})
		}
	}
	return err
}

func describeShare(ctx context.Context, client *kgo.Client, names []string, groups map[string]*Group) error {
	described, err := kadm.NewClient(client).DescribeShareGroups(ctx, names...)
	for _, name := range names {
		d, g := described[name], groups[name]
		if groupFailure(d.Err) {
			return d.Err
		}
		g.State, g.Assignor = cmp.Or(d.GroupState, g.State), d.Assignor
		for _, m := range d.Members {
			g.Members = append(g.Members, Member{m.MemberID, "", m.ClientID, m.ClientHost, sortedAssignment(m.Assignment)})
		}
	}
	return err
}

func sortedAssignment(set kadm.TopicsSet) map[string][]int32 {
	assignment := map[string][]int32{}
	for _, t := range set.Sorted() {
		if len(t.Partitions) > 0 {
			assignment[t.Topic] = t.Partitions
		}
	}
	return assignment
}

func shareOffsets(ctx context.Context, client *kgo.Client, group string, into figures) error {
	request := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	request.Groups = []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}
	reply, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, g := range reply.Groups {
		if err := kerr.ErrorForCode(g.ErrorCode); err != nil {
			return err
		}
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 && p.StartOffset >= 0 {
					into[topicPartition{t.Topic, p.Partition}] = p.StartOffset
				}
			}
		}
	}
	return nil
}

// firstCause opens the error of a request that went to several brokers.
func firstCause(err error) error {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		return shards.Errs[0].Err
	}
	return err
}
