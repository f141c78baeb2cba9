package client

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func profileFamily() *cobra.Command {
	return family("profile", "Keep the connection flags of several clusters under names",
		profileList(), profileSet(), profileUse(), profileDelete())
}

// withProfiles completes a command that connects to nothing.
func withProfiles(command *cobra.Command, run func(*session, *profiles) error) *cobra.Command {
	var asJSON bool
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Args = checkArgs
	command.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return Usage(cmd, "%v", err) })
	command.RunE = func(cmd *cobra.Command, args []string) error {
		s := session{output: newOutput(cmd, asJSON), ctx: cmd.Context(), cmd: cmd, args: args}
		p, err := loadProfiles()
		if err == nil {
			err = run(&s, &p)
		}
		return s.finish(err)
	}
	return command
}

func (s *session) saveProfiles(p *profiles, format string, args ...any) error {
	if err := p.save(); err != nil {
		return err
	}
	return s.result(p, func() { s.line(format, args...) })
}

func profileList() *cobra.Command {
	return withProfiles(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the profiles", Example: "  klamm profile list",
	}, func(s *session, p *profiles) error {
		var rows [][]any
		for _, name := range slices.Sorted(maps.Keys(p.Flags)) {
			var flags []string
			for _, flag := range slices.Sorted(maps.Keys(p.Flags[name])) {
				flags = append(flags, "--"+flag+"="+p.Flags[name][flag])
			}
			rows = append(rows, []any{name, map[bool]string{true: "yes"}[name == p.Current], strings.Join(flags, " ")})
		}
		return s.result(p, func() {
			s.list("PROFILE|IN USE|FLAGS", rows, "There are no profiles. klamm profile set NAME makes one.")
		})
	})
}

// recorded notes what a flag is set to. A file's path is made to hold in any directory.
type recorded struct {
	pflag.Value
	name   string
	isFile bool
	into   map[string]string
}

func (r recorded) Set(text string) (err error) {
	if r.isFile {
		if text, err = filepath.Abs(text); err != nil {
			return err
		}
	}
	r.into[r.name] = text
	return r.Value.Set(text)
}

func profileSet() *cobra.Command {
	command := &cobra.Command{
		Use:        "set NAME",
		SuggestFor: []string{"create", "add"},
		Short:      "Store the given connection flags under a name",
		Long: "Store the given connection flags under a name, in place of what it had. A profile holds\n" +
			"no password: that comes from $" + passwordVariable + ", or from a file that a flag names.",
		Example: "  klamm profile set staging -b kafka.example.com:9093 --tls --user alice",
	}
	values := map[string]string{}
	new(connection).define(command)
	command.PreRunE = nil // The profile in use is no part of a new one.
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "profile" { // That one sets the others, and so copies a profile.
			flag.Value = recorded{flag.Value, flag.Name, strings.Contains(flag.Usage, "`FILE`"), values}
		}
	})
	return withProfiles(command, func(s *session, p *profiles) error {
		if notEmpty(s.args[0]) != nil || values["bootstrap"] == "" && values["command-config"] == "" {
			return Usage(s.cmd, "give a name, and the cluster's address with --bootstrap")
		}
		if strings.Contains(values["user"], ":") {
			return Usage(s.cmd, "a profile holds no password; give only --user NAME, and set $%s when you use it", passwordVariable)
		}
		p.Flags[s.args[0]] = values
		return s.saveProfiles(p, "Stored profile %s. Choose it with --profile, or klamm profile use.", s.args[0])
	})
}

func profileUse() *cobra.Command {
	return withProfiles(&cobra.Command{
		Use:     "use [NAME]",
		Short:   "Choose the profile for commands that name no cluster, or without NAME, none",
		Example: "  klamm profile use staging\n  klamm profile use",
	}, func(s *session, p *profiles) error {
		if len(s.args) == 0 {
			p.Current = ""
			return s.saveProfiles(p, "No profile is in use.")
		}
		if _, err := p.find(s.args[0]); err != nil {
			return err
		}
		p.Current = s.args[0]
		return s.saveProfiles(p, "Profile %s is in use.", p.Current)
	})
}

func profileDelete() *cobra.Command {
	return withProfiles(&cobra.Command{
		Use: "delete NAME", SuggestFor: []string{"rm", "remove"}, Short: "Delete a profile", Example: "  klamm profile delete staging",
	}, func(s *session, p *profiles) error {
		name := s.args[0]
		if _, err := p.find(name); err != nil {
			return err
		}
		if delete(p.Flags, name); p.Current == name {
			p.Current = ""
		}
		return s.saveProfiles(p, "Deleted profile %s.", name)
	})
}
