package client

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/tools"
)

// topicsOptions are those of kafka-topics. Its output is Kafka's, since scripts search it.
type topicsOptions struct {
	list, create, describe, alter, delete  bool
	ifExists, ifNotExists, excludeInternal bool
	topic                                  tools.NewTopic
	settings                               []string
}

func topicsScript() *cobra.Command {
	var o topicsOptions
	command := &cobra.Command{Use: "kafka-topics", Short: "--list, --create, --describe, --delete and --alter the --partitions of topics"}
	flags := command.Flags()
	flags.BoolVar(&o.list, "list", false, "list the topics")
	flags.BoolVar(&o.create, "create", false, "create a topic")
	flags.BoolVar(&o.describe, "describe", false, "describe the topics")
	flags.BoolVar(&o.alter, "alter", false, "add partitions to the topics")
	flags.BoolVar(&o.delete, "delete", false, "delete the topics")
	flags.StringVar(&o.topic.Name, "topic", "", "the name to create, or a pattern of names")
	flags.Int32Var(&o.topic.Partitions, "partitions", 0, "the new topic's partitions")
	flags.Int16Var(&o.topic.Replicas, "replication-factor", 0, "the new topic's replicas")
	flags.StringArrayVar(&o.settings, "config", nil, "a setting of the new topic, as `NAME=VALUE`")
	flags.BoolVar(&o.ifNotExists, "if-not-exists", false, "succeed if the topic exists already")
	flags.BoolVar(&o.ifExists, "if-exists", false, "succeed if there is no such topic")
	flags.BoolVar(&o.excludeInternal, "exclude-internal", false, "leave out the cluster's own topics")
	return defineScript(command, func(s *session) error {
		switch {
		case s.require("list", "create", "describe", "alter", "delete") != nil:
			return s.unsupported("give one action")
		case (o.alter || o.delete) && o.topic.Name == "", o.alter && (o.topic.Partitions == 0 || o.settings != nil):
			return s.unsupported("give --topic, and for --alter only --partitions")
		case o.create:
			return o.createTopic(s)
		}
		return o.actOnTopics(s)
	})
}

func (o *topicsOptions) createTopic(s *session) error {
	if o.topic.Name == "" {
		return s.unsupported("--create needs --topic")
	}
	o.topic.Settings = map[string]string{}
	for _, setting := range o.settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return s.unsupported("--config needs NAME=VALUE")
		}
		o.topic.Settings[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	if err := s.awaitBroker(); err != nil {
		return err
	}
	_, err := tools.CreateTopic(s.ctx, s.kafka, o.topic)
	switch exists := errors.Is(err, kerr.TopicAlreadyExists); {
	case err == nil:
		s.line("Created topic %s.", o.topic.Name)
	case exists && o.ifNotExists:
		return nil
	case exists:
		return fmt.Errorf("topic '%s' already exists", o.topic.Name)
	}
	return err
}

func (o *topicsOptions) actOnTopics(s *session) error {
	pattern, err := regexp.Compile("^(?:" + strings.ReplaceAll(o.topic.Name, ",", "|") + ")$")
	if err != nil {
		return s.unsupported("--topic is not a regular expression")
	}
	if err := s.awaitBroker(); err != nil {
		return err
	}
	all, err := kadm.NewClient(s.kafka).ListTopicsWithInternal(s.ctx)
	if err != nil {
		return err
	}
	topics := slices.DeleteFunc(all.Sorted(), func(t kadm.TopicDetail) bool {
		return o.topic.Name != "" && !pattern.MatchString(t.Topic) || o.excludeInternal && t.IsInternal
	})
	if !o.list && len(topics) == 0 && o.topic.Name != "" && !o.ifExists {
		return fmt.Errorf("topic '%s' does not exist", o.topic.Name)
	}
	for _, topic := range topics {
		switch {
		case o.list:
			s.line("%s", topic.Topic)
		case o.describe:
			err = describeAsKafka(s, topic)
		case o.alter:
			err = tools.GrowTopic(s.ctx, s.kafka, topic.Topic, o.topic.Partitions)
		case topic.IsInternal:
			err = fmt.Errorf("topic '%s' is the cluster's own, and is not deleted", topic.Topic)
		default:
			err = tools.DeleteTopic(s.ctx, s.kafka, topic.Topic)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func describeAsKafka(s *session, topic kadm.TopicDetail) error {
	settings, err := tools.TopicSettings(s.ctx, s.kafka, topic.Topic)
	if err != nil {
		return err
	}
	var own []string
	for _, setting := range settings[topic.Topic] {
		if !setting.Default {
			own = append(own, setting.Name+"="+setting.Value)
		}
	}
	name := printable(topic.Topic)
	fmt.Fprintf(s.out, "Topic: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
		name, len(topic.Partitions), topic.Partitions.NumReplicas(), printable(strings.Join(own, ",")))
	for _, p := range topic.Partitions.Sorted() {
		leader := "none"
		if p.Leader >= 0 {
			leader = fmt.Sprint(p.Leader)
		}
		fmt.Fprintf(s.out, "\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s\n",
			name, p.Partition, leader, withCommas(p.Replicas), withCommas(p.ISR))
	}
	return nil
}

func withCommas(ids []int32) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}
