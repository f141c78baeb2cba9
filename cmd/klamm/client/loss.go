package client

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

func acceptLoss() *cobra.Command {
	var partitions []int32
	var care caution
	command := &cobra.Command{
		Use:   "accept-loss [TOPIC...]",
		Short: "Give up the missing records of partitions that have no leader",
		Long: "Show the partitions that have no leader although a replica is running, and what each\n" +
			"replica still holds. Then ask, and let one lead by an unclean election. Records that it\n" +
			"lacks are lost, and their offsets are used again. If the disk or the broker that has\n" +
			"them can be brought back, do that instead: the partitions then resume by themselves.\n" +
			"A partition with a stopped or offline replica is included only if its topic is named.",
		Example: "  klamm accept-loss --dry-run\n  klamm accept-loss orders --partition 0 --yes",
	}
	partitionsFlag(command, &partitions)
	care.define(command)
	return define(command, connected(func(s *session) error {
		losses, err := tools.PlanLoss(s.ctx, s.kafka, s.args, partitions)
		if err != nil {
			return err
		}
		if len(s.args) == 0 {
			losses = s.withoutAbsent(losses)
		}
		if !s.json && len(losses) > 0 {
			printLosses(s.output, losses)
		}
		count, acts := tools.Plural(len(losses), "partition"), !care.dryRun && len(losses) > 0
		if acts && !care.yes {
			err = s.confirm("Give up every other record of %s?", count)
		}
		if acts && err == nil {
			err = tools.AcceptLoss(s.ctx, s.kafka, losses)
		}
		if err != nil {
			return err
		}
		return s.result(map[string]any{"losses": losses, "dry_run": care.dryRun}, func() {
			if len(losses) == 0 {
				s.line("No partition is waiting for a loss to be accepted.")
			} else {
				s.outcome(care.dryRun, "Elected a leader for %s.", count)
			}
		})
	}))
}

// withoutAbsent keeps a broker that is only restarting from losing its records in a sweep.
func (s *session) withoutAbsent(losses []tools.Loss) []tools.Loss {
	return slices.DeleteFunc(losses, func(loss tools.Loss) bool {
		if len(loss.Absent) > 0 {
			s.note("Leaving out %s-%d, which may have more on broker %s; name the topic to include it.",
				loss.Topic, loss.Partition, tools.FormatNumbers(loss.Absent))
		}
		return len(loss.Absent) > 0
	})
}

func printLosses(o *output, losses []tools.Loss) {
	var rows [][]any
	for _, loss := range losses {
		var remains []string
		for _, r := range loss.Remains {
			size := "an unknown amount"
			if r.Bytes != tools.Unknown {
				size = tools.FormatBytes(r.Bytes)
			}
			remains = append(remains, fmt.Sprintf("%s on broker %d", size, r.Broker))
		}
		rows = append(rows, []any{loss.Topic, loss.Partition, strings.Join(remains, ", "), tools.FormatNumbers(loss.Absent)})
	}
	o.table("TOPIC|PARTITION|WHAT REMAINS|ABSENT REPLICAS", rows)
}
