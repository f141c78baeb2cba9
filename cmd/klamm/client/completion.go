package client

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// completionTimeout is as long as a shell may be kept waiting.
const completionTimeout = 3 * time.Second

// defineCompletion offers the cluster's own names for TOPIC and GROUP, and the choices of flags.
func defineCompletion(command *cobra.Command, c *connection) {
	topics, groups := c.completer(tools.TopicNames), c.completer(tools.GroupNames)
	command.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		names := argumentNames(cmd)
		if len(args) >= len(names) && !strings.Contains(cmd.Use, "...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		switch strings.Trim(names[min(len(args), len(names)-1)], "[].") {
		case "TOPIC":
			return topics(cmd, args, typed)
		case "GROUP":
			return groups(cmd, args, typed)
		case "FILE":
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	choices := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	for flag, complete := range map[string]cobra.CompletionFunc{
		"topic": topics, "from": choices("start", "end"), "until": choices("start", "end"), "to": choices("start", "end"),
		"partitioner": choices("murmur2", "crc32", "fnv1a"), "compression": choices(tools.Codecs()...),
		"sasl-mechanism": choices("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
	} {
		if command.Flags().Lookup(flag) != nil {
			_ = command.RegisterFlagCompletionFunc(flag, complete) // It fails only for a flag that is not there.
		}
	}
}

func (c *connection) completer(list func(context.Context, *kgo.Client) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		_ = applyDefaultProfile(cmd.Flags()) // There is nowhere to show an error.
		if !cmd.Flags().Changed("timeout") {
			c.timeout = completionTimeout
		}
		ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
		defer cancel()
		client, err := c.open(ctx, cmd)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer client.Close()
		names, _ := list(ctx, client) // There is nowhere to show an error.
		return slices.DeleteFunc(names, func(name string) bool {
			// A group may be named anything, and some shells expand what they are offered.
			hostile := printable(name) != name || strings.ContainsAny(name, "$`\\\"';&|<>()")
			return hostile || !strings.HasPrefix(name, typed) || typed == "" && strings.HasPrefix(name, "__")
		}), cobra.ShellCompDirectiveNoFileComp
	}
}
