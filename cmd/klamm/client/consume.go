package client

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

type consumeFlags struct {
	what          tools.Range
	limit         int
	keys          keyedFlags
	json, details bool
	registry      registryFlags
	group         string
	template      recordFormat
}

func consume() *cobra.Command {
	var f consumeFlags
	command := &cobra.Command{
		Use:        "consume TOPIC",
		SuggestFor: []string{"read", "tail", "cat"},
		Short:      "Print a topic's records, or follow it",
		Long: "Print the value of each committed record, oldest first, and end with the last that is\n" +
			"stored now. A terminal gets control characters escaped, and a pipe gets the bytes as\n" +
			"they are. It joins no group unless you name one.\n\n" + positionHelp,
		Example: "  klamm consume orders --last 10 --details\n  klamm consume orders --from 2h --until 1h --keyed\n" +
			"  klamm consume orders --partition 0 --from 100 --until 200 --json\n  klamm consume orders --follow --limit 3\n" +
			"  klamm consume orders --registry " + defaultRegistry,
	}
	flags := command.Flags()
	flags.BoolVarP(&f.what.Follow, "follow", "f", false, "go on to print new records as they come; with --from end, only those")
	countFlag(command, &f.what.Last, "last", "only the newest `N` records of all partitions together")
	positionFlag(command, &f.what.From, "from", "begin at `POSITION` (default start)")
	positionFlag(command, &f.what.Until, "until", "end before `POSITION` (default end)")
	partitionsFlag(command, &f.what.Partitions)
	offsetFlag(command, &f.what)
	countFlagP(command, &f.limit, "limit", "n", "end after `N` records")
	flags.FuncP("group", "g", "follow as a member of `GROUP`, from its offsets, and commit what is printed", func(name string) error {
		f.group = name
		return notEmpty(name)
	})
	flags.BoolVar(&f.what.Uncommitted, "uncommitted", false, "include records of aborted and open transactions")
	f.keys.define(command, "print key:value")
	flags.BoolVar(&f.details, "details", false, "print time, partition, offset, key, value and headers, for people")
	flags.BoolVar(&f.json, "json", false, "print JSON Lines, which produce --json takes back without loss")
	flags.Func("format", formatHelp, func(text string) (err error) {
		if text == "json" {
			f.json = true
			return nil
		}
		f.template, err = parseRecordFormat(text)
		return err
	})
	f.registry.define(command, "print keys and values that have a schema as JSON, with the registry at `URL`")
	return define(command, f.run)
}

var errEnough = errors.New("enough records")

func (f *consumeFlags) run(s *session) error {
	decoder, err := f.newDecoder(s)
	if err := s.connectAfter(err, f.check(s)); err != nil {
		return err
	}
	f.what.Topic, f.what.Follow = s.args[0], f.what.Follow || f.group != ""
	f.what.Progress = func(done, total int64) {
		_ = s.out.Flush() // The next write returns the error.
		if !f.what.Follow && isFile(s.cmd.OutOrStdout()) {
			s.progress("Reading", done, total)
		}
	}
	printed := 0
	err = f.read(s, func(record *kgo.Record) error {
		decoded, err := decoder.decode(record)
		if err != nil {
			return err
		}
		if _, err := s.out.Write(f.format(s.out.AvailableBuffer(), record, decoded, s.terminal)); err != nil {
			return err
		}
		if printed++; printed == f.limit && f.group == "" { // A member commits first, and then ends.
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) || f.what.Follow && s.ctx.Err() != nil {
		return decoder.outcome()
	}
	if err == nil && f.group == "" {
		f.explainEnd(s, printed)
	}
	return cmp.Or(err, decoder.outcome())
}

func (f *consumeFlags) check(s *session) error {
	if f.group != "" && (f.what.Last > 0 || len(f.what.Partitions) > 0 || !f.what.Until.IsZero()) {
		return Usage(s.cmd, "a group chooses its own partitions and offsets, so --group and a range do not go together")
	}
	return cmp.Or(s.exclude("follow", "until"), s.exclude("from", "offset"),
		s.exclude("json", "details", "format", "keyed"), s.exclude("json", "details", "format", "separator"))
}

func (f *consumeFlags) read(s *session, visit func(*kgo.Record) error) error {
	if f.group == "" {
		return tools.Read(s.ctx, s.kafka, f.what, visit)
	}
	return tools.ReadInGroup(s.ctx, s.kafka, tools.GroupReading{
		Group: f.group, Topic: f.what.Topic, From: f.what.From, Uncommitted: f.what.Uncommitted, Limit: f.limit, Deliver: s.out.Flush,
	}, visit)
}

// explainEnd tells a person why there may be fewer records than they expected.
func (f *consumeFlags) explainEnd(s *session, printed int) {
	if !isTerminal(s.err) {
		return
	}
	if printed == 0 {
		s.note("No records.")
	}
	if f.what.Uncommitted || !f.what.Until.IsZero() {
		return
	}
	// In this order, new records cannot pass for held ones. A failure only costs the note.
	all, _ := tools.Range{Topic: f.what.Topic, Partitions: f.what.Partitions, Uncommitted: true}.Spans(s.ctx, s.kafka)
	committed, _ := tools.Range{Topic: f.what.Topic, Partitions: f.what.Partitions}.Spans(s.ctx, s.kafka)
	for i := range min(len(all), len(committed)) {
		if committed[i].Until < all[i].Until {
			s.note("An open transaction holds back newer records in partition %d; --uncommitted shows them.", all[i].Partition)
			return
		}
	}
}

func (f *consumeFlags) format(to []byte, record *kgo.Record, decoded tools.Decoded, terminal bool) []byte {
	key, value := record.Key, record.Value
	if decoded.Key != nil {
		key = decoded.Key
	}
	if decoded.Value != nil {
		value = decoded.Value
	}
	switch {
	case f.template != "":
		return f.template.render(to, record, key, value, terminal)
	case f.json && terminal:
		return append(printableJSON(decoded.AppendJSON(to, record)), '\n')
	case f.json:
		return append(decoded.AppendJSON(to, record), '\n')
	case f.details:
		to = fmt.Appendf(to, "%s  %d@%d  %s  %s", record.Timestamp.Format("2006-01-02 15:04:05.000"), record.Partition, record.Offset, shown(key), shown(value))
		for _, h := range record.Headers {
			to = fmt.Appendf(to, "  [%s=%s]", printable(h.Key), shown(h.Value))
		}
		return append(to, '\n')
	}
	if terminal {
		key, value = []byte(printable(string(key))), []byte(shown(value))
	}
	if f.keys.keyed {
		to = append(append(to, key...), f.keys.separator...)
	}
	return append(append(to, value...), '\n')
}

func shown(data []byte) string {
	if data == nil {
		return "<null>"
	}
	return printable(string(data))
}
