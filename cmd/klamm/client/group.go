package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

func groupList() *cobra.Command {
	return define(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the groups, with their members and lag",
		Example: "  klamm group list",
	}, connected(func(s *session) error {
		groups, missing := tools.Groups(s.ctx, s.kafka)
		if missing != nil && len(groups) == 0 {
			return missing
		}
		err := s.result(groups, func() {
			if len(groups) == 0 {
				s.note("There are no groups. One appears when a consumer joins it.")
				return
			}
			var rows [][]any
			for _, g := range groups {
				var topics []string
				for _, o := range g.Offsets {
					topics = append(topics, o.Topic)
				}
				rows = append(rows, []any{g.Name, g.Type, g.State, len(g.Members), g.FormatLag(), strings.Join(slices.Compact(topics), ", ")})
			}
			s.table("GROUP|TYPE|STATE|MEMBERS|LAG|TOPICS", rows)
		})
		return cmp.Or(err, missing)
	}))
}

func groupDescribe() *cobra.Command {
	return define(&cobra.Command{
		Use:        "describe GROUP",
		SuggestFor: []string{"show", "info", "get", "lag"},
		Short:      "Show a group's members, offsets and lag",
		Example:    "  klamm group describe billing",
	}, connected(func(s *session) error {
		group, err := tools.DescribeGroup(s.ctx, s.kafka, s.args[0])
		if err != nil {
			return err
		}
		return s.result(group, func() { printGroup(s.output, group) })
	}))
}

func printGroup(o *output, g tools.Group) {
	o.table("", [][]any{
		{"Group", g.Name}, {"Type", g.Type}, {"State", g.State}, {"Assignor", g.Assignor},
		{"Coordinator", plainNumber(g.Coordinator)}, {"Lag", g.FormatLag()},
	})
	// Member ids are too long for a table, so members are numbered.
	var members, offsets [][]any
	numbers := map[string]string{}
	for i, m := range g.Members {
		var assigned []string
		for _, topic := range slices.Sorted(maps.Keys(m.Assignment)) {
			assigned = append(assigned, topic+":"+tools.FormatNumbers(m.Assignment[topic]))
		}
		numbers[m.ID] = fmt.Sprintf("#%d", i+1)
		members = append(members, []any{numbers[m.ID], m.ClientID, m.InstanceID, strings.TrimPrefix(m.Host, "/"), strings.Join(assigned, " ")})
	}
	for _, p := range g.Offsets {
		offsets = append(offsets, []any{p.Topic, p.Partition, plainNumber(p.Committed), plainNumber(p.EndOffset), tools.FormatCount(p.Lag), numbers[p.Member]})
	}
	if len(members) > 0 {
		o.line("")
		o.table("MEMBER|CLIENT|INSTANCE|HOST|PARTITIONS", members)
	}
	if len(offsets) > 0 {
		o.line("")
		o.table("TOPIC|PARTITION|COMMITTED|END|LAG|MEMBER", offsets)
	}
	if g.Application != nil {
		printApplication(o, g)
	}
}

func groupSeek() *cobra.Command {
	var request tools.SeekRequest
	command := &cobra.Command{
		Use:        "seek GROUP",
		SuggestFor: []string{"reset", "rewind"},
		Short:      "Move a stopped group's offsets",
		Long: "Move the offsets of a group that has no members, never beyond what is stored. With\n" +
			"--topic, the group need not exist yet.\n\n" + positionHelp,
		Example: "  klamm group seek billing --topic orders --to start\n  klamm group seek billing --to 15m --dry-run\n  klamm group seek billing --partition 2 --by 1",
	}
	positionFlag(command, &request.To, "to", "move to `POSITION`")
	command.Flags().Func("by", "move by `N` offsets; back if it is negative", func(text string) (err error) {
		if request.By, err = strconv.ParseInt(text, 10, 64); err != nil || request.By == 0 {
			return errors.New("give a whole number other than 0")
		}
		return nil
	})
	command.Flags().Func("topic", "in this `TOPIC`; repeatable (default: those it has offsets for)", func(list string) error {
		request.Topics = append(request.Topics, strings.Split(list, ",")...)
		return notEmpty(list)
	})
	partitionsFlag(command, &request.Partitions)
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show what would happen")
	return define(command, func(s *session) error {
		if err := s.connectAfter(s.require("to", "by")); err != nil {
			return err
		}
		request.Group = s.args[0]
		moves, err := tools.Seek(s.ctx, s.kafka, request)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(moves, func(m tools.Move) bool { return m.From != tools.Unknown }) {
			s.note("Group %s had no offsets there. If you meant another, klamm group list shows them.", request.Group)
		}
		return s.result(moved{moves, request.DryRun}, func() {
			var rows [][]any
			for _, m := range moves {
				rows = append(rows, []any{m.Topic, m.Partition, plainNumber(m.From), m.To})
			}
			s.table("TOPIC|PARTITION|FROM|TO", rows)
			s.outcome(request.DryRun, "Moved group %s in %s.", request.Group, tools.Plural(len(moves), "partition"))
		})
	})
}

func groupDelete() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:        "delete GROUP...",
		SuggestFor: []string{"rm", "remove", "drop"},
		Short:      "Delete stopped groups and their offsets",
		Long:       "Delete groups that have no members, and their offsets. On a terminal, it asks first.",
		Example:    "  klamm group delete billing",
	}
	yesFlag(command, &yes)
	return define(command, connected(func(s *session) error {
		find := func(name string) error {
			_, err := tools.DescribeGroup(s.ctx, s.kafka, name)
			return err
		}
		return s.deleteNamed(deletion{"group", "offset", find, tools.DeleteGroup}, yes)
	}))
}
