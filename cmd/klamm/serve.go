package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/logging"
)

func newServeCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve [server.properties]",
		Short: "Run the broker",
		Long: "Run the broker until SIGINT or SIGTERM.\n\n" +
			"Settings have Kafka's names. Flags beat KAFKA_* variables, which beat the file,\nwhich beats the defaults.",
		Example: "  klamm serve --ephemeral --topic orders:6\n  klamm serve server.properties --override num.partitions=3",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := flags.options(args, os.Environ(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return serve(cmd.Context(), options, logging.Format(flags.logFormat), cmd.ErrOrStderr())
		},
	}
	flags.define(command)
	return command
}

func serve(ctx context.Context, options launch.Options, format logging.Format, output io.Writer) error {
	signalled, restoreSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	cluster, err := launch.Start(signalled, options)
	if err != nil {
		if signalled.Err() != nil {
			return nil
		}
		return err
	}
	if format == logging.Text {
		printClientSettings(output, cluster.ClientSecurity(), options.Users)
	}
	announce(cluster, format, output)

	select {
	case failure := <-cluster.Failed():
		return errors.Join(failure, cluster.Close())
	case <-signalled.Done():
		restoreSignals() // a second signal ends the process at once
		cluster.HandOver(context.WithoutCancel(ctx))
		return cluster.Close()
	}
}

// announce is written at every log level, since scripts wait for it.
func announce(cluster *launch.Cluster, format logging.Format, output io.Writer) {
	dirs := []string{}
	for _, dir := range cluster.DataDirs() {
		if absolute, err := filepath.Abs(dir); err == nil {
			dir = absolute
		}
		dirs = append(dirs, dir)
	}
	addresses := cluster.Addresses()
	if format == logging.JSON {
		logging.New(output, format, zap.InfoLevel).Info("Klamm is ready", zap.Strings("addresses", addresses), zap.Strings("data_dirs", dirs))
		return
	}
	where, data := "on "+strings.Join(addresses, ","), "Data is in "+strings.Join(dirs, ", ")
	if len(addresses) == 0 {
		where = "as a controller"
	}
	if len(dirs) == 0 {
		data = "Data is discarded at exit"
	}
	fmt.Fprintf(output, "Klamm is ready %s\n%s\n", where, data)
}
