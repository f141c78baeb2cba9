package client

import (
	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

func brokerMove() *cobra.Command {
	var care caution
	var request tools.DiskMoveRequest
	command := &cobra.Command{
		Use:   "move ID",
		Short: "Move replicas between a broker's disks, while they serve",
		Long: "Move replicas between a broker's disks, while they serve. It shows its plan, asks, and\n" +
			"ends when the moves have. If you interrupt it, they go on, and klamm broker disks shows\n" +
			"them. The broker's replica.alter.log.dirs.io.max.bytes.per.second limits their speed.",
		Example: "  klamm broker move 1 --topic orders --to /disk2/klamm\n" +
			"  klamm broker move 1 --from /disk1/klamm --yes\n  klamm broker move 1 --cancel",
	}
	flags := command.Flags()
	flags.StringVar(&request.Topic, "topic", "", "only the replicas of `TOPIC`")
	partitionsFlag(command, &request.Partitions)
	flags.StringVar(&request.From, "from", "", "only the replicas in `DIRECTORY`")
	flags.StringVar(&request.To, "to", "", "move them to `DIRECTORY`; without it, to those with the most room")
	flags.BoolVar(&request.Cancel, "cancel", false, "end the moves under way; those replicas stay where they were")
	care.define(command)
	return define(command, func(s *session) (err error) {
		request.Broker, err = parseNodeID(s.args[0])
		switch {
		case err != nil:
			return Usage(s.cmd, "%v", err)
		case request.Topic == "" && request.Partitions != nil:
			return Usage(s.cmd, "--partition needs --topic")
		case request.Topic == "" && request.From == "" && !request.Cancel:
			return Usage(s.cmd, "give --topic, --from or --cancel")
		}
		if err := s.connect(); err != nil {
			return err
		}
		return moveBetweenDisks(s, request, care)
	})
}

func moveBetweenDisks(s *session, request tools.DiskMoveRequest, care caution) error {
	moves, err := tools.PlanDiskMoves(s.ctx, s.kafka, request)
	if err != nil {
		return err
	}
	verb, done, what := "Move", "Moved", tools.Plural(len(moves), "replica")
	deed := func() error { return runDiskMoves(s, request.Broker, moves) }
	if request.Cancel {
		verb, done, what = "Cancel", "Cancelled", tools.Plural(len(moves), "move")
		deed = func() error { return tools.CancelDiskMoves(s.ctx, s.kafka, request.Broker, moves) }
	}
	if len(moves) > 0 {
		if !s.json {
			s.table(diskMovesHeading, diskMoveRows(request.Broker, moves))
		}
		if err := care.act(s, verb+" "+what+"?", deed); err != nil {
			return err
		}
	}
	return s.result(map[string]any{"moves": moves, "cancelled": request.Cancel, "dry_run": care.dryRun}, func() {
		s.outcome(care.dryRun, "%s %s.", done, what)
	})
}

func runDiskMoves(s *session, broker int32, moves []tools.DiskMove) error {
	if err := tools.StartDiskMoves(s.ctx, s.kafka, broker, moves); err != nil {
		return err
	}
	var total int64
	for _, m := range moves {
		total += m.Bytes
	}
	err := tools.AwaitDiskMoves(s.ctx, s.kafka, broker, moves, func(left []tools.DiskMove) {
		done := total
		for _, m := range left {
			done -= max(0, m.Bytes-m.CopiedBytes)
		}
		s.progress(tools.Plural(len(left), "move")+" left", max(0, done), total+1)
	})
	if s.ctx.Err() != nil {
		s.note("The moves go on. klamm broker disks shows them, and --cancel ends them.")
	}
	return err
}

const diskMovesHeading = "BROKER|TOPIC|PARTITION|FROM|TO|COPIED|OF"

func diskMoveRows(broker int32, moves []tools.DiskMove) (rows [][]any) {
	for _, m := range moves {
		rows = append(rows, []any{
			broker, m.Topic, m.Partition, m.From, m.To, tools.FormatBytes(m.CopiedBytes), tools.FormatBytes(m.Bytes),
		})
	}
	return rows
}
