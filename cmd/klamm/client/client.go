// Package client holds the commands that work as a client of a cluster, which may be
// any Kafka. They turn flags into calls of package tools, and print the results.
// It is not offered to other programs.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Commands returns the client commands.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		family("topic", "List, create, describe, alter, grow, trim, delete and copy topics",
			topicList(), topicCreate(), topicDescribe(), topicAlter(), topicGrow(), topicTrim(), topicDelete(), topicCopy()),
		produce(),
		consume(),
		family("group", "List, describe, seek, alter and delete consumer and share groups",
			groupList(), groupDescribe(), groupSeek(), groupSettings(), groupAlter(), groupDelete()),
		schemaFamily(),
		cluster(),
		brokerFamily(),
		userFamily(),
		aclFamily(),
		quotaFamily(),
		transactionFamily(),
		profileFamily(),
		key(),
		doctorCommand(),
		acceptLoss(),
		importCommand(),
		backup(),
		restore(),
	}
}

func family(name, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, SuggestionsMinimumDistance: 2}
	command.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return exitError{exitUsage, fmt.Errorf("there is no %s command %q; did you mean %q?", name, args[0], near[0])}
		}
		return Usage(cmd, "there is no command %q", args[0])
	}
	// Otherwise a mistyped command would be reported as an unknown flag.
	command.FParseErrWhitelist.UnknownFlags = true
	command.AddCommand(members...)
	return command
}

// session is one run of a command.
type session struct {
	*output
	ctx  context.Context
	cmd  *cobra.Command
	args []string
	// kafka is set by connect.
	kafka      *kgo.Client
	connection connection
}

// define completes a command that has its own flags already. Its Use line says how
// many arguments it takes: NAME is one, [NAME] may be left out, and NAME... repeats.
func define(command *cobra.Command, run func(*session) error) *cobra.Command {
	var s session
	var asJSON bool
	flags := command.Flags()
	flags.SortFlags = false
	if flags.Lookup("json") == nil {
		flags.BoolVar(&asJSON, "json", false, "print JSON")
	}
	s.connection.define(command)
	defineCompletion(command, &s.connection)
	command.Args = checkArgs
	command.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return Usage(cmd, "%v", err) })
	command.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := UntilSignal(cmd.Context())
		defer stop()
		s.ctx, s.cmd, s.args, s.output = ctx, cmd, args, newOutput(cmd, asJSON)
		return s.finish(run(&s))
	}
	return command
}

// connected is run for a command that has nothing to check before it connects.
func connected(run func(*session) error) func(*session) error {
	return func(s *session) error {
		if err := s.connect(); err != nil {
			return err
		}
		return run(s)
	}
}

func (s *session) connect() (err error) {
	s.kafka, err = s.connection.open(s.ctx, s.cmd)
	return err
}

func (s *session) finish(err error) error {
	s.clearProgress()
	if flushErr := s.out.Flush(); err == nil {
		err = flushErr
	}
	if s.kafka != nil {
		for _, problem := range s.connection.unreachable.list() {
			s.note("Warning: %s", problem)
		}
		s.kafka.Close()
	}
	if err != nil && s.ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(s.ctx))) {
		return exitError{exitInterrupted, err}
	}
	return explain(err)
}

// argumentNames returns the placeholders of a command's Use line.
func argumentNames(cmd *cobra.Command) []string { return strings.Fields(cmd.Use)[1:] }

func checkArgs(cmd *cobra.Command, args []string) error {
	names := argumentNames(cmd)
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return Usage(cmd, "%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	}
	if len(args) > len(names) && !strings.Contains(cmd.Use, "...") {
		return Usage(cmd, "%q is one argument too many", args[len(names)])
	}
	return nil
}

// exclude refuses two of the named flags together.
func (s *session) exclude(names ...string) error {
	var given []string
	for _, name := range names {
		if s.cmd.Flags().Changed(name) {
			given = append(given, name)
		}
	}
	if len(given) > 1 {
		return Usage(s.cmd, "--%s and --%s do not go together", given[0], given[1])
	}
	return nil
}

// require refuses the lack of all the named flags, and two of them together.
func (s *session) require(names ...string) error {
	for _, name := range names {
		if s.cmd.Flags().Changed(name) {
			return s.exclude(names...)
		}
	}
	return Usage(s.cmd, "give --%s", strings.Join(names, " or --"))
}

// connectAfter connects unless a check of the flags has failed.
func (s *session) connectAfter(checks ...error) error {
	if err := cmp.Or(checks...); err != nil {
		return err
	}
	return s.connect()
}

// deletion is how one kind of thing is deleted, with its content.
type deletion struct {
	kind, content string
	find          func(name string) error
	remove        func(context.Context, *kgo.Client, string) error
}

// deleteNamed deletes nothing if a name is wrong. After that it stops at the first
// failure, and says what was deleted before it.
func (s *session) deleteNamed(d deletion, yes bool) error {
	names := slices.Compact(slices.Sorted(slices.Values(s.args)))
	for _, name := range names {
		if err := d.find(name); err != nil {
			return err
		}
	}
	if !yes && s.interactive() {
		if err := s.confirm("Delete %s, with every %s?", strings.Join(names, ", "), d.content); err != nil {
			return err
		}
	}
	var err error
	deleted := []string{}
	for _, name := range names {
		if err = d.remove(s.ctx, s.kafka, name); err != nil {
			break
		}
		deleted = append(deleted, name)
	}
	return cmp.Or(err, s.result(map[string]any{"deleted": deleted}, func() {
		for _, name := range deleted {
			s.line("Deleted %s %s.", d.kind, name)
		}
	}))
}
