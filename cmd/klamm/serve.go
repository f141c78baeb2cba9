package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/cmd/klamm/client"
)

func newServeCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve [server.properties]",
		Short: "Run the broker",
		Long: "Run the broker until SIGINT, SIGTERM or SIGHUP.\n\n" +
			"Settings have Kafka's names. Flags beat KAFKA_* variables, which beat the file,\nwhich beats the defaults.",
		Example: "  klamm serve --ephemeral --topic orders:6\n  klamm serve --seed seed.yaml\n  klamm serve server.properties --override num.partitions=3",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env := config.NewEnvironment(os.Environ())
			options, err := flags.options(args, env, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return serve(cmd.Context(), options, &flags, env, cmd.ErrOrStderr())
		},
	}
	flags.define(command)
	return command
}

func serve(ctx context.Context, options launch.Options, flags *serveFlags, env config.Environment, output io.Writer) error {
	signal.Ignore(syscall.SIGPIPE) // a log that nobody reads any more must not end the broker
	signalled, restoreSignals := client.UntilSignal(ctx)
	defer restoreSignals()
	server, err := listenHTTP(flags.http, options, env)
	if err != nil {
		return err
	}
	closeHTTP := func() error { return nil }
	if server != nil {
		closeHTTP = server.Close
	}
	if err := serveTokens(flags.oauth, server, &options); err != nil {
		return errors.Join(err, closeHTTP())
	}
	schemas, err := listenRegistry(flags.http, server, options)
	if err != nil {
		return errors.Join(err, closeHTTP())
	}
	closePorts := func() error { return errors.Join(closeHTTP(), schemas.close()) }
	cluster, err := startJoined(signalled, options)
	if err != nil {
		if signalled.Err() != nil {
			err = nil
		}
		return errors.Join(err, closePorts())
	}
	schemas.open(cluster)
	ready := newAnnouncement(cluster)
	ready.registryURL = schemas.url()
	if server != nil {
		mountRoutes(server, cluster, flags.http, schemas.inside())
		server.Open(cluster.Ready)
		ready.addHTTP(server, flags.http)
		if options.AutoOAuth != nil {
			ready.tokenURL = ready.httpScheme + "://" + ready.http + tokenPath
		}
	}
	if logging.Format(flags.logFormat) == logging.JSON {
		ready.writeJSON(output)
	} else {
		printClientSettings(output, cluster.ClientSecurity(), options.Users, ready.tokenURL)
		ready.writeText(output)
	}

	select {
	case failure := <-cluster.Failed():
		return errors.Join(failure, closePorts(), cluster.Close())
	case <-signalled.Done():
		stopping := func(context.Context) error { return errors.New("the broker is stopping") }
		if schemas.setReady(stopping); server != nil {
			server.Open(stopping)
		}
		cluster.HandOver(context.WithoutCancel(ctx))
		return errors.Join(closePorts(), cluster.Close())
	}
}
