package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/broker/web/console"
	"github.com/klamm-io/klamm/broker/web/faults"
	"github.com/klamm-io/klamm/broker/web/metrics"
)

// mountRoutes adds what the HTTP port serves beside the health routes. It runs
// once the cluster has started, and before it is announced.
func mountRoutes(server *web.Server, cluster *launch.Cluster, flags httpFlags, schemas http.RoundTripper) {
	if flags.isReadOnly {
		faults.MountReadOnly(server, cluster)
	} else {
		faults.Mount(server, cluster)
	}
	options := console.Options{Cluster: cluster, ReadOnly: flags.isReadOnly}
	if schemas != nil {
		options.Schemas = console.RegistryClient(schemas)
	}
	console.Mount(server, options)
	server.Handle("GET /metrics", metrics.Handler(cluster.Nodes))
}

// defaultHTTPAddress is a variable so that a test can take it without taking the real one.
var defaultHTTPAddress = web.DefaultAddress

// listenHTTP returns nil if the broker is to run without the port.
func listenHTTP(flags httpFlags, options launch.Options, env config.Environment) (*web.Server, error) {
	given := flags.givenAddress()
	if given == httpOff {
		return nil, nil
	}
	settings, _, err := config.Load(options.Settings)
	if err != nil {
		return nil, err
	}
	address := cmp.Or(given, defaultHTTPAddress)
	if given == "" && env.InContainer() { // nothing outside a container reaches its loopback
		address = strings.TrimPrefix(address, "localhost")
	}
	encryption, err := flags.serverTLS(options.Logger, httpClientAuth(options))
	if err != nil {
		return nil, err
	}
	metricsToken := secret(flags.metricsToken, metricsTokenVariable)
	if metricsToken != "" && metricsToken == flags.givenToken() {
		return nil, errors.New("--metrics-token and --http-token must differ, or the first opens everything")
	}
	server, err := web.Listen(web.Options{
		Address: address, Token: flags.givenToken(), Logger: options.Logger,
		NeedsToken: restrictsClients(options, settings), MetricsToken: metricsToken, TLS: encryption,
	})
	switch {
	case errors.Is(err, web.ErrPortTaken) && given == "":
		options.Logger.Warn("running without the HTTP port, because its default is taken; choose another with --http", zap.String("address", address))
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot serve HTTP on %q: %w; give --http another address, or off", address, err)
	}
	return server, nil
}

// restrictsClients reports whether the Kafka port asks who a client is. The HTTP
// port acts with the broker's own authority, so it must not be a way around that.
func restrictsClients(options launch.Options, settings *config.Values) bool {
	return len(options.Users) > 0 || config.AuthorizerClass.Get(settings) != "" || slices.ContainsFunc(settings.Listeners(), func(l config.Listener) bool {
		return l.UsesSASL() || asksForCertificate(l, options, settings)
	})
}

func asksForCertificate(l config.Listener, options launch.Options, settings *config.Values) bool {
	return (l.UsesTLS() || options.AutoTLS) && !strings.EqualFold(config.ClientAuth.Get(settings.ForListener(l.Name)), "none")
}
