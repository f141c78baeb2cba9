package client

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

func parseNodeID(text string) (int32, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, errors.New("a node's id is a number, as klamm cluster shows")
	}
	return int32(id), nil
}

func brokerResource(s *session) (tools.Resource, error) {
	if len(s.args) == 0 {
		return tools.ClusterResource(), nil
	}
	id, err := parseNodeID(s.args[0])
	if err != nil {
		err = Usage(s.cmd, "%v", err)
	}
	return tools.BrokerResource(id), err
}

func brokerFamily() *cobra.Command {
	alter := alterCommand(&cobra.Command{
		Use:   "alter [ID]",
		Short: "Change the settings of all brokers, or of one, while they run",
		Long: "Change the settings of all brokers, or of one, while they run. The cluster stores\n" +
			"them, and they override the brokers' files. " + unitsHelp,
		Example: "  klamm broker alter --setting log.retention.ms=14d\n  klamm broker alter 1 --unset message.max.bytes",
	}, brokerResource)
	settings := settingsCommand(&cobra.Command{
		Use:     "settings [ID]",
		Short:   "Show a broker's settings, or those that are stored for all brokers",
		Example: "  klamm broker settings\n  klamm broker settings 1 --defaults",
	}, brokerResource)
	return family("broker", "Show and change brokers' settings, and manage their disks",
		settings, alter, brokerDisks(), brokerMove())
}

func brokerDisks() *cobra.Command {
	return define(&cobra.Command{
		Use: "disks", Short: "Show each broker's log directories, how full they are, and the moves between them",
		Example: "  klamm broker disks",
	}, connected(func(s *session) error {
		disks, err := tools.Disks(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		var rows, moves [][]any
		var gap error
		for _, d := range disks {
			if d.Problem != "" {
				gap = Unreachable(errors.New("not every disk could be described; klamm doctor says more"))
			}
			if moves = append(moves, diskMoveRows(d.Broker, d.Incoming)...); d.IsCordoned {
				d.Path += " (cordoned)"
			}
			rows = append(rows, []any{
				d.Broker, d.Path, tools.FormatCount(d.Replicas), tools.FormatBytes(d.Bytes),
				tools.FormatBytes(d.FreeBytes), tools.FormatBytes(d.TotalBytes), d.Problem,
			})
		}
		return cmp.Or(s.result(disks, func() {
			s.table("BROKER|DIRECTORY|REPLICAS|SIZE|FREE|CAPACITY|PROBLEM", rows)
			if len(moves) > 0 {
				s.line("")
				s.table(diskMovesHeading, moves)
			}
		}), gap)
	}))
}
