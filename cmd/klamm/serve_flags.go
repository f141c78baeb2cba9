package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/broker/seed"
	"github.com/klamm-io/klamm/broker/tools/transfer"
)

const (
	faultsVariable = "KLAMM_FAULTS"
	seedVariable   = "KLAMM_SEED"
)

type serveFlags struct {
	listen       string
	dataDir      string
	ephemeral    bool
	sync         string
	brokers      int
	standalone   bool
	founders     string
	topics       []string
	seed         string
	allowExpired bool
	restore      string
	overrides    []string
	users        []string
	tls          string
	oauth        string
	logFormat    string
	logLevel     string
	faults       string
	http         httpFlags
}

func (f *serveFlags) define(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", "", "`HOST:PORT` for clients (default localhost:9092)")
	flags.StringVar(&f.dataDir, "data-dir", "", "keep the data in `DIR` (default ./klamm-data)")
	flags.BoolVar(&f.ephemeral, "ephemeral", false, "keep nothing after exit")
	flags.StringVar(&f.sync, "sync", "", "sync acks=all writes to disk before the reply: `MODE` is on or off (default on, and off with --ephemeral)")
	flags.IntVar(&f.brokers, "brokers", 1, "run a cluster of `N` brokers, on consecutive ports")
	flags.BoolVar(&f.standalone, "standalone", false, "found a cluster alone, unless a bootstrap server knows of one")
	flags.StringVar(&f.founders, "initial-controllers", "", "found a cluster with the controllers in `LIST`, each as ID@HOST:PORT")
	flags.StringArrayVar(&f.topics, "topic", nil, "create `NAME[:PARTITIONS[:REPLICAS]]` unless it exists; repeatable")
	flags.StringVar(&f.seed, "seed", "", "declare topics, settings, users, ACLs and first records in a YAML or JSON `FILE` (default $"+seedVariable+")")
	flags.BoolVar(&f.allowExpired, "allow-expired", false, "write the seed's records even if their topic's retention would drop them at once")
	flags.StringVar(&f.restore, "restore", "", "with --ephemeral, start from the backup in `FILE`")
	flags.StringArrayVar(&f.users, "user", nil, "require SASL, and let `NAME:PASSWORD` log in; repeatable")
	flags.StringVar(&f.tls, "tls", "", "with `auto`, require TLS, using a certificate made for this machine")
	flags.StringVar(&f.oauth, "oauth", "", "with `auto`, serve OAuth tokens for the --user accounts on the HTTP port, and take them as logins")
	f.http.defineForBroker(flags)
	flags.StringVar(&f.faults, "faults", "", "allow failures on demand: `MODE` is on, off, or auto for only on loopback (default $"+faultsVariable+" or auto)")
	flags.StringArrayVar(&f.overrides, "override", nil, "give any setting as `KEY=VALUE`; repeatable")
	flags.StringVar(&f.logFormat, "log-format", string(logging.Text), "write the log as `FORMAT`: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "log from `LEVEL` up: debug, info, warn or error")
}

func (f *serveFlags) options(files []string, env config.Environment, logOutput io.Writer) (launch.Options, error) {
	options := launch.Options{Listen: f.listen, DataDir: f.dataDir, Ephemeral: f.ephemeral, Brokers: f.brokers}
	if f.brokers < 1 {
		return options, fmt.Errorf("--brokers %d: give 1 or more", f.brokers)
	}
	if f.restore != "" && !f.ephemeral {
		return options, errors.New("--restore needs --ephemeral; to fill a cluster that keeps its data, run klamm restore")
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
	if options.AutoTLS = f.tls == "auto"; !options.AutoTLS && f.tls != "" {
		return options, fmt.Errorf("--tls %q: the only mode is auto; for your own certificate, set ssl.keystore.location", f.tls)
	}
	switch mode := cmp.Or(f.faults, env[faultsVariable], "auto"); mode {
	case "auto":
	case "on", "off":
		options.Faults = new(mode == "on")
	default:
		return options, fmt.Errorf("--faults or %s is %q: choose auto, on or off", faultsVariable, mode)
	}
	file := &seed.File{}
	if path := cmp.Or(f.seed, env[seedVariable]); path != "" {
		if file, err = seed.Read(path, env); err != nil {
			return options, err
		}
	}
	file.AllowExpired = f.allowExpired
	if options.Settings, err = f.settings(files, file, env); err != nil {
		return options, err
	}
	err = f.declare(&options, file, env)
	if f.restore != "" {
		transfer.StartFrom(f.restore, &options)
	}
	return options, err
}

func (f *serveFlags) settings(files []string, file *seed.File, env config.Environment) ([]config.Entry, error) {
	sources := config.Sources{Seed: file.Settings, Environment: env}
	if len(files) > 0 {
		sources.File = files[0]
	}
	for _, override := range f.overrides {
		name, value, ok := strings.Cut(override, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, fmt.Errorf("--override %q: write it as KEY=VALUE", override)
		}
		sources.Overrides = append(sources.Overrides, config.Entry{Name: name, Value: value, Origin: "--override"})
	}
	if f.standalone {
		sources.Overrides = append(sources.Overrides,
			config.Entry{Name: config.QuorumStandalone.Name(), Value: "true", Origin: "--standalone"})
	}
	if f.founders != "" {
		sources.Overrides = append(sources.Overrides,
			config.Entry{Name: config.InitialControllers.Name(), Value: f.founders, Origin: "--initial-controllers"})
	}
	switch f.sync {
	case "":
	case "on", "off":
		sources.Overrides = append(sources.Overrides,
			config.Entry{Name: config.SyncBeforeAck.Name(), Value: strconv.FormatBool(f.sync == "on"), Origin: "--sync"})
	default:
		return nil, fmt.Errorf("--sync %q: choose on or off", f.sync)
	}
	return sources.Gather()
}
