package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/web"
)

const (
	healthAttemptTimeout = 10 * time.Second
	healthRetryInterval  = 50 * time.Millisecond
)

func newHealthCommand() *cobra.Command {
	var flags httpFlags
	var wait time.Duration
	command := &cobra.Command{
		Use:     "health",
		Short:   "Exit with 0 if the broker is ready for clients",
		Long:    "Ask the broker's HTTP port whether clients can work and the declared topics exist.\nExit with 0 if so, and otherwise say why and exit with 1.",
		Example: "  klamm health --wait 10s",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.givenAddress() == httpOff {
				return errors.New("the health check needs the HTTP port, which is off")
			}
			client, err := flags.client()
			if err != nil {
				return err
			}
			if err := awaitReady(cmd.Context(), client, wait); err != nil {
				return fmt.Errorf("not ready: %w", err)
			}
			fmt.Fprintln(cmd.OutOrStdout(), "ready")
			return nil
		},
	}
	command.Flags().DurationVar(&wait, "wait", 0, "keep asking for up to `DURATION`, such as 10s")
	flags.define(command)
	return command
}

// awaitReady asks once if wait is zero.
func awaitReady(ctx context.Context, client *web.Client, wait time.Duration) error {
	if wait <= 0 {
		return askReady(ctx, client)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var last error
	for {
		err := askReady(ctx, client)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil { // an attempt cut short says less than the one before
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (waited %s)", last, wait)
		case <-time.After(healthRetryInterval):
		}
	}
}

func askReady(ctx context.Context, client *web.Client) error {
	ctx, cancel := context.WithTimeout(ctx, healthAttemptTimeout)
	defer cancel()
	var reply struct{ Status string }
	if err := client.Do(ctx, http.MethodGet, "/readyz", nil, &reply); err != nil {
		return err
	}
	if reply.Status != "ok" {
		return errors.New("what answers is not Klamm's HTTP port")
	}
	return nil
}
