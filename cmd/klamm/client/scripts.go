package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/zookeeper"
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

// zooKeeper returns the value of --zookeeper.
func (s *session) zooKeeper() string { return s.cmd.Flags().Lookup("zookeeper").Value.String() }

// zooKeeperAccess protects what a script writes if it has a login, as Kafka's do.
func (s *session) zooKeeperAccess() (config.ZooKeeperAccess, error) {
	login, err := config.NewEnvironment(os.Environ()).ZooKeeperLogin()
	return config.ZooKeeperAccess{Address: s.zooKeeper(), Login: login, SetsACL: login.Name != ""}, err
}

// followZooKeeper takes the brokers that have come to the ZooKeeper, unless others are given.
func (s *session) followZooKeeper(patience time.Duration) error {
	if s.zooKeeper() == "" || s.connection.bootstrap != "" {
		return nil
	}
	if s.connection.bootstrap = brokerOf(s.zooKeeper()); s.connection.bootstrap != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	at, err := s.zooKeeperAccess()
	if err != nil {
		return err
	}
	brokers, err := zookeeper.FindBrokers(ctx, at)
	if err == nil && len(brokers) == 0 {
		err = errors.New("its brokers have no plaintext listener")
	}
	if err != nil {
		return fmt.Errorf("--zookeeper: %w; give --bootstrap-server, with any login in --command-config", err)
	}
	s.connection.bootstrap = strings.Join(brokers, ",")
	return nil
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
	if err := s.followZooKeeper(patience); err != nil {
		return err
	}
	return s.keepTrying(patience, s.connect)
}
