package client

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// Connected gives a command of another package the flags for a cluster and a registry. It runs
// the command with a client that the cluster has answered, and with no registry unless one
// was named. The context ends with a signal.
func Connected(command *cobra.Command, run func(context.Context, *kgo.Client, *sr.Client) error) *cobra.Command {
	var registry registryFlags
	registry.define(command, "use the schema registry at `URL` (default $"+registryVariable+", or none)")
	return define(command, func(s *session) (err error) {
		var schemas *sr.Client
		if registry.address() == "" {
			err = registry.needed(s)
		} else {
			schemas, err = registry.open(s)
		}
		if err = s.connectAfter(err); err != nil {
			return err
		}
		return run(s.ctx, s.kafka, schemas)
	})
}
