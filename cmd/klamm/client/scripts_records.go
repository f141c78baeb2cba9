package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// This file has the scripts with which Compose files write a few records, and watch them.

// maxLineBytes is beyond any record that a broker takes.
const maxLineBytes = 1 << 30

// propertyFlag takes the properties of Kafka's reader or formatter, and refuses those that are not known.
func propertyFlag(command *cobra.Command, alias string, known ...string) map[string]string {
	given := map[string]string{"key.separator": "\t"}
	for _, flag := range []string{"property", alias} {
		command.Flags().Func(flag, "NAME=VALUE", func(text string) error {
			name, value, _ := strings.Cut(text, "=")
			if given[name] = value; name != "key.separator" && !slices.Contains(known, name) {
				return errors.New("this property is not known")
			}
			return nil
		})
	}
	return given
}

func producerScript() *cobra.Command {
	command := &cobra.Command{Use: "kafka-console-producer", Short: "write lines to a --topic, with or without keys"}
	topic := command.Flags().String("topic", "", "the topic")
	command.Flags().Bool("sync", false, "has no effect")
	properties := propertyFlag(command, "reader-property", "parse.key")
	return defineScript(command, func(s *session) error {
		if *topic == "" {
			return s.unsupported("give --topic")
		}
		if err := s.awaitBroker(); err != nil {
			return err
		}
		s.args = []string{*topic}
		var f produceFlags
		writer, err := f.openWriter(s)
		if err != nil {
			return err
		}
		defer writer.Close()
		return cmp.Or(writeLines(s, writer, properties), writer.Flush())
	})
}

func writeLines(s *session, writer *tools.Writer, properties map[string]string) error {
	lines := bufio.NewScanner(s.cmd.InOrStdin())
	lines.Buffer(nil, maxLineBytes)
	for number := 1; lines.Scan(); number++ {
		record := &kgo.Record{Partition: tools.AnyPartition, Value: append([]byte{}, lines.Bytes()...)}
		if strings.EqualFold(properties["parse.key"], "true") {
			var hasKey bool
			if record.Key, record.Value, hasKey = bytes.Cut(record.Value, []byte(properties["key.separator"])); !hasKey {
				return fmt.Errorf("line %d has no key separator", number)
			}
		}
		if err := writer.Write(record); err != nil {
			return err
		}
	}
	return lines.Err()
}

// consumerOptions are those of kafka-console-consumer.
type consumerOptions struct {
	topic, group    string
	fromBeginning   bool
	limit, idleMs   int
	printProperties map[string]string
}

func consumerScript() *cobra.Command {
	var o consumerOptions
	command := &cobra.Command{Use: "kafka-console-consumer", Short: "print the keys and values of a --topic"}
	flags := command.Flags()
	flags.StringVar(&o.topic, "topic", "", "the topic")
	flags.StringVar(&o.group, "group", "", "read as a member of this group")
	flags.BoolVar(&o.fromBeginning, "from-beginning", false, "begin with the oldest record")
	flags.IntVar(&o.limit, "max-messages", 0, "end after so many")
	flags.IntVar(&o.idleMs, "timeout-ms", 0, "end once none has come for so long")
	o.printProperties = propertyFlag(command, "formatter-property", "print.key")
	return defineScript(command, o.run)
}

func (o *consumerOptions) run(s *session) error {
	if o.topic == "" {
		return s.unsupported("give --topic")
	}
	if err := s.awaitBroker(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	idle := time.Duration(o.idleMs) * time.Millisecond
	if idle <= 0 {
		idle = math.MaxInt64
	}
	timer, printed := time.AfterFunc(idle, stop), 0
	defer timer.Stop()
	err := o.read(ctx, s, func(r *kgo.Record) error {
		timer.Reset(idle)
		text := func(data []byte) string {
			if data == nil {
				return "null"
			}
			return string(data)
		}
		line := text(r.Value)
		if strings.EqualFold(o.printProperties["print.key"], "true") {
			line = text(r.Key) + o.printProperties["key.separator"] + line
		}
		if s.terminal {
			line = printable(line)
		}
		fmt.Fprintln(s.out, line)
		if printed++; printed == o.limit && o.group == "" { // A member commits first, and then ends.
			return errEnough
		}
		return s.out.Flush()
	})
	s.note("Processed a total of %d messages", printed)
	if errors.Is(err, errEnough) || ctx.Err() != nil {
		return nil
	}
	return err
}

// read waits for a topic that is not there yet, and then has all of its records, as Kafka's does in effect.
func (o *consumerOptions) read(ctx context.Context, s *session, visit func(*kgo.Record) error) error {
	from := tools.End()
	if o.fromBeginning {
		from = tools.Start()
	}
	err := tools.Poll(ctx, func() (bool, error) {
		_, err := tools.PartitionCount(ctx, s.kafka, o.topic)
		if errors.Is(err, tools.ErrNotFound) {
			from = tools.Start()
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	if o.group = cmp.Or(o.group, s.connection.file["group.id"]); o.group == "" {
		return tools.Read(ctx, s.kafka, tools.Range{Topic: o.topic, From: from, Follow: true, Uncommitted: true}, visit)
	}
	return tools.ReadInGroup(ctx, s.kafka, tools.GroupReading{
		Group: o.group, Topic: o.topic, From: from, Uncommitted: true, Limit: o.limit, Deliver: s.out.Flush,
	}, visit)
}

func groupsScript() *cobra.Command {
	command := &cobra.Command{Use: "kafka-consumer-groups", Short: "--list the groups"}
	list := command.Flags().Bool("list", false, "list the groups")
	return defineScript(command, func(s *session) error {
		if !*list {
			return s.unsupported("give one action")
		}
		if err := s.awaitBroker(); err != nil {
			return err
		}
		names, err := tools.GroupNames(s.ctx, s.kafka)
		for _, name := range names {
			s.line("%s", name)
		}
		return err
	})
}
