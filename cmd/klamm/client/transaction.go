package client

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

func transactionFamily() *cobra.Command {
	command := family("transaction", "List and abort open transactions", transactionList(), transactionAbort())
	command.Aliases = []string{"txn"}
	return command
}

func printTransactions(o *output, open []tools.Transaction) {
	var rows [][]any
	for _, t := range open {
		var partitions []string
		for _, topic := range slices.Sorted(maps.Keys(t.Partitions)) {
			partitions = append(partitions, topic+":"+tools.FormatNumbers(t.Partitions[topic]))
		}
		age, timeout := "", ""
		if t.StartedMs >= 0 {
			age = max(0, time.Since(time.UnixMilli(t.StartedMs))).Round(time.Second).String()
		}
		if t.TimeoutMs != tools.Unknown {
			timeout = (time.Duration(t.TimeoutMs) * time.Millisecond).String()
		}
		rows = append(rows, []any{t.ID, t.State, t.ProducerID, age, timeout, strings.Join(partitions, " ")})
	}
	o.list("ID|STATE|PRODUCER|AGE|TIMEOUT|PARTITIONS", rows, "No transaction is open.")
}

func transactionList() *cobra.Command {
	return define(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Example: "  klamm transaction list",
		Short: "List the open transactions, and those that hang because no coordinator knows them",
	}, connected(func(s *session) error {
		open, err := tools.Transactions(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		hanging, missing := tools.HangingTransactions(s.ctx, s.kafka)
		if open = append(open, hanging...); missing != nil && len(open) == 0 {
			return missing
		}
		return errors.Join(s.result(open, func() { printTransactions(s.output, open) }), missing)
	}))
}

func transactionAbort() *cobra.Command {
	var topic string
	var care caution
	command := &cobra.Command{
		Use:   "abort [ID]",
		Short: "Abort a transaction by its id, or those that hang in a topic",
		Long: "Abort the open transaction with this transactional id, which also fences its producer.\n" +
			"With --hanging, abort those in a topic that no coordinator knows. Do that as a user who\n" +
			"may describe every transactional id, or others' transactions seem to hang. It asks first.",
		Example: "  klamm transaction abort billing-1",
	}
	command.Flags().StringVar(&topic, "hanging", "", "abort the transactions that hang in `TOPIC`")
	care.define(command)
	return define(command, func(s *session) error {
		if (len(s.args) == 0) == (topic == "") {
			return Usage(s.cmd, "give either an ID or --hanging")
		}
		if err := s.connect(); err != nil {
			return err
		}
		open, err := chooseTransactions(s, topic)
		if err != nil {
			return err
		}
		if !s.json {
			printTransactions(s.output, open)
		}
		err = care.act(s, "Abort "+tools.Plural(len(open), "transaction")+"?", func() (err error) {
			for _, t := range open {
				err = errors.Join(err, tools.AbortTransaction(s.ctx, s.kafka, t))
			}
			return err
		})
		if err != nil {
			return err
		}
		return s.result(map[string]any{"aborted": open, "dry_run": care.dryRun}, func() {
			s.outcome(care.dryRun, "Aborted %s.", tools.Plural(len(open), "transaction"))
		})
	})
}

func chooseTransactions(s *session, hangingIn string) ([]tools.Transaction, error) {
	if hangingIn == "" {
		t, err := tools.FindTransaction(s.ctx, s.kafka, s.args[0])
		return []tools.Transaction{t}, err
	}
	if _, err := tools.PartitionCount(s.ctx, s.kafka, hangingIn); err != nil {
		return nil, err
	}
	hanging, err := tools.HangingTransactions(s.ctx, s.kafka, hangingIn)
	if err == nil && len(hanging) == 0 {
		err = NotFound(errors.New("no transaction hangs there"))
	}
	return hanging, err
}
