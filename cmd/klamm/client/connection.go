package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	bootstrapVariable = "KLAMM_BOOTSTRAP"
	passwordVariable  = "KLAMM_PASSWORD"
	defaultBootstrap  = "localhost:9092"
	// longestDial keeps a long --timeout from slowing the news that nothing is there.
	longestDial  = 10 * time.Second
	leastTimeout = 100 * time.Millisecond
)

// connection is the flags that say how to reach a cluster.
type connection struct {
	bootstrap             string
	tls                   bool
	caFile, cert, keyFile string
	user, mechanism       string
	timeout               time.Duration

	unreachable unreachableBrokers
}

func (c *connection) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.FuncP("bootstrap", "b", "connect to `HOST:PORT`, or several with commas (default $"+bootstrapVariable+" or "+defaultBootstrap+")", func(list string) error {
		c.bootstrap = list
		return notEmpty(list)
	})
	flags.DurationVar(&c.timeout, "timeout", 30*time.Second, "give up on a broker that fails to answer for this `DURATION`")
	flags.BoolVar(&c.tls, "tls", false, "use TLS; the other --tls flags imply it")
	flags.StringVar(&c.caFile, "tls-ca", "", "trust the certificates in this PEM `FILE`, not the system's")
	flags.StringVar(&c.cert, "tls-cert", "", "show the client certificate in this PEM `FILE`")
	flags.StringVar(&c.keyFile, "tls-key", "", "the PEM `FILE` with that certificate's key (default: the same file)")
	flags.StringVar(&c.user, "user", "", "log in with SASL as `NAME[:PASSWORD]` (default password $"+passwordVariable+")")
	flags.StringVar(&c.mechanism, "sasl-mechanism", "", "`NAME` is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512 (default: the strongest offered)")
	return flags
}

// define keeps the flags in a section of their own in the help.
func (c *connection) define(command *cobra.Command) {
	flags := c.flags()
	command.Flags().AddFlagSet(flags)
	command.SetUsageFunc(func(cmd *cobra.Command) error {
		_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n\nFlags:\n%s\nConnection flags:\n%s",
			cmd.UseLine(), cmd.Example, ownFlags(cmd).FlagUsages(), flags.FlagUsages())
		return err
	})
}

func ownFlags(cmd *cobra.Command) *pflag.FlagSet {
	shared, own := new(connection).flags(), pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	own.SortFlags = false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if shared.Lookup(flag.Name) == nil && flag.Name != "help" {
			own.AddFlag(flag)
		}
	})
	return own
}

// seeds also takes addresses as Kafka's listeners are written.
func (c *connection) seeds() []string {
	seeds := strings.FieldsFunc(cmp.Or(c.bootstrap, os.Getenv(bootstrapVariable), defaultBootstrap), func(r rune) bool { return r == ',' || r == ' ' })
	for i, seed := range seeds {
		if _, address, found := strings.Cut(seed, "://"); found {
			seeds[i] = address
		}
	}
	return seeds
}

func (c *connection) usesTLS() bool {
	return c.tls || c.caFile != "" || c.cert != "" || c.keyFile != ""
}

// open returns a client that has been answered by the cluster.
func (c *connection) open(ctx context.Context, cmd *cobra.Command) (*kgo.Client, error) {
	options, err := c.options()
	if err != nil {
		return nil, Usage(cmd, "%v", err)
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, Usage(cmd, "--bootstrap: %v", err)
	}
	if err := c.probe(ctx, client); err != nil {
		client.Close()
		return nil, cmp.Or[error](context.Cause(ctx), exitError{exitUnreachable, err})
	}
	return client, nil
}

func (c *connection) options() ([]kgo.Opt, error) {
	if c.timeout < leastTimeout {
		return nil, fmt.Errorf("--timeout must be at least %v", leastTimeout)
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(c.seeds()...), kgo.ClientID("klamm"), kgo.DisableClientMetrics(), kgo.WithHooks(&c.unreachable),
		kgo.RetryTimeout(c.timeout), kgo.DialTimeout(min(c.timeout, longestDial)), kgo.RequestTimeoutOverhead(min(max(c.timeout, time.Second), 15*time.Minute)),
		kgo.MetadataMinAge(100 * time.Millisecond),
	}
	if c.usesTLS() {
		config, err := c.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if c.user == "" && c.mechanism == "" {
		return options, nil
	}
	mechanisms, err := c.mechanisms()
	return append(options, kgo.SASL(mechanisms...)), err
}

func (c *connection) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.caFile != "" {
		pem, err := os.ReadFile(c.caFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %q holds no PEM certificate; keytool -list -rfc prints those of a Java trust store", c.caFile)
		}
	}
	if c.cert == "" && c.keyFile != "" {
		return nil, errors.New("--tls-key needs --tls-cert")
	}
	if c.cert != "" {
		pair, err := tls.LoadX509KeyPair(c.cert, cmp.Or(c.keyFile, c.cert))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// mechanisms are in order of preference, and the client takes the first that the broker offers.
func (c *connection) mechanisms() ([]sasl.Mechanism, error) {
	name, password, _ := strings.Cut(c.user, ":")
	if name == "" {
		return nil, errors.New("SASL needs --user NAME:PASSWORD")
	}
	if password = cmp.Or(password, strings.TrimRight(os.Getenv(passwordVariable), "\r\n")); password == "" {
		return nil, fmt.Errorf("give the password as --user NAME:PASSWORD, or in $%s", passwordVariable)
	}
	login := scram.Auth{User: name, Pass: password}
	all := []sasl.Mechanism{login.AsSha512Mechanism(), login.AsSha256Mechanism(), plain.Auth{User: name, Pass: password}.AsMechanism()}
	if c.mechanism == "" {
		return all, nil
	}
	for _, mechanism := range all {
		if strings.EqualFold(mechanism.Name(), c.mechanism) {
			return []sasl.Mechanism{mechanism}, nil
		}
	}
	return nil, fmt.Errorf("--sasl-mechanism %q: choose PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", c.mechanism)
}
