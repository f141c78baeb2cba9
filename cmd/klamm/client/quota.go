package client

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

const entityHelp = "An ENTITY is user=NAME, client-id=NAME, both with a comma, or ip=ADDRESS. Without =NAME,\n" +
	"it is the default for each that has no quota of its own."

func quotaFamily() *cobra.Command {
	return family("quota", "List, set and delete limits on clients' traffic", quotaList(), quotaSet(), quotaDelete())
}

func formatLimit(limit float64) string { return strconv.FormatFloat(limit, 'f', -1, 64) }

func quotaList() *cobra.Command {
	return define(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the quotas", Example: "  klamm quota list",
	}, connected(func(s *session) error {
		quotas, err := tools.Quotas(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, q := range quotas {
			for _, name := range slices.Sorted(maps.Keys(q.Limits)) {
				rows = append(rows, []any{q.Entity, name, tools.FormatSetting(name, formatLimit(q.Limits[name]))})
			}
		}
		return s.result(quotas, func() { s.list("ENTITY|QUOTA|LIMIT", rows, "There are no quotas.") })
	}))
}

func quotaSet() *cobra.Command {
	command := &cobra.Command{
		Use:        "set ENTITY QUOTA=LIMIT...",
		SuggestFor: []string{"add", "create", "alter"},
		Short:      "Set quotas",
		Long: "Set quotas. A user or a client id can have producer_byte_rate, consumer_byte_rate and\n" +
			"request_percentage on each broker, and controller_mutation_rate in the whole cluster.\n" +
			"An address can have connection_creation_rate on each broker. Rates are for a second.\n\n" + entityHelp,
		Example: "  klamm quota set user=alice producer_byte_rate=10MiB\n  klamm quota set client-id consumer_byte_rate=50MiB",
	}
	return quotaChange(command, func(s *session, request *tools.QuotaRequest, _ map[string]float64) error {
		for _, pair := range s.args[1:] {
			name, value, err := splitPair(pair)
			if err == nil {
				value, err = tools.ParseSetting(name, value)
			}
			if err != nil {
				return Usage(s.cmd, "%q: %v", pair, err)
			}
			limit, err := strconv.ParseFloat(value, 64)
			if request.Set[name] = limit; err != nil || math.IsNaN(limit) || math.IsInf(limit, 0) {
				return Usage(s.cmd, "%q: the limit must be a number", pair)
			}
		}
		return nil
	})
}

func quotaDelete() *cobra.Command {
	command := &cobra.Command{
		Use:        "delete ENTITY [QUOTA...]",
		SuggestFor: []string{"rm", "remove", "unset"},
		Short:      "Delete some of an entity's quotas, or all",
		Example:    "  klamm quota delete user=alice",
	}
	return quotaChange(command, func(s *session, request *tools.QuotaRequest, before map[string]float64) error {
		if request.Unset = s.args[1:]; len(request.Unset) == 0 {
			request.Unset = slices.Collect(maps.Keys(before))
		}
		if len(before) == 0 || slices.ContainsFunc(request.Unset, func(name string) bool { return before[name] == 0 }) {
			return NotFound(errors.New("there is no such quota; klamm quota list shows those that exist"))
		}
		return nil
	})
}

// quotaChange completes a command whose fill turns its arguments into a request.
func quotaChange(
	command *cobra.Command, fill func(s *session, request *tools.QuotaRequest, before map[string]float64) error,
) *cobra.Command {
	request := tools.QuotaRequest{Set: map[string]float64{}}
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show what would happen")
	return define(command, func(s *session) (err error) {
		if request.Entity, err = tools.ParseQuotaEntity(s.args[0]); err != nil {
			return Usage(s.cmd, "%v", err)
		}
		if err := s.connect(); err != nil {
			return err
		}
		quotas, err := tools.Quotas(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		before := tools.LimitsOf(quotas, request.Entity)
		if err := fill(s, &request, before); err != nil {
			return err
		}
		if err := tools.AlterQuota(s.ctx, s.kafka, request); err != nil {
			return err
		}
		changes := quotaChanges(request, before)
		return s.result(altered{Changes: changes, DryRun: request.DryRun}, func() {
			printChanges(s.output, changes)
			s.outcome(request.DryRun, "Changed %s of %v.", tools.Plural(len(changes), "quota"), request.Entity)
		})
	})
}

func quotaChanges(request tools.QuotaRequest, before map[string]float64) (changes []tools.SettingChange) {
	limitIn := func(limits map[string]float64, name string) *string {
		if limit, has := limits[name]; has {
			return new(formatLimit(limit))
		}
		return nil
	}
	for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(request.Unset), maps.Keys(request.Set)))) {
		changes = append(changes, tools.SettingChange{Name: name, From: limitIn(before, name), To: limitIn(request.Set, name)})
	}
	return changes
}
