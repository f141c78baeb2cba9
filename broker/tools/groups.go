package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol"
)

// The types of group.
const (
	ClassicGroup  = "classic"
	ConsumerGroup = "consumer"
	ShareGroup    = "share"
	StreamsGroup  = "streams"
)

// Group is a group, its members, and how far it has read.
type Group struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	State string `json:"state"`
	// Protocol is "consumer" for a group of consumers, whatever its type.
	Protocol    string `json:"protocol"`
	Assignor    string `json:"assignor"`
	Coordinator int32  `json:"coordinator"`
	// Lag is the sum of the partitions' lags. It is Unknown if one of them is, or if
	// there are none. KnownLag sums those that are known, so the lag is at least that.
	Lag      int64         `json:"lag"`
	KnownLag int64         `json:"known_lag"`
	Members  []Member      `json:"members"`
	Offsets  []GroupOffset `json:"offsets"`
	// Application is nil unless it is a streams group.
	Application *Application `json:"application,omitempty"`
}

// Member is a member of a group. Assignment holds its partitions by topic.
type Member struct {
	ID         string             `json:"id"`
	InstanceID string             `json:"instance_id"`
	ClientID   string             `json:"client_id"`
	Host       string             `json:"host"`
	Assignment map[string][]int32 `json:"assignment"`
}

// GroupOffset is a partition that a group is assigned or has an offset for.
// Before its first commit, Committed is Unknown, and so is Lag unless the partition is empty.
type GroupOffset struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	Committed   int64  `json:"committed"`
	StartOffset int64  `json:"start_offset"`
	EndOffset   int64  `json:"end_offset"`
	// Lag counts the stored offsets that the group has yet to read.
	Lag int64 `json:"lag"`
	// Member is the id of a member that is assigned the partition, if any is.
	Member string `json:"member"`
}

// Groups describes every group, in order of name. With ErrGroupsMissing it still
// returns those that it found.
func Groups(ctx context.Context, client *kgo.Client) ([]Group, error) {
	groups, missing := listGroups(ctx, client)
	if missing != nil && !errors.Is(missing, ErrGroupsMissing) {
		return nil, missing
	}
	if err := describeGroups(ctx, client, groups); err != nil {
		return nil, err
	}
	return groups, missing
}

// GroupNames returns the names of all groups, in order.
func GroupNames(ctx context.Context, client *kgo.Client) ([]string, error) {
	groups, err := listGroups(ctx, client)
	return groupNames(groups), err
}

// DescribeGroup describes one group.
func DescribeGroup(ctx context.Context, client *kgo.Client, name string) (Group, error) {
	groups, err := listGroups(ctx, client)
	// Another coordinator's failure does not matter once the group is found.
	if i := slices.IndexFunc(groups, func(g Group) bool { return g.Name == name }); i >= 0 {
		err := describeGroups(ctx, client, groups[i:i+1])
		return groups[i], err
	}
	if err != nil {
		return Group{}, err
	}
	return Group{}, notFound("group", name, groupNames(groups))
}

func groupNames(groups []Group) []string {
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.Name
	}
	return names
}

func listGroups(ctx context.Context, client *kgo.Client) ([]Group, error) {
	var listed kadm.ListedGroups
	err := retry(ctx, client, func() (err error) {
		listed, err = kadm.NewClient(client).ListGroups(ctx)
		return firstCause(err)
	})
	if err == nil {
		err = checkCoordinators(ctx, client)
	}
	groups := make([]Group, 0, len(listed))
	for _, g := range listed.Sorted() {
		groups = append(groups, Group{
			Name: g.Group, Type: cmp.Or(strings.ToLower(g.GroupType), ClassicGroup), State: g.State,
			Protocol: g.ProtocolType, Coordinator: g.Coordinator, Members: []Member{}, Offsets: []GroupOffset{},
		})
	}
	return groups, err
}

// ErrGroupsMissing matches the error for a list of groups that may lack some.
var ErrGroupsMissing = errors.New("some groups may be missing")

