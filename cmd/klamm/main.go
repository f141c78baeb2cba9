// Klamm is a Kafka-compatible broker in one binary. Run "klamm help" for its
// commands; with none, it serves.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/cmd/klamm/client"
)

func main() {
	adoptContainerMemoryLimit()
	spaceOutCollections()
	if err := newRootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "klamm:", err)
		os.Exit(client.ExitStatus(err))
	}
}

func newRootCommand() *cobra.Command {
	root := newServeCommand()
	root.Use = "klamm [server.properties]"
	root.Short = "A Kafka-compatible broker in one binary"
	root.Long = "Klamm is a Kafka-compatible broker in one binary. With no command, it serves."
	root.SilenceErrors, root.SilenceUsage = true, true
	offerVersionFlag(root)
	root.Args = propertiesOrCommand
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		newServeCommand(),
		newTestbedCommand(),
		newHealthCommand(),
		newConsoleCommand(),
		newFaultCommand(),
		newLogCommand(),
		newVersionCommand(),
		client.Scripts(),
	)
	root.AddCommand(client.Commands()...)
	return root
}

// propertiesOrCommand tells a mistyped command from a settings file.
func propertiesOrCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if _, err := os.Stat(args[0]); err == nil {
		return cobra.MaximumNArgs(1)(root, args)
	}
	root.SuggestionsMinimumDistance = 2
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("%q is neither a command nor a file; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("%q is neither a command nor a file; see klamm --help", args[0])
}
