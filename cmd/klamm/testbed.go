package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/protocol/wait"
)

// parentCheckInterval paces the look at whether the test runner still lives.
const parentCheckInterval = 250 * time.Millisecond

// newTestbedCommand holds what the test kits of all languages share.
func newTestbedCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "testbed",
		Short: "Run a broker for the test runner that starts it",
		Long: "Run a broker on free ports, and print one line of JSON that says where. It stops and\n" +
			"deletes its data when its standard input has a byte or ends, or when its parent dies.\n" +
			"It ignores KAFKA_* and KLAMM_* variables, and keeps its log for GET /api/v1/log.",
		Example: "  klamm testbed --brokers 3 --topic orders:6",
		Args:    takes(cobra.NoArgs),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runTestbed(cmd, &flags) },
	}
	flags.define(command)
	for name, value := range map[string]string{"listen": "127.0.0.1:0", "http": "127.0.0.1:0", "ephemeral": "true"} {
		flag := command.Flags().Lookup(name)
		flag.DefValue, flag.Hidden = value, true
		_ = flag.Value.Set(value) // each value suits its flag
	}
	return command
}

func runTestbed(cmd *cobra.Command, flags *serveFlags) error {
	leaveProcessGroup()
	ctx, stop := context.WithCancel(cmd.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	parent := os.Getppid()
	watcher.Go(func() { awaitOrphaning(ctx, parent); stop() })
	go func() { // nothing can interrupt this read, so the process's exit ends it
		_, _ = io.CopyN(io.Discard, cmd.InOrStdin(), 1) // an error is as good as the end
		stop()
	}()

	// The variables are meant for the program under test, or for the developer's own broker.
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "KAFKA_") || strings.HasPrefix(name, "KLAMM_") {
			_ = os.Unsetenv(name) // fails only for a malformed name
		}
	}
	env, log := config.NewEnvironment(os.Environ()), new(logging.Tail)
	options, err := flags.options(nil, env, log)
	if err != nil {
		return err
	}
	options.LogTail, flags.logFormat = log, string(logging.JSON) // from here on, the format of the ready line
	if err = serve(ctx, options, flags, env, cmd.OutOrStdout()); err != nil {
		fmt.Fprint(cmd.ErrOrStderr(), log)
	}
	return err
}

// awaitOrphaning covers a runner whose forked children outlive it and hold its pipes open.
func awaitOrphaning(ctx context.Context, parent int) {
	for os.Getppid() == parent {
		if wait.Sleep(ctx, parentCheckInterval) != nil {
			return
		}
	}
}
