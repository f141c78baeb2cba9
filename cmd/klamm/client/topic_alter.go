package client

import (
	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/balance"
)

func topicAlter() *cobra.Command {
	var f alterFlags
	var mover mover
	request := tools.RebalanceRequest{Goal: balance.Least}
	command := &cobra.Command{
		Use:        "alter TOPIC",
		SuggestFor: []string{"set", "config", "alter-config", "update", "edit"},
		Short:      "Change a topic's settings, or its number of replicas",
		Long: "Change a topic's settings, or its number of replicas. " + unitsHelp + "\n" +
			"On a terminal, it asks before it changes retention. With --replicas, it asks, and then\n" +
			"moves replicas as klamm cluster rebalance does.",
		Example: "  klamm topic alter orders --setting retention.ms=30d --unset segment.bytes\n" +
			"  klamm topic alter orders --replicas 1 --dry-run",
	}
	countFlagP(command, &request.Replicas, "replicas", "r", "keep `N` replicas of each partition")
	f.define(command)
	mover.define(command, &f.care)
	return define(command, func(s *session) (err error) {
		if request.Topic = s.args[0]; f.isEmpty() && request.Replicas == 0 {
			return Usage(s.cmd, "give --setting, --unset or --replicas")
		}
		if err := s.connect(); err != nil {
			return err
		}
		if _, err := tools.PartitionCount(s.ctx, s.kafka, request.Topic); err != nil {
			return err
		}
		result := altered{DryRun: f.care.dryRun}
		if result.Changes, err = f.preview(s, tools.TopicResource(request.Topic)); err != nil {
			return err
		}
		if request.Replicas > 0 { // First, since a higher min.insync.replicas may need them.
			if result.Plan, err = mover.run(s, request); err != nil {
				return err
			}
		}
		if err := f.apply(s, result.Changes); err != nil {
			return err
		}
		return s.result(result, func() { s.outcome(f.care.dryRun, "Changed topic %s.", request.Topic) })
	})
}
