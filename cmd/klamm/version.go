package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker for builds that Go cannot name from version control.
var version string

type buildDescription struct {
	Version    string `json:"version"`
	Commit     string `json:"commit,omitempty"`
	CommitTime string `json:"commit_time,omitempty"`
	Modified   bool   `json:"modified"`
	Go         string `json:"go"`
	OS         string `json:"os"`
	Arch       string `json:"arch"`
}

func describeBuild() buildDescription {
	build := buildDescription{Version: version, Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		if info.Main.Version != "(devel)" {
			build.Version = cmp.Or(version, info.Main.Version)
		}
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				build.Commit = setting.Value
			case "vcs.time":
				build.CommitTime = setting.Value
			case "vcs.modified":
				build.Modified = setting.Value == "true"
			}
		}
	}
	build.Version = cmp.Or(build.Version, "devel")
	return build
}

func (b buildDescription) String() string {
	commit := ""
	if b.Commit != "" {
		commit = fmt.Sprintf("commit %.12s, ", b.Commit)
	}
	if b.Modified {
		commit += "modified, "
	}
	return fmt.Sprintf("klamm %s (%s%s, %s/%s)", b.Version, commit, b.Go, b.OS, b.Arch)
}

func newVersionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "version",
		Short: "Name this build",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(describeBuild())
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), describeBuild())
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// offerVersionFlag does without cobra's templates. A program that runs a text/template can call any
// method by name, so the linker would keep them all: megabytes more to map at each start.
func offerVersionFlag(root *cobra.Command) {
	isAsked, run := root.Flags().BoolP("version", "v", false, "name this build"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*isAsked {
			return run(cmd, args)
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), describeBuild())
		return err
	}
}
