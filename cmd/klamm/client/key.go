package client

import (
	"encoding/base64"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/protocol/partitioner"
)

func key() *cobra.Command {
	var partitions int32
	var topic string
	var encoded bool
	command := &cobra.Command{
		Use:   "key KEY",
		Short: "Show the partition in which each family of clients puts a key",
		Long: "Show the partition in which each family of clients puts a key by default. They\n" +
			"disagree, so producers of two families that share a topic break its keys' order.\n" +
			"With --partitions, it needs no cluster.",
		Example: "  klamm key customer-42 --partitions 12\n  klamm key customer-42 --topic orders --json",
	}
	countFlag(command, &partitions, "partitions", "among `N` partitions")
	command.Flags().StringVar(&topic, "topic", "", "among the partitions of `TOPIC`")
	command.Flags().BoolVar(&encoded, "base64", false, "KEY is binary, and written in base64")
	return define(command, func(s *session) error {
		err := s.require("partitions", "topic")
		if err != nil {
			return err
		}
		key, field := []byte(s.args[0]), "key"
		if encoded {
			if key, err = base64.StdEncoding.DecodeString(s.args[0]); err != nil {
				return Usage(s.cmd, "%q is not padded, standard base64", s.args[0])
			}
			field = "key_base64"
		}
		if partitions == 0 {
			if err := s.connect(); err != nil {
				return err
			}
			if partitions, err = tools.PartitionCount(s.ctx, s.kafka, topic); err != nil {
				return err
			}
		}
		result := map[string]any{field: s.args[0], "partitions": partitions}
		var rows [][]any
		for _, p := range partitioner.All() {
			var place, shown any = nil, "any"
			if p.Hashes(key) {
				place = p.Partition(key, partitions)
				shown = place
			}
			result[string(p)], rows = place, append(rows, []any{p, shown, p.Clients()})
		}
		return s.result(result, func() { s.table("PARTITIONER|PARTITION|DEFAULT OF", rows) })
	})
}
