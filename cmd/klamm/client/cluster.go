package client

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools"
)

func cluster() *cobra.Command {
	command := define(&cobra.Command{
		Use:        "cluster",
		SuggestFor: []string{"brokers", "status"},
		Short:      "Show the cluster's health, and what each broker leads and holds",
		Long: "Show the cluster's health, and what each broker leads and holds.\n" +
			"Its own commands are rebalance, moves, elect, wait, promote, demote and retire.",
		Example: "  klamm cluster",
	}, connected(func(s *session) error {
		c, err := tools.Cluster(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		err = s.result(c, func() { printCluster(s.output, c) })
		if err == nil && c.Health.Verdict.Count(health.NoQuorum)+c.Health.Verdict.Count(health.BrokerUnreachable) > 0 {
			return Unreachable(errors.New("a part of the cluster does not answer; klamm doctor says more"))
		}
		return err
	}))
	command.AddCommand(clusterRebalance(), clusterMoves(), clusterElect(), clusterWait(),
		clusterPromote(), clusterDemote(), clusterRetire())
	return command
}

func printCluster(o *output, c tools.ClusterSummary) {
	states := []string{}
	for _, state := range health.States() {
		if count := c.States[state]; count > 0 {
			states = append(states, fmt.Sprintf("%s: %s", state, tools.FormatCount(count)))
		}
	}
	partitions := tools.FormatCount(c.Partitions)
	if len(states) > 0 {
		partitions += " (" + strings.Join(states, ", ") + ")"
	}
	o.table("", [][]any{
		{"Cluster", c.ID}, {"Health", c.Health.Status}, {"Quorum", c.Health.Quorum},
		{"Topics", tools.FormatCount(c.Topics)}, {"Partitions", partitions},
	})
	var rows [][]any
	for _, b := range c.Brokers {
		rows = append(rows, []any{
			b.ID, b.Address, b.Rack, tools.FormatCount(b.Leaders), tools.FormatCount(b.Replicas), tools.FormatBytes(b.Bytes), b.State,
		})
	}
	o.line("")
	o.table("BROKER|ADDRESS|RACK|LEADERS|REPLICAS|SIZE|STATE", rows)
	if len(c.Health.Conditions)+len(c.Health.Unknown) > 0 {
		o.line("")
	}
	for _, condition := range c.Health.Conditions {
		o.paragraph(severityLead(condition.Severity), condition.Summary+".")
	}
	for _, gap := range c.Health.Unknown {
		o.paragraph(severityLead(health.Unknown), gap)
	}
}

func severityLead(severity health.Severity) string {
	return fmt.Sprintf("%-10s", strings.ToUpper(string(severity)))
}
