package client

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/balance"
)

func clusterRebalance() *cobra.Command {
	var care caution
	var mover mover
	var cancel bool
	request := tools.RebalanceRequest{Goal: balance.Even}
	command := &cobra.Command{
		Use:        "rebalance",
		SuggestFor: []string{"reassign", "drain"},
		Short:      "Spread replicas and leaders evenly over the brokers and racks",
		Long: "Spread replicas and leaders evenly over the brokers and racks. It shows its plan, asks,\n" +
			"and ends when the moves have. If you interrupt it, they go on: run it again to wait for\n" +
			"them or to change --throttle. At the end it removes the throttle.",
		Example: "  klamm cluster rebalance --dry-run\n  klamm cluster rebalance --throttle 50MiB --yes\n  klamm cluster rebalance --cancel --yes",
	}
	command.Flags().Func("drain", "leave nothing on broker `ID`, which may be down; repeatable, or a list", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			id, err := parseNodeID(text)
			if request.Drain = append(request.Drain, id); err != nil {
				return err
			}
		}
		return nil
	})
	mover.define(command, &care)
	command.Flags().BoolVar(&cancel, "cancel", false, "end the moves under way; those partitions keep their old replicas")
	care.define(command)
	return define(command, func(s *session) error {
		if err := s.connectAfter(s.exclude("cancel", "drain"), s.exclude("cancel", "throttle")); err != nil {
			return err
		}
		if cancel {
			return cancelMoves(s, care)
		}
		for _, id := range request.Drain {
			if _, err := tools.DescribeNode(s.ctx, s.kafka, id); err != nil {
				return err
			}
		}
		return rebalance(s, &mover, request)
	})
}

func rebalance(s *session, m *mover, request tools.RebalanceRequest) error {
	if err := m.resume(s); err != nil {
		return err
	}
	plan, err := m.run(s, request)
	if err == nil && len(plan.Moves) == 0 && !m.care.dryRun { // An interrupted run has not elected them.
		_, err = electLeaders(s, "")
	}
	if err != nil {
		return err
	}
	return s.result(struct {
		*tools.Rebalance
		DryRun bool `json:"dry_run"`
	}{plan, m.care.dryRun}, func() {
		if len(plan.Moves) == 0 {
			s.line("The cluster is even, so nothing needs to move.")
			return
		}
		s.outcome(m.care.dryRun, "Changed %s.", tools.Plural(len(plan.Moves), "partition"))
	})
}

func cancelMoves(s *session, care caution) error {
	moves, err := tools.Reassignments(s.ctx, s.kafka)
	if err != nil {
		return err
	}
	if !s.json {
		printMoves(s.output, moves)
	}
	care.yes = care.yes || len(moves) == 0
	err = care.act(s, "Cancel "+tools.Plural(len(moves), "move")+"?", func() error {
		if err := tools.CancelReassignments(s.ctx, s.kafka, moves); err != nil {
			return err
		}
		return tools.Unthrottle(s.ctx, s.kafka)
	})
	if err != nil {
		return err
	}
	return s.result(map[string]any{"cancelled": moves, "dry_run": care.dryRun}, func() {
		s.outcome(care.dryRun, "Cancelled %s.", tools.Plural(len(moves), "move"))
	})
}

func printMoves(o *output, moves []tools.Reassignment) {
	var rows [][]any
	for _, m := range moves {
		rows = append(rows, []any{
			m.Topic, m.Partition, tools.FormatNumbers(m.From), tools.FormatNumbers(m.To),
			tools.FormatBytes(m.CopiedBytes), tools.FormatBytes(m.Bytes),
		})
	}
	o.list("TOPIC|PARTITION|FROM|TO|COPIED|OF", rows, "No partition is being moved.")
}

func clusterMoves() *cobra.Command {
	return define(&cobra.Command{
		Use: "moves", Short: "Show the moves under way, and how far they have got", Example: "  klamm cluster moves",
	}, connected(func(s *session) error {
		moves, err := tools.Reassignments(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		return s.result(moves, func() { printMoves(s.output, moves) })
	}))
}

func clusterElect() *cobra.Command {
	return define(&cobra.Command{
		Use: "elect", Short: "Return each partition's leadership to its first replica", Example: "  klamm cluster elect",
	}, connected(func(s *session) error {
		election, err := electLeaders(s, "")
		if err != nil {
			return err
		}
		err = s.result(election, func() { s.line("Changed the leader of %s.", tools.Plural(election.Elected, "partition")) })
		if err == nil && election.Unavailable > 0 {
			return Unreachable(errors.New("run it again after klamm cluster wait"))
		}
		return err
	}))
}
