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
	if err := commandFor(os.Args[1:]).Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "klamm:", err)
		os.Exit(client.ExitStatus(err))
	}
}

// commandFor spares a broker's start the making of the other commands and their hundreds of flags.
func commandFor(args []string) *cobra.Command {
	if len(args) == 0 || args[0] == "serve" || args[0] == "testbed" {
		return newServingCommand()
	}
	return newRootCommand()
}

func newServingCommand() *cobra.Command {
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
	root.AddCommand(newServeCommand(), newTestbedCommand())
	return root
}

func newRootCommand() *cobra.Command {
	root := newServingCommand()
	root.AddCommand(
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
