package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/web"
)

const (
	httpVariable         = "KLAMM_HTTP"
	httpTokenVariable    = "KLAMM_HTTP_TOKEN"
	httpCertVariable     = "KLAMM_HTTP_CERT"
	httpKeyVariable      = "KLAMM_HTTP_KEY"
	metricsTokenVariable = "KLAMM_METRICS_TOKEN"
	httpOff              = "off"
)

// httpFlags say where the HTTP port is, to the broker and to the commands that call it.
type httpFlags struct {
	address, token, certificate string
	key, metricsToken           string // only a server's
	registry                    string // a port of its own, or off
	isReadOnly                  bool   // of the console
}

// defineForBroker adds the flags of a command that serves the port.
func (f *httpFlags) defineForBroker(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "http", "", "serve health, metrics and the console on `HOST:PORT`, or off (default $"+httpVariable+" or "+web.DefaultAddress+")")
	f.defineProtection(flags)
	flags.StringVar(&f.metricsToken, "metrics-token", "", "let `TOKEN` open /metrics and nothing else (default $"+metricsTokenVariable+")")
	flags.StringVar(&f.registry, "registry", "", "serve the schema registry on `HOST:PORT` as well as on the HTTP port, or off (default $"+registryVariable+")")
	flags.BoolVar(&f.isReadOnly, "console-read-only", false, "have the web console and the routes for faults refuse every change")
}

// defineProtection adds the flags for the token and the certificate of a port that is served.
func (f *httpFlags) defineProtection(flags *pflag.FlagSet) {
	flags.StringVar(&f.token, "http-token", "", "require `TOKEN` on the HTTP port (default $"+httpTokenVariable+", or a random one where one is needed)")
	flags.StringVar(&f.certificate, "http-cert", "", "serve HTTPS with the certificate chain in the PEM `FILE` (default $"+httpCertVariable+")")
	flags.StringVar(&f.key, "http-key", "", "the PEM `FILE` of that certificate's key, if it has its own (default $"+httpKeyVariable+")")
}

// define adds the flags of a command that calls the port, for its subcommands too.
func (f *httpFlags) define(command *cobra.Command) {
	flags := command.PersistentFlags()
	flags.StringVar(&f.address, "http", "", "the broker's HTTP port, as `HOST:PORT` (default $"+httpVariable+" or "+web.DefaultAddress+")")
	flags.StringVar(&f.token, "http-token", "", "the `TOKEN` of the HTTP port (default $"+httpTokenVariable+")")
	flags.StringVar(&f.certificate, "http-cert", "", "use HTTPS, and trust the broker's certificate or its authority in the PEM `FILE` (default $"+httpCertVariable+")")
}

// givenAddress is empty if the user named none.
func (f *httpFlags) givenAddress() string { return cmp.Or(f.address, os.Getenv(httpVariable)) }

func (f *httpFlags) givenToken() string { return secret(f.token, httpTokenVariable) }

// secret trims, because one that was read from a file often ends in a newline.
func secret(flag, variable string) string {
	return strings.TrimSpace(cmp.Or(flag, os.Getenv(variable)))
}

func (f *httpFlags) givenCertificate() string {
	return cmp.Or(f.certificate, os.Getenv(httpCertVariable))
}

func (f *httpFlags) client() (*web.Client, error) {
	address, path := cmp.Or(f.givenAddress(), web.DefaultAddress), f.givenCertificate()
	if path == "" {
		return web.NewClient(address, f.givenToken()), nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--http-cert cannot be read: %w", err)
	}
	trusted, err := auth.Certificates(data, "")
	if err != nil || len(trusted) == 0 {
		return nil, fmt.Errorf("--http-cert %w", cmp.Or(err, errors.New("holds no certificate")))
	}
	return web.NewClient(address, f.givenToken(), trusted...), nil
}

// serverTLS returns nil if the port is to be plain.
func (f *httpFlags) serverTLS(logger *zap.Logger, clientAuth tls.ClientAuthType) (*tls.Config, error) {
	keys := auth.Store{Setting: "--http-cert or --http-key", Path: f.givenCertificate(), KeyPath: cmp.Or(f.key, os.Getenv(httpKeyVariable))}
	switch {
	case keys.Path == "" && keys.KeyPath != "":
		return nil, errors.New("--http-key needs --http-cert")
	case keys.Path == "":
		return nil, nil
	}
	encryption, err := auth.NewTLS(auth.TLSOptions{Keys: keys, ClientAuth: clientAuth, Logger: logger})
	if err != nil {
		return nil, err
	}
	return encryption.ServerConfig(), nil
}