// checkCoordinators finds what ListGroups does not tell: the groups of a partition
// that has no leader are listed by nobody. A user who may not see that gets no error.
func checkCoordinators(ctx context.Context, client *kgo.Client) error {
	topics, err := namedMetadata(ctx, client, protocol.OffsetsTopic)
	if err != nil {
		return err
	}
	if leaders, _ := countLoads(topics); leaders[noLeader] > 0 {
		return fmt.Errorf("%w, since %s has %s without a leader: %w",
			ErrGroupsMissing, protocol.OffsetsTopic, Plural(leaders[noLeader], "partition"), kerr.CoordinatorNotAvailable)
	}
	return nil
}

// describeGroups completes groups that listGroups returned.
func describeGroups(ctx context.Context, client *kgo.Client, groups []Group) error {
	if err := retry(ctx, client, func() error { return describeMembers(ctx, client, groups) }); err != nil {
		return err
	}
	var committed map[string]figures
	if err := retry(ctx, client, func() (err error) {
		committed, err = committedOffsets(ctx, client, groups)
		return err
	}); err != nil {
		return err
	}
	topics := map[string]bool{}
	for i := range groups {
		groups[i].Offsets = groupOffsets(groups[i].Members, committed[groups[i].Name])
		for _, o := range groups[i].Offsets {
			topics[o.Topic] = true
		}
	}
	metadata, err := namedMetadata(ctx, client, slices.Collect(maps.Keys(topics))...)
	if err != nil {
		return err
	}
	bounds := surveyOffsets(ctx, client, metadata, func(int32) bool { return false }, startOffsets, endOffsets)
	for i := range groups {
		groups[i].measureLag(bounds[0], bounds[1])
	}
	return context.Cause(ctx)
}

func groupOffsets(members []Member, committed figures) []GroupOffset {
	owners := map[topicPartition]string{}
	for tp := range committed {
		owners[tp] = ""
	}
	for _, m := range members {
		for topic, partitions := range m.Assignment {
			for _, p := range partitions {
				owners[topicPartition{topic, p}] = m.ID
			}
		}
	}
	offsets := make([]GroupOffset, 0, len(owners))
	for tp, member := range owners {
		offsets = append(offsets, GroupOffset{Topic: tp.topic, Partition: tp.partition, Committed: committed.of(tp.topic, tp.partition), Member: member})
	}
	slices.SortFunc(offsets, func(a, b GroupOffset) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return offsets
}

func (g *Group) measureLag(starts, ends figures) {
	if len(g.Offsets) == 0 {
		g.Lag = Unknown
	}
	for i := range g.Offsets {
		o := &g.Offsets[i]
		o.StartOffset, o.EndOffset, o.Lag = starts.of(o.Topic, o.Partition), ends.of(o.Topic, o.Partition), Unknown
		if o.EndOffset != Unknown && (o.Committed != Unknown || o.StartOffset == o.EndOffset) {
			o.Lag = max(0, o.EndOffset-max(o.Committed, o.StartOffset))
			g.KnownLag += o.Lag
		}
		g.Lag = addKnown(g.Lag, o.Lag)
	}
}

// FormatLag writes the group's lag for people.
func (g *Group) FormatLag() string {
	switch {
	case g.Lag != Unknown:
		return FormatCount(g.Lag)
	case g.KnownLag > 0:
		return "at least " + FormatCount(g.KnownLag)
	}
	return "unknown"
}

// committedOffsets returns each group's offsets. For a share group, they are where its unfinished records begin.
func committedOffsets(ctx context.Context, client *kgo.Client, groups []Group) (map[string]figures, error) {
	all := map[string]figures{}
	var consumers []string
	for _, g := range groups {
		all[g.Name] = figures{}
		if g.Type != ShareGroup {
			consumers = append(consumers, g.Name)
		} else if err := shareOffsets(ctx, client, g.Name, all[g.Name]); groupFailure(err) {
			return nil, fmt.Errorf("offsets of group %q: %w", g.Name, err)
		}
	}
	for name, reply := range kadm.NewClient(client).FetchManyOffsets(ctx, consumers...) {
		if groupFailure(reply.Err) {
			return nil, fmt.Errorf("offsets of group %q: %w", name, reply.Err)
		}
		reply.Fetched.Each(func(o kadm.OffsetResponse) {
			if o.Err == nil && o.At >= 0 && all[name] != nil {
				all[name][topicPartition{o.Topic, o.Partition}] = o.At
			}
		})
	}
	return all, nil
}
