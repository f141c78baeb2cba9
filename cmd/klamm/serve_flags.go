package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/protocol"
)

const faultsVariable = "KLAMM_FAULTS"

type serveFlags struct {
	listen    string
	dataDir   string
	ephemeral bool
	brokers   int
	topics    []string
	overrides []string
	users     []string
	tls       string
	logFormat string
	logLevel  string
	faults    string
	http      httpFlags
}

func (f *serveFlags) define(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", "", "`HOST:PORT` for clients (default localhost:9092)")
	flags.StringVar(&f.dataDir, "data-dir", "", "keep the data in `DIR` (default ./klamm-data)")
	flags.BoolVar(&f.ephemeral, "ephemeral", false, "keep nothing after exit")
	flags.IntVar(&f.brokers, "brokers", 1, "run a cluster of `N` brokers, on consecutive ports")
	flags.StringArrayVar(&f.topics, "topic", nil, "create `NAME[:PARTITIONS[:REPLICAS]]` unless it exists; repeatable")
	flags.StringArrayVar(&f.users, "user", nil, "require SASL, and let `NAME:PASSWORD` log in; repeatable")
	flags.StringVar(&f.tls, "tls", "", "with `auto`, require TLS, using a certificate made for this machine")
	flags.StringVar(&f.http.address, "http", "", "serve health, metrics and the console on `HOST:PORT`, or off (default $"+httpVariable+" or "+web.DefaultAddress+")")
	flags.StringVar(&f.http.token, "http-token", "", "require `TOKEN` on the HTTP port (default $"+httpTokenVariable+", or a random one where one is needed)")
	flags.StringVar(&f.faults, "faults", "", "allow failures on demand: `MODE` is on, off, or auto for only on loopback (default $"+faultsVariable+" or auto)")
	flags.StringArrayVar(&f.overrides, "override", nil, "give any setting as `KEY=VALUE`; repeatable")
	flags.StringVar(&f.logFormat, "log-format", string(logging.Text), "write the log as `FORMAT`: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "log from `LEVEL` up: debug, info, warn or error")
}

func (f *serveFlags) options(files, environ []string, logOutput io.Writer) (launch.Options, error) {
	options := launch.Options{Listen: f.listen, DataDir: f.dataDir, Ephemeral: f.ephemeral, Brokers: f.brokers}
	if f.brokers < 1 {
		return options, fmt.Errorf("--brokers %d: give 1 or more", f.brokers)
	}
	format := logging.Format(f.logFormat)
	if format != logging.Text && format != logging.JSON {
		return options, fmt.Errorf("--log-format %q: choose text or json", f.logFormat)
	}
	level, err := zapcore.ParseLevel(f.logLevel)
	if err != nil || level > zapcore.ErrorLevel {
		return options, fmt.Errorf("--log-level %q: choose debug, info, warn or error", f.logLevel)
	}
	options.Logger = logging.New(logOutput, format, level)
	for _, text := range f.topics {
		topic, err := parseTopic(text)
		if err != nil {
			return options, fmt.Errorf("--topic %q: %w", text, err)
		}
		options.Topics = append(options.Topics, topic)
	}
	if options.AutoTLS = f.tls == "auto"; !options.AutoTLS && f.tls != "" {
		return options, fmt.Errorf("--tls %q: the only mode is auto; for your own certificate, set ssl.keystore.location", f.tls)
	}
	for _, text := range f.users {
		name, password, _ := strings.Cut(text, ":")
		if name == "" || password == "" {
			return options, errors.New("--user needs NAME:PASSWORD") // the text may be a password
		}
		options.Users = append(options.Users, auth.User{Name: name, Password: password})
	}
	switch mode := cmp.Or(f.faults, os.Getenv(faultsVariable), "auto"); mode {
	case "auto":
	case "on", "off":
		options.Faults = new(mode == "on")
	default:
		return options, fmt.Errorf("--faults or %s is %q: choose auto, on or off", faultsVariable, mode)
	}
	options.Settings, err = f.settings(files, environ)
	return options, err
}

// settings lists the sources from the weakest to the strongest.
func (f *serveFlags) settings(files, environ []string) (entries []config.Entry, err error) {
	if len(files) > 0 {
		if entries, err = config.ReadFile(files[0]); err != nil {
			return nil, err
		}
	}
	entries = append(entries, config.FromEnvironment(environ)...)
	for _, override := range f.overrides {
		name, value, ok := strings.Cut(override, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, fmt.Errorf("--override %q: write it as KEY=VALUE", override)
		}
		entries = append(entries, config.Entry{Name: name, Value: value, Origin: "--override"})
	}
	return entries, nil
}

func parseTopic(text string) (node.Topic, error) {
	parts := strings.SplitN(text, ":", 3)
	topic := node.Topic{Name: parts[0]}
	if err := protocol.ValidateTopicName(topic.Name); err != nil {
		return topic, fmt.Errorf("%s", *protocol.Message(err))
	}
	if len(parts) > 1 {
		partitions, err := strconv.ParseInt(parts[1], 10, 32)
		if topic.Partitions = int32(partitions); err != nil || partitions < 1 {
			return topic, fmt.Errorf("%q is not a partition count; write NAME[:PARTITIONS[:REPLICAS]]", parts[1])
		}
	}
	if len(parts) > 2 {
		replicas, err := strconv.ParseInt(parts[2], 10, 16)
		if topic.Replicas = int16(replicas); err != nil || replicas < 1 {
			return topic, fmt.Errorf("%q is not a replica count; write NAME[:PARTITIONS[:REPLICAS]]", parts[2])
		}
	}
	return topic, nil
}
