package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/broker/web/console"
	"github.com/klamm-io/klamm/cmd/klamm/client"
)

func newConsoleCommand() *cobra.Command {
	var port httpFlags
	var asJSON bool
	command := &cobra.Command{
		Use:        "console",
		SuggestFor: []string{"ui", "web"},
		Short:      "Serve the web console for any Kafka",
		Long: "Serve the web console for any Kafka, until you stop it. Whoever opens the console has\n" +
			"the rights of the user who logs in here. So it asks for a token, which is in the link that it prints.",
		Example: "  klamm console -b kafka:9092\n  klamm console -b kafka:9093 --tls --user alice --read-only",
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&port.address, "http", "", "serve on `HOST:PORT` (default $"+httpVariable+" or "+web.DefaultAddress+", or a free port if that is taken)")
	port.defineProtection(flags)
	flags.BoolVar(&port.isReadOnly, "read-only", false, "refuse every change")
	flags.BoolVar(&asJSON, "json", false, "print the address as JSON")
	return client.Connected(command, func(ctx context.Context, kafka *kgo.Client, schemas *sr.Client) error {
		server, err := listenForConsole(port)
		if err != nil {
			return err
		}
		console.Mount(server, console.Options{Remote: kafka, Schemas: schemas, ReadOnly: port.isReadOnly})
		server.Open(kafka.Ping)
		var ready announcement
		if ready.addHTTP(server, port); asJSON {
			err = json.NewEncoder(command.OutOrStdout()).Encode(map[string]string{"url": ready.httpURL()})
		} else {
			_, err = fmt.Fprintln(command.OutOrStdout(), "The console is at", ready.httpURL())
		}
		if err == nil {
			<-ctx.Done()
		}
		return errors.Join(err, server.Close())
	})
}

// listenForConsole always needs a token. Other users of this machine may lack the login, or the
// certificate, that the console would lend them.
func listenForConsole(port httpFlags) (*web.Server, error) {
	encryption, err := port.serverTLS(zap.NewNop(), tls.NoClientCert)
	if err != nil {
		return nil, err
	}
	options := web.Options{
		Address: cmp.Or(port.givenAddress(), defaultHTTPAddress), Token: port.givenToken(), NeedsToken: true, TLS: encryption,
	}
	server, err := web.Listen(options)
	if errors.Is(err, web.ErrPortTaken) && port.givenAddress() == "" {
		options.Address = "localhost:0"
		server, err = web.Listen(options)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP on %q: %w; give --http another address", options.Address, err)
	}
	return server, nil
}
