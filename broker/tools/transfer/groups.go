package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// listGroups returns the groups that the filter chooses, without their offsets.
func (c *copier) listGroups(ctx context.Context) (groups []group, err error) {
	var listed kadm.ListedGroups
	err = c.source.retry(ctx, func() error {
		if err := c.relocate(ctx); err != nil {
			return err
		}
		if t := c.layout.topics[protocol.OffsetsTopic]; t != nil {
			for _, tp := range partitionsOf(protocol.OffsetsTopic, int32(len(t.Partitions))) {
				if _, ok := c.layout.leaders[tp]; !ok {
					return noLeader(tp) // nobody would list its groups
				}
			}
		}
		listed, err = c.source.admin.ListGroups(ctx)
		return unanswered(err)
	})
	isWanted := matcher(c.filter.Groups, true)
	for _, g := range listed.Sorted() {
		if isWanted(g.Group) {
			isActive := !slices.Contains([]string{"", "Empty", "Dead"}, g.State)
			groups = append(groups, group{Name: g.Group, IsShare: strings.EqualFold(g.GroupType, "share"), isActive: isActive})
		}
	}
	for _, pattern := range c.filter.Groups {
		if !slices.ContainsFunc(listed.Groups(), matcher([]string{pattern}, false)) {
			c.notes.add("The source has no group that matches %q.", pattern)
		}
	}
	return groups, err
}

// readOffsets returns the groups with their committed offsets. A share group's are its start offsets.
func (c *copier) readOffsets(ctx context.Context, groups []group) (read []group, err error) {
	var consumers, sharers []string
	for _, g := range groups {
		if g.IsShare {
			sharers = append(sharers, g.Name)
		} else {
			consumers = append(consumers, g.Name)
		}
	}
	var found map[string][]groupOffset
	err = c.source.retry(ctx, func() error {
		found = map[string][]groupOffset{}
		return cmp.Or(c.source.consumerOffsets(ctx, consumers, found), c.source.shareOffsets(ctx, sharers, found))
	})
	read = slices.Clone(groups)
	for i := range read {
		read[i].Offsets = found[read[i].Name]
	}
	return read, err
}

// offsetsFailure forgives a group or topic that was deleted after it was listed.
func offsetsFailure(group string, err error) error {
	if err == nil || errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.UnknownTopicOrPartition) ||
		errors.Is(err, kerr.UnknownTopicID) {
		return nil
	}
	return fmt.Errorf("offsets of group %q: %w", group, unanswered(err))
}

func (c cluster) consumerOffsets(ctx context.Context, names []string, found map[string][]groupOffset) (err error) {
	if len(names) == 0 {
		return nil
	}
	for name, reply := range c.admin.FetchManyOffsets(ctx, names...) {
		err = cmp.Or(err, offsetsFailure(name, reply.Err))
		for _, o := range reply.Fetched.Sorted() {
			if err = cmp.Or(err, offsetsFailure(name, o.Err)); o.Err == nil && o.At >= 0 {
				found[name] = append(found[name], groupOffset{o.Topic, o.Partition, o.At, o.Metadata})
			}
		}
	}
	return err
}

func (c cluster) shareOffsets(ctx context.Context, names []string, found map[string][]groupOffset) error {
	if len(names) == 0 {
		return nil
	}
	described, err := c.admin.DescribeShareGroupOffsets(ctx, names...)
	err = unanswered(err)
	for name, reply := range described {
		err = cmp.Or(err, offsetsFailure(name, reply.Err))
		for _, o := range reply.Offsets.Sorted() {
			if err = cmp.Or(err, offsetsFailure(name, o.Err)); o.Err == nil && o.StartOffset >= 0 {
				found[name] = append(found[name], groupOffset{Topic: o.Topic, Partition: o.Partition, Offset: o.StartOffset})
			}
		}
	}
	return err
}

// fitOffsets keeps the offsets of the copied partitions, none past its log, and the groups that have any.
// In a slice of the logs, a group that has not got as far as the slice begins with it.
func (c *copier) fitOffsets(groups []group) (fitted []group) {
	cursors := map[protocol.TopicPartition]*cursor{}
	for _, cur := range c.cursors {
		cursors[cur.TopicPartition] = cur
	}
	for _, g := range groups {
		var kept []groupOffset
		for _, o := range g.Offsets {
			cur := cursors[protocol.TopicPartition{Topic: o.Topic, Partition: o.Partition}]
			if cur == nil {
				continue
			}
			if o.Offset = min(o.Offset, cur.next); !c.filter.Since.IsZero() {
				o.Offset = max(o.Offset, cur.start)
			}
			kept = append(kept, o)
		}
		if g.Offsets = kept; len(kept) > 0 {
			fitted = append(fitted, g)
		}
	}
	return fitted
}

func (c *copier) fillGroupSettings(ctx context.Context, groups []group) error {
	// Groups got their settings together with the consumer protocol.
	if ok, err := c.source.serves(ctx, kmsg.ConsumerGroupDescribe); !ok || len(groups) == 0 {
		return err
	}
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.Name
	}
	all, err := c.source.settings(ctx, kmsg.ConfigResourceTypeGroupConfig, names)
	if err != nil && !isPassing(err) {
		c.notes.add("Could not read the groups' settings: %v.", err)
		err = nil
	}
	for i := range groups {
		groups[i].Settings = all[groups[i].Name].own
	}
	return err
}

func (t *target) setGroup(ctx context.Context, g group) error {
	all := kadm.Offsets{}
	for _, o := range g.Offsets {
		all.Add(kadm.Offset{Topic: o.Topic, Partition: o.Partition, At: o.Offset, LeaderEpoch: -1, Metadata: o.Metadata})
	}
	err := t.retry(ctx, func() error {
		if !g.IsShare {
			return unanswered(t.admin.CommitAllOffsets(ctx, g.Name, all))
		}
		replies, err := t.admin.AlterShareGroupOffsets(ctx, g.Name, all)
		return unanswered(cmp.Or(err, replies.Error()))
	})
	switch {
	case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.NonEmptyGroup), errors.Is(err, kerr.RebalanceInProgress):
		return fmt.Errorf("group %q has members on the target; stop them, and run this again", g.Name)
	case err != nil:
		return fmt.Errorf("setting the offsets of group %q: %w", g.Name, err)
	}
	return t.setSettings(ctx, kmsg.ConfigResourceTypeGroupConfig, g.Name, g.Settings)
}
