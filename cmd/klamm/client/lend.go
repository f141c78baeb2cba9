package client

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Connected gives a command of another package the connection flags, and runs it with a
// client that the cluster has answered. The context ends with a signal.
func Connected(command *cobra.Command, run func(context.Context, *kgo.Client) error) *cobra.Command {
	return define(command, connected(func(s *session) error { return run(s.ctx, s.kafka) }))
}
