package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/broker/auth"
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
	oauthURL, oauthScope  string
	tokenFile             string
	commandConfig         string
	timeout               time.Duration
	// ownPasswordVariable, unless empty, is read in place of passwordVariable.
	ownPasswordVariable string

	// These are set by open.
	file        clientProperties
	secured     security
	options     []kgo.Opt // all but the login
	unreachable unreachableBrokers
	// seedSuffices accepts a cluster whose advertised addresses cannot be reached from here.
	seedSuffices bool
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
	flags.StringVar(&c.caFile, "tls-ca", "", "trust the certificates in this `FILE`, not the system's")
	flags.StringVar(&c.cert, "tls-cert", "", "show the client certificate in this PEM `FILE`")
	flags.StringVar(&c.keyFile, "tls-key", "", "the PEM `FILE` with that certificate's key (default: the same file)")
	flags.StringVar(&c.user, "user", "", "log in with SASL as `NAME[:PASSWORD]` (default password $"+passwordVariable+")")
	flags.StringVar(&c.mechanism, "sasl-mechanism", "",
		"`NAME` is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER (default: the strongest that works)")
	flags.StringVar(&c.oauthURL, "oauth-url", "",
		"log in with a token from this endpoint's `URL`, with --user as the client id and secret")
	flags.StringVar(&c.oauthScope, "oauth-scope", "", "ask that endpoint for this `SCOPE`")
	flags.StringVar(&c.tokenFile, "oauth-token-file", "", "log in with the OAuth token in this `FILE`")
	flags.StringVar(&c.commandConfig, "command-config", "",
		"connect as this `FILE` of Java or librdkafka client properties says; flags beat it")
	profileFlag(flags)
	return flags
}

// define keeps the flags in a section of their own in the help.
func (c *connection) define(command *cobra.Command) {
	flags := c.flags()
	command.Flags().AddFlagSet(flags)
	command.PreRunE = func(*cobra.Command, []string) error { return applyDefaultProfile(flags) }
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
	file, _ := c.properties() // open reports that
	list := cmp.Or(c.bootstrap, file.bootstrap(), os.Getenv(bootstrapVariable), defaultBootstrap)
	seeds := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	for i, seed := range seeds {
		if _, address, found := strings.Cut(seed, "://"); found {
			seeds[i] = address
		}
	}
	return seeds
}

// open returns a client that has been answered by the cluster.
//
// A broker hangs up on a mechanism that it does not offer, and a user may have a password for only
// one, so each is tried on a client of its own. A password that SCRAM has refused is not sent in the clear.
func (c *connection) open(ctx context.Context, cmd *cobra.Command) (*kgo.Client, error) {
	logins, err := c.prepare()
	if err != nil {
		return nil, Usage(cmd, "%v", err)
	}
	var refusal error
	for _, login := range logins {
		options := slices.Clip(c.options)
		if login != nil {
			if refusal != nil && login.Name() == auth.Plain && !c.secured.usesTLS {
				break
			}
			options = append(options, kgo.SASL(login))
		}
		var client *kgo.Client
		if client, err = kgo.NewClient(options...); err != nil {
			return nil, Usage(cmd, "--bootstrap: %v", err)
		}
		if err = c.probe(ctx, client); err == nil {
			return client, nil
		}
		client.Close()
		if errors.Is(err, kerr.SaslAuthenticationFailed) {
			refusal = err
		} else if !errors.Is(err, kerr.UnsupportedSaslMechanism) {
			break
		}
	}
	return nil, cmp.Or[error](context.Cause(ctx), exitError{exitUnreachable, cmp.Or(refusal, err)})
}

// prepare checks the flags, sets secured and options, and returns the logins to try.
func (c *connection) prepare() (logins []sasl.Mechanism, err error) {
	if c.timeout < leastTimeout {
		return nil, fmt.Errorf("--timeout must be at least %v", leastTimeout)
	}
	if c.secured, err = c.security(); err != nil {
		return nil, err
	}
	dial, err := c.secured.dialer(&net.Dialer{Timeout: min(c.timeout, longestDial)})
	if err != nil {
		return nil, err
	}
	c.options = []kgo.Opt{
		kgo.SeedBrokers(c.seeds()...), kgo.ClientID(cmp.Or(c.file["client.id"], "klamm")), kgo.Dialer(dial),
		kgo.DisableClientMetrics(), kgo.WithHooks(&c.unreachable), kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryTimeout(c.timeout), kgo.RequestTimeoutOverhead(min(max(c.timeout, time.Second), 15*time.Minute)),
	}
	return c.secured.logins()
}
