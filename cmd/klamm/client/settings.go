package client

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

const unitsHelp = "A time or a size may have a unit, as in 7d or 1GiB."

func settingFlag(command *cobra.Command, settings map[string]string, help string) {
	command.Flags().FuncP("setting", "c", help, func(text string) error {
		name, value, err := splitPair(text)
		if err == nil {
			settings[name], err = tools.ParseSetting(name, value)
		}
		return err
	})
}

// alterFlags are the flags of a command that changes settings.
type alterFlags struct {
	request tools.SettingsRequest
	care    caution
}

func (f *alterFlags) define(command *cobra.Command) {
	f.request.Set = map[string]string{}
	settingFlag(command, f.request.Set, "set `NAME=VALUE`; repeatable")
	command.Flags().StringSliceVar(&f.request.Unset, "unset", nil, "return the setting `NAME` to what it inherits; repeatable")
	f.care.define(command)
}

func (f *alterFlags) isEmpty() bool { return len(f.request.Set)+len(f.request.Unset) == 0 }

// preview has the cluster check the changes, and shows them.
func (f *alterFlags) preview(s *session, of tools.Resource) ([]tools.SettingChange, error) {
	if f.isEmpty() {
		return []tools.SettingChange{}, nil
	}
	f.request.Of, f.request.DryRun = of, true
	changes, err := tools.AlterSettings(s.ctx, s.kafka, f.request)
	if err == nil && !s.json {
		printChanges(s.output, changes)
	}
	return changes, err
}

func printChanges(o *output, changes []tools.SettingChange) {
	var rows [][]any
	for _, c := range changes {
		from, to := "", "(unset)"
		if c.From != nil {
			from = tools.FormatSetting(c.Name, *c.From)
		}
		if c.To != nil {
			to = tools.FormatSetting(c.Name, *c.To)
		}
		rows = append(rows, []any{c.Name, from, to})
	}
	o.table("SETTING|FROM|TO", rows)
}

// apply follows preview.
func (f *alterFlags) apply(s *session, changes []tools.SettingChange) error {
	if f.isEmpty() || f.care.dryRun {
		return nil
	}
	mayDelete := slices.ContainsFunc(changes, func(c tools.SettingChange) bool {
		name := strings.TrimPrefix(c.Name, "log.")
		return strings.HasPrefix(name, "retention.") || name == "cleanup.policy"
	})
	if mayDelete && !f.care.yes && s.interactive() {
		if err := s.confirm("Records that the new settings do not keep will be deleted. Go on?"); err != nil {
			return err
		}
	}
	f.request.DryRun = false
	_, err := tools.AlterSettings(s.ctx, s.kafka, f.request)
	return err
}

// altered is the JSON result of a command that changes settings.
type altered struct {
	Changes []tools.SettingChange `json:"changes"`
	Plan    *tools.Rebalance      `json:"plan,omitempty"`
	DryRun  bool                  `json:"dry_run"`
}

func alterCommand(command *cobra.Command, resourceOf func(*session) (tools.Resource, error)) *cobra.Command {
	var f alterFlags
	command.SuggestFor = []string{"set", "config", "update", "edit"}
	f.define(command)
	return define(command, func(s *session) error {
		of, err := resourceOf(s)
		if f.isEmpty() {
			return Usage(s.cmd, "give --setting or --unset")
		}
		if err := s.connectAfter(err); err != nil {
			return err
		}
		changes, err := f.preview(s, of)
		if err == nil {
			err = f.apply(s, changes)
		}
		if err != nil {
			return err
		}
		return s.result(altered{Changes: changes, DryRun: f.care.dryRun}, func() {
			s.outcome(f.care.dryRun, "Changed %s of %v.", tools.Plural(len(changes), "setting"), of)
		})
	})
}

func settingsCommand(command *cobra.Command, resourceOf func(*session) (tools.Resource, error)) *cobra.Command {
	var defaults bool
	command.Flags().BoolVar(&defaults, "defaults", false, "also show the settings that nobody has set, as JSON always does")
	return define(command, func(s *session) error {
		of, err := resourceOf(s)
		if err := s.connectAfter(err); err != nil {
			return err
		}
		settings, err := tools.DescribeSettings(s.ctx, s.kafka, of)
		if err != nil {
			return err
		}
		return s.result(settings, func() {
			var rows [][]any
			for _, setting := range settings {
				if setting.Sensitive {
					setting.Value = tools.HiddenValue
				}
				if defaults || setting.Source != "default" {
					rows = append(rows, []any{setting.Name, tools.FormatSetting(setting.Name, setting.Value), setting.Source})
				}
			}
			s.list("SETTING|VALUE|SOURCE", rows, "Nothing is set for "+of.String()+".")
		})
	})
}

// list prints a table, or says that it would be empty.
func (o *output) list(heading string, rows [][]any, ifEmpty string) {
	if len(rows) == 0 {
		o.note("%s", ifEmpty)
		return
	}
	o.table(heading, rows)
}

func groupResource(s *session) (tools.Resource, error) {
	if err := notEmpty(s.args[0]); err != nil {
		return tools.Resource{}, Usage(s.cmd, "GROUP: %v", err)
	}
	return tools.GroupResource(s.args[0]), nil
}

func groupAlter() *cobra.Command {
	return alterCommand(&cobra.Command{
		Use:     "alter GROUP",
		Short:   "Change a group's settings",
		Long:    "Change a group's settings. The group need not exist yet. " + unitsHelp,
		Example: "  klamm group alter workers --setting share.auto.offset.reset=earliest",
	}, groupResource)
}

func groupSettings() *cobra.Command {
	return settingsCommand(&cobra.Command{
		Use: "settings GROUP", Short: "Show a group's settings", Example: "  klamm group settings workers --defaults",
	}, groupResource)
}
