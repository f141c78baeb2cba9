package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/transfer"
)

const sourcePasswordVariable = "KLAMM_FROM_PASSWORD"

func importCommand() *cobra.Command {
	var options transfer.ImportOptions
	var source connection
	var follows bool
	command := &cobra.Command{
		Use:        "import",
		SuggestFor: []string{"migrate", "mirror"},
		Short:      "Move in from another cluster, with every offset kept",
		Long: "Copy topics, group offsets, ACLs and quotas from any Kafka into a running Klamm. The\n" +
			"source is never changed, and a topic that has records is never overwritten. With --follow\n" +
			"it keeps up with the source. Without, it copies what is left and cuts over: only then\n" +
			"do the topics take other writes. After an interruption, it goes on where it stopped.",
		Example: "  klamm import --from kafka:9092 --follow\n  klamm import --from kafka:9092",
	}
	sourceFlags(command, &source)
	command.Flags().BoolVar(&follows, "follow", false, "keep up with the source and show the lag, without cutting over")
	command.Flags().BoolVar(&options.AllowsLive, "live", false, "cut over although the source is in use; what it takes later is not copied")
	filterFlags(command, &options.Filter)
	sinceFlag(command, &options.Since)
	transferReplicasFlag(command, &options.Replicas)
	return define(command, func(s *session) error {
		if err := s.connectAfter(requireSource(s, &source), s.exclude("follow", "live")); err != nil {
			return err
		}
		from, err := openSource(s, &source)
		if err != nil {
			return fmt.Errorf("the source: %w", err)
		}
		defer from.Close()
		if follows {
			return s.follow(from, options)
		}
		options.Progress = s.transferProgress("Importing")
		report, err := transfer.Import(s.ctx, from, s.kafka, options)
		if errors.Is(err, transfer.ErrSourceInUse) {
			err = fmt.Errorf("%w. The records so far are copied. Stop the applications and run this again, or give --live", err)
		}
		return s.transferred("Imported", report, err)
	})
}

// sourceFlags offers each connection flag again, for the source.
func sourceFlags(command *cobra.Command, source *connection) {
	flags := source.flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		own := *flag
		own.Value = forwarded{flag.Value, flags, flag.Name}
		own.Name, own.Shorthand, own.Usage = "from-"+flag.Name, "", "as --"+flag.Name+", for the source"
		if placeholder != "" {
			own.Usage = "as --" + flag.Name + " `" + placeholder + "`, for the source"
		}
		switch flag.Name {
		case "timeout":
			return
		case "bootstrap":
			own.Name, own.Usage = "from", "copy from the cluster at `HOST:PORT`, or several with commas"
		case "user":
			own.Usage += " (default password $" + sourcePasswordVariable + ")"
		}
		command.Flags().AddFlag(&own)
	})
}

// forwarded sets a flag through its own set, where a profile looks for those that were given.
type forwarded struct {
	pflag.Value
	flags *pflag.FlagSet
	name  string
}

func (f forwarded) Set(text string) error {
	f.flags.Lookup(f.name).Changed = true
	return f.Value.Set(text)
}

// requireSource keeps the source from falling back to the address that is meant for the target.
func requireSource(s *session, source *connection) error {
	file, err := source.properties()
	if err == nil && source.bootstrap == "" && file.bootstrap() == "" {
		return Usage(s.cmd, "give --from, or a --from-profile or --from-command-config that names the brokers")
	}
	return nil // open reports a bad file
}

// openSource never shows the source the password that is meant for the target.
func openSource(s *session, source *connection) (*kgo.Client, error) {
	source.timeout, source.ownPasswordVariable = s.connection.timeout, sourcePasswordVariable
	isUnsigned := strings.EqualFold(source.mechanism, "OAUTHBEARER") && source.oauthURL == "" // sends no password
	name, password, _ := strings.Cut(source.user, ":")
	if name != "" && password+os.Getenv(sourcePasswordVariable) == "" && !isUnsigned {
		return nil, Usage(s.cmd, "give the password as --from-user NAME:PASSWORD, or in $%s", sourcePasswordVariable)
	}
	return source.open(s.ctx, s.cmd)
}

// lagInterval is how often an import that follows says how far it is.
const lagInterval = 2 * time.Second

// follow prints the lag whenever it has changed, with --json as one object to a line.
func (s *session) follow(from *kgo.Client, options transfer.ImportOptions) error {
	shown, shownAt := int64(tools.Unknown), time.Time{}
	options.Note = func(text string) { s.note("Note: %s", text) }
	options.Progress = func(p transfer.Progress) {
		lag := p.Total - p.Done
		// A pass ends with no lag of its own, though the source has moved on. The next one says how far.
		if lag == shown || lag == 0 && p.Total > 0 || time.Since(shownAt) < lagInterval {
			return
		}
		shown, shownAt = lag, time.Now()
		if s.json {
			_ = json.NewEncoder(s.out).Encode(map[string]any{"time": shownAt, "lag": lag}) // as below
		} else {
			s.line("%s  lag: %s", shownAt.Format(time.TimeOnly), tools.Plural(lag, "offset"))
		}
		_ = s.out.Flush() // The writer keeps its error for the last flush.
	}
	err := transfer.Follow(s.ctx, from, s.kafka, options)
	switch {
	case s.ctx.Err() != nil:
		s.note("Stopped. The topics take no other writes until you run this without --follow.")
		return nil
	case err == nil:
		s.note("A topic is no longer being imported, as after a cut-over, so this ends.")
	case errors.Is(err, transfer.ErrNoTopic):
		return NotFound(err)
	}
	return err
}
