package client

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/protocol/partitioner"
)

func countFlag[N int16 | int32 | int](command *cobra.Command, target *N, name, help string) {
	countFlagP(command, target, name, "", help)
}

func countFlagP[N int16 | int32 | int](command *cobra.Command, target *N, name, shorthand, help string) {
	command.Flags().FuncP(name, shorthand, help, func(text string) error {
		n, err := strconv.Atoi(text)
		if *target = N(n); err != nil || n < 1 || int(*target) != n {
			return errors.New("give a whole number from 1 up")
		}
		return nil
	})
}

func positionFlag(command *cobra.Command, target *tools.Position, name, help string) {
	command.Flags().Func(name, help, func(text string) (err error) {
		*target, err = tools.ParsePosition(text, time.Now())
		return err
	})
}

const positionHelp = "A POSITION is start, end, an offset, an age such as 15m or 7d, or a time such as\n2026-03-01T12:00, which is local unless it has a zone."

func partitionsFlag(command *cobra.Command, target *[]int32) {
	command.Flags().FuncP("partition", "p", "only partition `N`; repeatable, or a list such as 0,3", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			partition, err := parsePartition(text)
			if err != nil {
				return err
			}
			*target = append(*target, partition)
		}
		return nil
	})
}

func parsePartition(text string) (int32, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, errors.New("partitions are numbered from 0")
	}
	return int32(n), nil
}

func partitionerFlag(command *cobra.Command, target *partitioner.Partitioner, fallback string) {
	command.Flags().Func("partitioner", "place keys by `NAME`: murmur2, crc32 or fnv1a (default "+fallback+")", func(text string) (err error) {
		*target, err = partitioner.Parse(text)
		return err
	})
}

func codecFlag(command *cobra.Command, target *string) {
	choices := strings.Join(tools.Codecs(), ", ")
	command.Flags().FuncP("compression", "z", "compress with `CODEC`: "+choices+" (default none)", func(text string) error {
		if *target = strings.ToLower(text); !slices.Contains(tools.Codecs(), *target) {
			return fmt.Errorf("choose one of %s", choices)
		}
		return nil
	})
}

// notEmpty keeps a shell variable that is not set from selecting the flag's default.
func notEmpty(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty")
	}
	return nil
}

func splitPair(text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, "=")
	if !found || name == "" {
		return "", "", errors.New("write it as NAME=VALUE")
	}
	return name, value, nil
}

// newTopicFlags describe a topic to create, with defaults from whose.
func newTopicFlags(command *cobra.Command, topic *tools.NewTopic, whose string) {
	topic.Settings = map[string]string{}
	countFlagP(command, &topic.Partitions, "partitions", "p", "give it `N` partitions (default: "+whose+")")
	countFlagP(command, &topic.Replicas, "replicas", "r", "keep `N` replicas of each partition (default: "+whose+")")
	settingFlag(command, topic.Settings, "give it a topic setting, as `NAME=VALUE`; repeatable")
}

// keyedFlags are the key:value form, which produce reads and consume prints.
type keyedFlags struct {
	keyed     bool
	separator string
}

func (f *keyedFlags) define(command *cobra.Command, help string) {
	f.separator = ":"
	command.Flags().BoolVar(&f.keyed, "keyed", false, help)
	command.Flags().Func("separator", "as --keyed, with `TEXT` in place of the colon; \\t is a tab", func(text string) error {
		if f.keyed, f.separator = true, strings.ReplaceAll(text, `\t`, "\t"); text == "" || strings.Contains(text, "\n") {
			return errors.New("give at least one character, and no line end")
		}
		return nil
	})
}

// given is empty unless records are keyed.
func (f *keyedFlags) given() string {
	if !f.keyed {
		return ""
	}
	return f.separator
}

// caution is the flags of a command that cannot be undone.
type caution struct{ dryRun, yes bool }

func (c *caution) define(command *cobra.Command) {
	command.Flags().BoolVar(&c.dryRun, "dry-run", false, "only show what would happen")
	yesFlag(command, &c.yes)
}

// act asks the question, and then does the deed.
func (c *caution) act(s *session, question string, deed func() error) error {
	if c.dryRun {
		return nil
	}
	if !c.yes {
		if err := s.confirm("%s", question); err != nil {
			return err
		}
	}
	return deed()
}

func yesFlag(command *cobra.Command, target *bool) {
	command.Flags().BoolVarP(target, "yes", "y", false, "do not ask")
}
