package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// Scripts rely on these exit statuses.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitNotFound    = 4
	exitFindings    = 5
	exitInterrupted = 130
)

type exitError struct {
	status int
	cause  error
}

// Error may hold a broker's words, which may hold any user's.
func (e exitError) Error() string { return printable(e.cause.Error()) }
func (e exitError) Unwrap() error { return e.cause }

// ExitStatus returns the status with which a command's error ends the process.
func ExitStatus(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	return exitFailure
}

// Usage returns the error for a wrong argument or flag.
func Usage(cmd *cobra.Command, format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf("%s; see %s --help", fmt.Sprintf(format, args...), cmd.CommandPath())}
}

// NotFound gives an error the status of a thing that does not exist.
func NotFound(err error) error { return exitError{exitNotFound, err} }

// Unreachable gives an error the status of a broker that does not answer or refuses the login.
func Unreachable(err error) error { return exitError{exitUnreachable, err} }

// explain gives an error its exit status, and advice where it has none.
func explain(err error) error {
	_, explained := errors.AsType[exitError](err)
	_, network := errors.AsType[*net.OpError](err)
	switch {
	case err == nil, explained:
		return err
	case errors.Is(err, tools.ErrNotFound):
		return NotFound(err)
	case tools.Denied(err):
		return exitError{exitFailure, fmt.Errorf("the cluster's ACLs do not allow this; log in as another --user, or ask for the right (%w)", err)}
	case errors.Is(err, kerr.LeaderNotAvailable), errors.Is(err, kerr.NotLeaderForPartition), errors.Is(err, kerr.CoordinatorNotAvailable), errors.Is(err, kerr.BrokerNotAvailable):
		return exitError{exitUnreachable, fmt.Errorf("a broker that is needed is down; klamm doctor shows what is affected (%w)", err)}
	case network, errors.Is(err, io.EOF), errors.Is(err, context.DeadlineExceeded), errors.Is(err, kerr.RequestTimedOut), kgo.IsRetryableBrokerErr(err):
		return exitError{exitUnreachable, fmt.Errorf("the cluster stopped answering: %w", err)}
	}
	return exitError{exitFailure, err}
}
