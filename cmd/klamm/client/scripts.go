package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm-io/klamm/broker/config"
)

const (
	// scriptPatience is how long Kafka's tools wait for a broker, which init commands rely on.
	scriptPatience = time.Minute
	scriptRetry    = 200 * time.Millisecond
)

// counterparts says what to use for the scripts that have no stand-in.
var counterparts = map[string]string{
	"kafka-console-producer": "klamm produce",
	"kafka-console-consumer": "klamm consume", "kafka-consumer-groups": "klamm group",
}

// Scripts returns the hidden command behind the names of Kafka's scripts in the image with a
// shell. It does what health checks and init commands ask of them, and refuses the rest.
func Scripts() *cobra.Command {
	command := &cobra.Command{Use: "script NAME", Hidden: true, Args: cobra.MinimumNArgs(1), DisableFlagParsing: true}
	command.RunE = func(_ *cobra.Command, args []string) error {
		remedy := "one of Kafka's images for this command"
		if own, ok := counterparts[args[0]]; ok {
			remedy = own + ", or " + remedy
		}
		return exitError{exitUsage, fmt.Errorf("this image has no %s; use %s", args[0], remedy)}
	}
	command.AddCommand(topicsScript(), configsScript(), aclsScript())
	command.AddCommand(apiVersionsScript(), clusterScript(), quorumScript(), cubScript())
	return command
}

// defineScript is define for a command whose options are Kafka's, and so may be abbreviated.
func defineScript(command *cobra.Command, run func(*session) error) *cobra.Command {
	flags := command.Flags()
	zooKeeper := flags.String("zookeeper", "", "means the broker in this container")
	define(command, func(s *session) error {
		if *zooKeeper != "" {
			if s.connection.bootstrap = brokerOf(*zooKeeper); s.connection.bootstrap == "" {
				return s.unsupported("Klamm keeps nothing in ZooKeeper, so give --bootstrap-server")
			}
		}
		return run(s)
	})
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		differs := func(known string) bool { return !strings.HasPrefix(known, name) }
		longer := slices.DeleteFunc(slices.Clone(names), differs)
		switch {
		case strings.HasPrefix("bootstrap-servers", name) && len(name) > 1:
			name = "bootstrap"
		case len(longer) == 1:
			name = longer[0]
		}
		return pflag.NormalizedName(name)
	})
	command.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return unsupportedBy(cmd, err.Error()) })
	return command
}

// brokerOf returns the inter-broker listener of the broker in this container, if that has the ZooKeeper.
func brokerOf(zooKeeper string) string {
	entries, _ := config.Sources{Environment: config.NewEnvironment(os.Environ())}.Gather() // none if they are bad
	settings, _, err := config.Load(entries)
	if err != nil || settings.ZooKeeper() != zooKeeper {
		return ""
	}
	for _, l := range settings.Listeners() {
		if l.Name == settings.InterBrokerListener() {
			l.Host = cmp.Or(l.Host, "localhost")
			return l.Address()
		}
	}
	return ""
}

func (s *session) unsupported(why string) error { return unsupportedBy(s.cmd, why) }

func unsupportedBy(cmd *cobra.Command, why string) error {
	return exitError{exitUsage, fmt.Errorf("%s: %s. In this image it can only %s; for more, see klamm --help",
		cmd.Name(), why, cmd.Short)}
}

// keepTrying repeats a step that a starting cluster may fail, and returns its last error.
func (s *session) keepTrying(patience time.Duration, step func() error) error {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	for {
		err := step()
		if err == nil || ExitStatus(err) != exitUnreachable {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(scriptRetry):
		}
	}
}

// awaitBroker connects, and waits for a broker that is not up yet.
func (s *session) awaitBroker() error {
	patience := scriptPatience
	if s.cmd.Flags().Changed("timeout") {
		patience = s.connection.timeout
	}
	return s.keepTrying(patience, s.connect)
}
