package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

type produceFlags struct {
	keys              keyedFlags
	json, repartition bool
	allowExpired      bool
	key               []byte
	headers           []kgo.RecordHeader
	partition         int32
	writer            tools.WriterOptions
	retention         retentionGuard
	encoder           recordEncoder
}

func produce() *cobra.Command {
	f := produceFlags{partition: tools.AnyPartition}
	command := &cobra.Command{
		Use:        "produce TOPIC [FILE]",
		SuggestFor: []string{"write", "send", "publish"},
		Short:      "Write one record for each line of input",
		Long: "Write one record for each line of FILE or standard input, idempotently and with acks=all.\n" +
			"A malformed line ends it with that line's number, and the lines before it are written.\n" +
			"A topic that does not exist is created, if the cluster does that for producers.",
		Example: "  echo hello | klamm produce greetings\n  echo 'customer-42:paid' | klamm produce orders --keyed -H source=shell\n" +
			"  echo '{\"key\": \"customer-42\", \"value\": null}' | klamm produce orders --json",
	}
	flags := command.Flags()
	f.keys.define(command, "each line is key:value")
	flags.BoolVar(&f.json, "json", false, "each line is a record in JSON, as consume --json prints")
	flags.FuncP("key", "k", "give every record this `KEY`", func(text string) error {
		f.key = append([]byte{}, text...)
		return nil
	})
	flags.FuncP("header", "H", "add the header `NAME=VALUE` to every record; repeatable", func(text string) error {
		name, value, err := splitPair(text)
		f.headers = append(f.headers, kgo.RecordHeader{Key: name, Value: append([]byte{}, value...)})
		return err
	})
	flags.FuncP("partition", "p", "write every record to partition `N`", func(text string) (err error) {
		f.partition, err = parsePartition(text)
		return err
	})
	flags.BoolVar(&f.repartition, "repartition", false, "place JSON records by their keys, whatever partition they name")
	flags.BoolVar(&f.allowExpired, "allow-expired", false, "write JSON records even if the topic's retention would drop them at once")
	partitionerFlag(command, &f.writer.Partitioner, "murmur2")
	codecFlag(command, &f.writer.Codec)
	f.encoder.define(command)
	return define(command, f.run)
}

func (f *produceFlags) run(s *session) error {
	err := cmp.Or(s.exclude("json", "keyed", "key"), s.exclude("json", "separator", "key"), s.exclude("partition", "repartition"), s.exclude("partition", "partitioner"))
	if err != nil {
		return err
	}
	input := s.cmd.InOrStdin()
	if len(s.args) > 1 && s.args[1] != "-" {
		file, err := os.Open(s.args[1])
		if err != nil {
			return fmt.Errorf("%w; records come from a file or standard input, as in: echo hello | klamm produce TOPIC", err)
		}
		defer func() { _ = file.Close() }() // It was only read.
		input = file
	}
	if err := s.connectAfter(f.encoder.open(s, f.json || f.keys.keyed || f.key != nil)); err != nil {
		return err
	}
	f.retention = retentionGuard{session: s, topic: s.args[0], retentionMs: tools.Forever}
	writer, err := f.openWriter(s)
	if err != nil {
		return err
	}
	defer writer.Close()
	if err := f.guardRetention(input); err != nil {
		return err
	}
	if isTerminal(input) {
		s.note("Type one record on each line, and end with Ctrl-D.")
	}
	lines := tools.NewLineReader(input, tools.LineFormat{
		Separator: f.keys.given(), JSON: f.json, KeyForSchema: f.encoder.key != nil, ValueForSchema: f.encoder.value != nil,
	})
	err = f.pump(s, lines, writer, isTerminal(input))
	if err = cmp.Or(writer.Flush(), err); err != nil {
		return fmt.Errorf("%w (%s written)", err, tools.Plural(writer.Written(), "record"))
	}
	f.retention.report()
	for _, doubt := range lines.Doubts {
		s.note("Warning: %s.", doubt)
	}
	summary := fmt.Sprintf("Wrote %s to %s", tools.Plural(writer.Written(), "record"), s.args[0])
	if lines.Blank > 0 {
		summary += ", and passed over " + tools.Plural(lines.Blank, "blank line")
	}
	s.note("%s.", summary)
	return nil
}

func (f *produceFlags) openWriter(s *session) (*tools.Writer, error) {
	topic := s.args[0]
	writer, err := tools.NewWriter(s.ctx, s.kafka, topic, f.writer)
	if !errors.Is(err, tools.ErrNotFound) {
		return writer, err
	}
	if err := tools.AutoCreateTopic(s.ctx, s.kafka, topic); err != nil {
		return nil, err
	}
	s.note("Created topic %s.", topic)
	f.retention.isOurs = true
	return tools.NewWriter(s.ctx, s.kafka, topic, f.writer)
}

// guardRetention is for JSON records, since no others bring a timestamp.
func (f *produceFlags) guardRetention(input io.Reader) error {
	if !f.json || f.allowExpired {
		return nil
	}
	if err := f.retention.learn(); err != nil {
		return err
	}
	return f.retention.checkAhead(input)
}

// pump reads on a goroutine of its own, so that a signal or a failed write is
// noticed while the input is silent. That goroutine then ends with the process.
func (f *produceFlags) pump(s *session, lines *tools.LineReader, writer *tools.Writer, typed bool) error {
	ended, mistakes := make(chan error, 1), make(chan error)
	go func() {
		err := f.copyLines(lines, writer)
		for ; typed && is[*tools.LineError](err); err = f.copyLines(lines, writer) {
			select {
			case mistakes <- err:
			case <-writer.Stopped():
			}
		}
		ended <- err
	}()
	ticker := time.NewTicker(progressDelay / 2)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			return err
		case err := <-mistakes:
			s.note("Not written: %v", err)
		case <-writer.Stopped():
			return writer.Flush()
		case <-ticker.C:
			if !typed {
				s.progress(tools.Plural(writer.Written(), "record")+" written", writer.Written(), -1)
			}
		}
	}
}

func (f *produceFlags) copyLines(lines *tools.LineReader, writer *tools.Writer) error {
	for {
		record, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := f.retention.admit(record, lines.Line); err != nil {
			return err
		}
		if f.key != nil {
			record.Key = f.key
		}
		if f.repartition || f.partition != tools.AnyPartition {
			record.Partition = f.partition
		}
		record.Headers = append(record.Headers, f.headers...)
		if err := f.encoder.encode(record); err != nil {
			return &tools.LineError{Line: lines.Line, Err: err}
		}
		switch err := writer.Write(record); {
		case errors.Is(err, tools.ErrNotFound) && f.partition == tools.AnyPartition:
			return &tools.LineError{Line: lines.Line, Err: fmt.Errorf("%w; write to a topic with as many partitions as the records came from, or place them by their keys with --repartition", err)}
		case errors.Is(err, kerr.MessageTooLarge):
			return &tools.LineError{Line: lines.Line, Err: err}
		case err != nil:
			return err
		}
	}
}
