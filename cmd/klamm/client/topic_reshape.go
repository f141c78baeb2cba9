package client

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

func topicGrow() *cobra.Command {
	var partitions int32
	var care caution
	command := &cobra.Command{
		Use:   "grow TOPIC",
		Short: "Add partitions, after showing how many keys would lose their order",
		Long: "Add partitions to a topic. That sends most keys to another partition, where their new\n" +
			"records can be read before their old ones. So it first shows what share of the stored\n" +
			"keys would move, and if any would, it asks. klamm topic copy keeps their order.",
		Example: "  klamm topic grow orders --partitions 12 --dry-run\n  klamm topic grow orders --partitions 12 --yes",
	}
	countFlag(command, &partitions, "partitions", "grow to `N` partitions in all")
	care.define(command)
	return define(command, func(s *session) error {
		if err := s.connectAfter(s.require("partitions")); err != nil {
			return err
		}
		growth, err := tools.PlanGrowth(s.ctx, s.kafka, s.args[0], partitions)
		if err != nil {
			return err
		}
		if !s.json {
			printGrowth(s.output, growth)
		}
		if !care.dryRun && !care.yes && growth.MovedKeys > 0 {
			err = s.confirm("Grow %s, and move %.0f%% of its keys?", growth.Topic, 100*growth.MovedShare)
		}
		if !care.dryRun && err == nil {
			err = tools.GrowTopic(s.ctx, s.kafka, growth.Topic, partitions)
		}
		if err != nil {
			return err
		}
		return s.result(struct {
			tools.Growth
			DryRun bool `json:"dry_run"`
		}{growth, care.dryRun}, func() { s.outcome(care.dryRun, "Topic %s now has %d partitions.", growth.Topic, partitions) })
	})
}

func printGrowth(o *output, g tools.Growth) {
	kind := "stored"
	if g.Sampled {
		kind = "sampled"
	}
	if g.Keys == 0 {
		o.line("No %s record of %s has a key, so none loses its order.", kind, g.Topic)
		return
	}
	o.line("Going from %d to %d partitions moves %.0f%% of the keys: %s of %s %s, under %s.",
		g.From, g.To, 100*g.MovedShare, tools.FormatCount(g.MovedKeys), tools.FormatCount(g.Keys), kind, g.Partitioner)
	if g.MovedKeys > 0 {
		o.line("A moved key's new records can be read before its old ones. To keep their order:")
		o.line("  klamm topic copy %s NEW --partitions %d", g.Topic, g.To)
	}
}

// outcome ends the output of a command that has --dry-run.
func (o *output) outcome(dryRun bool, format string, args ...any) {
	if dryRun {
		o.line("This was a dry run, so nothing was changed.")
		return
	}
	o.line(format, args...)
}

// moved is the JSON result of trim and seek.
type moved struct {
	Moves  []tools.Move `json:"moves"`
	DryRun bool         `json:"dry_run"`
}

func topicTrim() *cobra.Command {
	var until tools.Position
	var partitions []int32
	var care caution
	command := &cobra.Command{
		Use:        "trim TOPIC",
		SuggestFor: []string{"truncate", "purge", "clear"},
		Short:      "Delete a topic's oldest records",
		Long:       "Delete the records before a position, and keep the topic. On a terminal, it asks first.\n\n" + positionHelp,
		Example:    "  klamm topic trim orders --until 7d\n  klamm topic trim orders --until end --partition 0 --dry-run",
	}
	positionFlag(command, &until, "until", "delete the records before `POSITION`; end deletes all")
	partitionsFlag(command, &partitions)
	care.define(command)
	return define(command, func(s *session) error {
		if err := s.connectAfter(s.require("until")); err != nil {
			return err
		}
		moves, err := tools.PlanTrim(s.ctx, s.kafka, s.args[0], partitions, until)
		if err != nil {
			return err
		}
		var records int64
		var rows [][]any
		for _, m := range moves {
			records += m.To - m.From
			rows = append(rows, []any{m.Partition, m.From, m.To, tools.FormatCount(m.To - m.From)})
		}
		if !s.json {
			s.table("PARTITION|START|NEW START|RECORDS TO DELETE", rows)
		}
		acts := !care.dryRun && records > 0
		if acts && !care.yes && s.interactive() {
			err = s.confirm("Delete %s of %s?", tools.Plural(records, "record"), s.args[0])
		}
		if acts && err == nil {
			err = tools.Trim(s.ctx, s.kafka, moves)
		}
		if err != nil {
			return err
		}
		return s.result(moved{moves, care.dryRun}, func() { s.outcome(care.dryRun, "Deleted %s.", tools.Plural(records, "record")) })
	})
}

func topicCopy() *cobra.Command {
	var request tools.CopyRequest
	command := &cobra.Command{
		Use:        "copy TOPIC NEW",
		SuggestFor: []string{"cp", "clone", "repartition"},
		Short:      "Fill a new topic, with another partition count and each key's order kept",
		Long: "Create the topic NEW with the settings of TOPIC, and fill it with TOPIC's committed\n" +
			"records. Each key's order is kept, and so are headers, timestamps and tombstones.\n" +
			"It catches up with what is written meanwhile, and fails if that does not end. Stop the\n" +
			"producers before it ends: it cannot know of a record that comes later.",
		Example: "  klamm topic copy orders orders-wide --partitions 24",
	}
	newTopicFlags(command, &request.Target, "as TOPIC")
	partitionerFlag(command, &request.Partitioner, "the one that TOPIC's producers use")
	command.Flags().DurationVar(&request.Wait, "wait", 30*time.Second, "after the first pass, fail if TOPIC is still written after this `DURATION`")
	return define(command, connected(func(s *session) error {
		request.Source, request.Target.Name = s.args[0], s.args[1]
		request.Progress = func(done, total int64) { s.progress("Copying", done, total) }
		copied, err := tools.Copy(s.ctx, s.kafka, request)
		if err != nil {
			return err
		}
		if copied.PartitionerGuessed {
			s.note("Warning: the keys of %s do not show which partitioner its producers use. Those of %s must use %s; if they do not, copy again with --partitioner.",
				copied.Source, copied.Target, copied.Partitioner)
		}
		return s.result(copied, func() {
			s.line("Copied %s to %s, which has %s. Keys are placed by %s (%s).", tools.Plural(copied.Records, "record"),
				copied.Target, tools.Plural(copied.Partitions, "partition"), copied.Partitioner, copied.Partitioner.Clients())
		})
	}))
}
