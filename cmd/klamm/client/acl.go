package client

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
)

func aclFamily() *cobra.Command {
	return family("acl", "List, add and delete the rules for who may do what", aclList(), aclAdd(), aclDelete())
}

// aclFlags describe rules to add, or filter those that exist.
type aclFlags struct {
	names                 map[string][]string // by kind of resource
	operations            []string
	cluster, prefix, deny bool
	host                  string
}

func (f *aclFlags) define(command *cobra.Command) {
	f.names = map[string][]string{}
	flags := command.Flags()
	for _, kind := range []string{"topic", "group", "transactional-id"} {
		flags.Func(kind, "on this `NAME`, where * is the rule for all; repeatable", func(name string) error {
			f.names[kind] = append(f.names[kind], name)
			return notEmpty(name)
		})
	}
	flags.BoolVar(&f.cluster, "cluster", false, "on the cluster")
	flags.BoolVar(&f.prefix, "prefix", false, "on all names that begin with those given")
	flags.Func("operation", "for this `OPERATION`, such as read, write, alter-configs or all; repeatable, or a list", func(list string) error {
		f.operations = append(f.operations, strings.Split(strings.ToLower(list), ",")...)
		if slices.Contains(f.operations, "") {
			return errors.New("one is empty")
		}
		return nil
	})
	flags.Func("host", "from this `ADDRESS`", func(text string) error {
		f.host = text
		return notEmpty(text)
	})
	flags.BoolVar(&f.deny, "deny", false, "rules that deny")
}

// rules returns one for each resource and each of its operations. What the flags leave out is as in blank.
func (f *aclFlags) rules(s *session, blank tools.ACL, operations func(kind string) []string) (rules []tools.ACL) {
	if len(s.args) > 0 {
		if blank.Principal = s.args[0]; !strings.Contains(blank.Principal, ":") {
			blank.Principal = "User:" + blank.Principal
		}
	}
	if blank.Host = cmp.Or(f.host, blank.Host); f.deny {
		blank.Permission = "deny"
	}
	names := maps.Clone(f.names)
	if f.cluster {
		names["cluster"] = []string{tools.ClusterACLName}
	}
	if len(names) == 0 {
		names[""] = []string{""}
	}
	for _, kind := range slices.Sorted(maps.Keys(names)) {
		rule := blank
		if rule.Resource = kind; f.prefix && kind != "cluster" {
			rule.Pattern = "prefixed"
		}
		for _, rule.Name = range names[kind] {
			for _, rule.Operation = range operations(kind) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// matching returns the rules that exist and match the flags.
func (f *aclFlags) matching(s *session) ([]tools.ACL, error) {
	return tools.ACLs(s.ctx, s.kafka, f.rules(s, tools.ACL{}, func(string) []string {
		if len(f.operations) == 0 {
			return []string{""}
		}
		return f.operations
	})...)
}

func printACLs(o *output, rules []tools.ACL) {
	var rows [][]any
	for _, r := range rules {
		rows = append(rows, []any{r.Principal, r.Permission, r.Operation, r.Resource, r.Name, r.Pattern, r.Host})
	}
	o.list("PRINCIPAL|PERMISSION|OPERATION|RESOURCE|NAME|PATTERN|HOST", rows, "No rule matches.")
}

func aclList() *cobra.Command {
	var f aclFlags
	command := &cobra.Command{
		Use: "list [PRINCIPAL]", Aliases: []string{"ls"},
		Short:   "List the rules, or those that match",
		Example: "  klamm acl list\n  klamm acl list alice --topic orders",
	}
	f.define(command)
	return define(command, connected(func(s *session) error {
		rules, err := f.matching(s)
		if err != nil {
			return err
		}
		return s.result(rules, func() { printACLs(s.output, rules) })
	}))
}

// What a producer and a consumer need, on each kind of resource.
var (
	producerOperations = map[string][]string{"topic": {"write", "describe", "create"}, "transactional-id": {"write", "describe"}}
	consumerOperations = map[string][]string{"topic": {"read", "describe"}, "group": {"read"}}
)

func aclAdd() *cobra.Command {
	var f aclFlags
	var producer, consumer, dryRun bool
	command := &cobra.Command{
		Use:        "add PRINCIPAL",
		SuggestFor: []string{"create", "grant", "allow"},
		Short:      "Add rules",
		Long: "Add rules that allow, or with --deny, that deny. A PRINCIPAL without a colon is a user.\n" +
			"Once a resource has a rule, allow.everyone.if.no.acl.found no longer opens it to others.",
		Example: "  klamm acl add alice --consumer --topic orders --group billing\n" +
			"  klamm acl add bob --operation write,describe --topic logs- --prefix",
	}
	f.define(command)
	command.Flags().BoolVar(&producer, "producer", false, "for what a producer does with the topics and transactional ids")
	command.Flags().BoolVar(&consumer, "consumer", false, "for what a consumer does with the topics and groups")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would happen")
	return define(command, func(s *session) error {
		isComplete := len(f.names) > 0 || f.cluster
		rules := f.rules(s, tools.ACL{Host: "*", Permission: "allow", Pattern: "literal"}, func(kind string) []string {
			operations := slices.Clone(f.operations)
			if producer {
				operations = append(operations, producerOperations[kind]...)
			}
			if consumer {
				operations = append(operations, consumerOperations[kind]...)
			}
			isComplete = isComplete && len(operations) > 0
			return slices.Compact(slices.Sorted(slices.Values(operations)))
		})
		if !isComplete || notEmpty(s.args[0]) != nil {
			return Usage(s.cmd, "give a principal, a resource such as --topic, and for each resource an --operation or a role that uses it")
		}
		if err := tools.CheckACLs(rules); err != nil {
			return Usage(s.cmd, "%v", err)
		}
		err := s.connect()
		if err == nil && !dryRun {
			err = tools.AddACLs(s.ctx, s.kafka, rules)
		}
		if err != nil {
			return err
		}
		return s.result(map[string]any{"added": rules, "dry_run": dryRun}, func() {
			printACLs(s.output, rules)
			s.outcome(dryRun, "Added %s.", tools.Plural(len(rules), "rule"))
		})
	})
}

func aclDelete() *cobra.Command {
	var f aclFlags
	var care caution
	command := &cobra.Command{
		Use:        "delete PRINCIPAL",
		SuggestFor: []string{"rm", "remove", "revoke"},
		Short:      "Delete a principal's rules, or those of them that match",
		Long:       "Delete a principal's rules, or those of them that match. It shows them, and asks.",
		Example:    "  klamm acl delete alice --group billing --dry-run\n  klamm acl delete alice --yes",
	}
	f.define(command)
	care.define(command)
	return define(command, connected(func(s *session) error {
		rules, err := f.matching(s)
		if err != nil || len(rules) == 0 {
			return cmp.Or(err, NotFound(errors.New("no rule matches; klamm acl list shows them all")))
		}
		if !s.json {
			printACLs(s.output, rules)
		}
		err = care.act(s, "Delete "+tools.Plural(len(rules), "rule")+"?", func() error { return tools.RemoveACLs(s.ctx, s.kafka, rules) })
		if err != nil {
			return err
		}
		return s.result(map[string]any{"deleted": rules, "dry_run": care.dryRun}, func() {
			s.outcome(care.dryRun, "Deleted %s.", tools.Plural(len(rules), "rule"))
		})
	}))
}
