package client

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/inspect"
)

func cluster() *cobra.Command {
	return define(&cobra.Command{
		Use:        "cluster",
		SuggestFor: []string{"brokers", "status"},
		Short:      "Show the brokers, and what each leads and holds",
		Example:    "  klamm cluster",
	}, connected(func(s *session) error {
		c, err := inspect.Cluster(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		return s.result(c, func() {
			s.table("", [][]any{
				{"Cluster", c.ID}, {"Topics", inspect.FormatCount(c.Topics)},
				{"Partitions", fmt.Sprintf("%s (%d under-replicated, %d offline)", inspect.FormatCount(c.Partitions), c.UnderReplicated, c.Offline)},
			})
			var rows [][]any
			for _, b := range c.Brokers {
				rows = append(rows, []any{b.ID, b.Address, b.Rack, inspect.FormatCount(b.Leaders), inspect.FormatCount(b.Replicas), inspect.FormatBytes(b.Bytes)})
			}
			s.line("")
			s.table("BROKER|ADDRESS|RACK|LEADERS|REPLICAS|SIZE", rows)
		})
	}))
}
