package client

import (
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

// Scripts returns the hidden command behind the names of Kafka's scripts in the image with a
// shell. It does what health checks and init commands ask of them, and refuses the rest.
func Scripts() *cobra.Command {
	command := &cobra.Command{Use: "script NAME", Hidden: true, Args: cobra.MinimumNArgs(1), DisableFlagParsing: true}
	command.RunE = func(_ *cobra.Command, args []string) error {
		return exitError{exitUsage, fmt.Errorf(
			"this image has no %s; see klamm --help, or use one of Kafka's images for this command", args[0])}
	}
	command.AddCommand(topicsScript(), configsScript(), aclsScript(), producerScript(), consumerScript(), groupsScript())
	command.AddCommand(apiVersionsScript(), clusterScript(), quorumScript(), cubScript())
	return command
}

// defineScript is define for a command whose options are Kafka's, and so may be abbreviated.
func defineScript(command *cobra.Command, run func(*session) error) *cobra.Command {
	flags := command.Flags()
	flags.StringP("zookeeper", "z", "", "means the brokers that have this ZooKeeper")
	define(command, func(s *session) error {
		if err := s.connection.addClientJAAS(); err != nil {
			return err
		}
		return run(s)
	})
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		differs := func(known string) bool { return !strings.HasPrefix(known, name) }
		longer := slices.DeleteFunc(slices.Clone(names), differs)
		switch {
		case strings.HasPrefix("bootstrap-servers", name) && len(name) > 1, name == "broker-list":
			name = "bootstrap"
		case name == "producer.config", name == "consumer.config":
			name = "command-config"
		case len(longer) == 1:
			name = longer[0]
		}
		return pflag.NormalizedName(name)
	})
	command.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return unsupportedBy(cmd, err.Error()) })
	return command
}

// addClientJAAS completes --command-config as Java does, from the file that KAFKA_OPTS names.
func (c *connection) addClientJAAS() error {
	file, err := c.properties()
	if err != nil || file["sasl.jaas.config"]+file["sasl.username"] != "" ||
		!strings.HasPrefix(strings.ToUpper(file["security.protocol"]), "SASL_") {
		return err
	}
	file["sasl.jaas.config"], err = config.NewEnvironment(os.Environ()).ClientJAAS()
	return err
}

func (s *session) unsupported(why string) error { return unsupportedBy(s.cmd, why) }

func unsupportedBy(cmd *cobra.Command, why string) error {
	return exitError{exitUsage, fmt.Errorf("%s: %s. In this image it can only %s; for more, "+
		"see klamm --help or use one of Kafka's images",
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
	if err := s.followZooKeeper(patience); err != nil {
		return err
	}
	return s.keepTrying(patience, s.connect)
}
