package client

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools"
)

func topicList() *cobra.Command {
	var internal bool
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the topics, with their sizes and health",
		Example: "  klamm topic list\n  klamm topic list --internal --json",
	}
	command.Flags().BoolVar(&internal, "internal", false, "also list the cluster's own topics")
	return define(command, connected(func(s *session) error {
		topics, err := tools.Topics(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		topics = slices.DeleteFunc(topics, func(t tools.Topic) bool { return t.Internal && !internal })
		err = s.result(topics, func() {
			if len(topics) == 0 {
				s.note("There are no topics. klamm topic create NAME makes one.")
				return
			}
			var rows [][]any
			for _, t := range topics {
				rows = append(rows, []any{t.Name, len(t.Partitions), t.Replicas, tools.FormatCount(t.Records), tools.FormatBytes(t.Bytes), t.Health})
			}
			s.table("TOPIC|PARTITIONS|REPLICAS|RECORDS|SIZE|HEALTH", rows)
		})
		return cmp.Or(err, checkLearned(topics...))
	}))
}

// checkLearned keeps a description with gaps from passing for a success.
func checkLearned(topics ...tools.Topic) error {
	gaps := 0
	for _, t := range topics {
		for _, p := range t.Partitions {
			if p.Health == health.StateNoAnswer || p.Health == health.StateUnknown {
				gaps++
			}
		}
	}
	if gaps > 0 {
		return Unreachable(fmt.Errorf("the state of %s could not be learned; klamm doctor says why", tools.Plural(gaps, "partition")))
	}
	return nil
}

func topicDescribe() *cobra.Command {
	var defaults bool
	command := &cobra.Command{
		Use:        "describe TOPIC",
		SuggestFor: []string{"show", "info", "get"},
		Short:      "Show a topic's partitions and settings",
		Example:    "  klamm topic describe orders\n  klamm topic describe orders --defaults",
	}
	command.Flags().BoolVar(&defaults, "defaults", false, "also show the settings that it inherits, as JSON always does")
	return define(command, connected(func(s *session) error {
		topic, err := tools.DescribeTopic(s.ctx, s.kafka, s.args[0])
		if err != nil {
			return err
		}
		return cmp.Or(s.result(topic, func() { printTopic(s.output, topic, defaults) }), checkLearned(topic))
	}))
}

func printTopic(o *output, t tools.Topic, defaults bool) {
	o.table("", [][]any{
		{"Topic", t.Name}, {"Partitions", len(t.Partitions)}, {"Replicas", t.Replicas},
		{"Records", tools.FormatCount(t.Records)}, {"Size", tools.FormatBytes(t.Bytes)},
	})
	var partitions, settings [][]any
	for _, p := range t.Partitions {
		partitions = append(partitions, []any{
			p.Partition, plainNumber(p.Leader), tools.FormatNumbers(p.Replicas), tools.FormatNumbers(p.ISR),
			plainNumber(p.StartOffset), plainNumber(p.EndOffset), tools.FormatCount(p.Records()), tools.FormatBytes(p.Bytes), partitionHealth(p),
		})
	}
	o.line("")
	o.table("PARTITION|LEADER|REPLICAS|ISR|START|END|RECORDS|SIZE|HEALTH", partitions)
	for _, setting := range t.Settings {
		if !setting.Default {
			settings = append(settings, []any{setting.Name, setting.Value, "topic"})
		} else if defaults {
			settings = append(settings, []any{setting.Name, setting.Value, "default"})
		}
	}
	if len(settings) > 0 {
		o.line("")
		o.table("SETTING|VALUE|SOURCE", settings)
	}
}

// partitionHealth also tells of a move that something worse would hide.
func partitionHealth(p tools.Partition) string {
	text := string(p.Health)
	if len(p.Adding) > 0 {
		text += ", adding " + tools.FormatNumbers(p.Adding)
	}
	if len(p.Removing) > 0 {
		text += ", removing " + tools.FormatNumbers(p.Removing)
	}
	return text
}

func topicCreate() *cobra.Command {
	var topic tools.NewTopic
	command := &cobra.Command{
		Use:        "create NAME",
		SuggestFor: []string{"add", "new"},
		Short:      "Create a topic",
		Example:    "  klamm topic create payments --partitions 6\n  klamm topic create prices --setting cleanup.policy=compact",
	}
	newTopicFlags(command, &topic, "the cluster's")
	return define(command, connected(func(s *session) (err error) {
		topic.Name = s.args[0]
		if topic, err = tools.CreateTopic(s.ctx, s.kafka, topic); err != nil {
			return err
		}
		return s.result(map[string]any{"topic": topic.Name, "partitions": topic.Partitions, "replicas": topic.Replicas}, func() {
			s.line("Created topic %s with %s and %s.", topic.Name, tools.Plural(topic.Partitions, "partition"), tools.Plural(int(topic.Replicas), "replica"))
		})
	}))
}

func topicDelete() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:        "delete TOPIC...",
		SuggestFor: []string{"rm", "remove", "drop"},
		Short:      "Delete topics and their records",
		Long:       "Delete topics and their records. On a terminal, it asks first.",
		Example:    "  klamm topic delete payments prices",
	}
	yesFlag(command, &yes)
	return define(command, connected(func(s *session) error {
		find := func(name string) error {
			_, err := tools.PartitionCount(s.ctx, s.kafka, name)
			return err
		}
		return s.deleteNamed(deletion{"topic", "record", find, tools.DeleteTopic}, yes)
	}))
}
