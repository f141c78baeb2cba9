package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/broker/web/faults"
	"github.com/klamm-io/klamm/cmd/klamm/client"
)

// faultFlags are shared by the fault commands, each of which is one call to the HTTP port.
type faultFlags struct {
	http   httpFlags
	asJSON bool
}

func newFaultCommand() *cobra.Command {
	f := new(faultFlags)
	command := &cobra.Command{
		Use:   "fault",
		Short: "Stage failures in a running broker",
		Long: "Stage failures in a running broker, through its HTTP port. The broker allows this\n" +
			"if all its listeners are on loopback, or if it was started with --faults on.",
		Example: "  klamm fault add --api Produce --topic orders --lose-reply --times 1\n  klamm fault crash 2\n  klamm fault reset",
		Args:    takes(cobra.NoArgs),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	f.http.define(command)
	command.PersistentFlags().BoolVar(&f.asJSON, "json", false, "print the reply as JSON")
	command.AddCommand(
		f.listCommand(), f.addCommand(), f.removeCommand(),
		f.brokersCommand("stop", "Shut brokers down cleanly"),
		f.brokersCommand("crash", "Stop brokers as kill -9 would"),
		f.brokersCommand("restart", "Start stopped brokers again, on their ports with their data"),
		f.brokersCommand("isolate", "Cut brokers off from the others, but not from clients"),
		f.brokersCommand("heal", "Join isolated brokers to the others again"),
		f.moveLeaderCommand(), f.rebalanceCommand(), f.pretendCommand(), f.resetCommand(), f.clearCommand(),
	)
	command.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return client.Usage(cmd, "%v", err) })
	return command
}

// takes is a check of the arguments that fails as the client commands do.
func takes(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return client.Usage(cmd, "%v", err)
		}
		return nil
	}
}

// controlTimeout outlasts the minute in which a broker makes a change or gives up.
const controlTimeout = 2 * time.Minute

// callControl prints the reply to one request.
func callControl[Reply any](cmd *cobra.Command, f *faultFlags, method, path string, body any, show func(io.Writer, Reply) error) error {
	if f.http.givenAddress() == httpOff {
		return errors.New("failures are staged through the HTTP port, which is off")
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), controlTimeout)
	defer cancel()
	var reply Reply
	port, err := f.http.client()
	if err != nil {
		return err
	}
	if err := port.Do(ctx, method, faults.Prefix+path, body, &reply); err != nil {
		return withExitStatus(cmd, err)
	}
	if f.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(reply)
	}
	return show(cmd.OutOrStdout(), reply)
}

func withExitStatus(cmd *cobra.Command, err error) error {
	refusal, isAnswered := errors.AsType[*web.StatusError](err)
	switch {
	case !isAnswered, refusal.Status == http.StatusUnauthorized:
		return client.Unreachable(err)
	case refusal.Status == http.StatusBadRequest:
		return client.Usage(cmd, "%v", err)
	case refusal.Status == http.StatusNotFound:
		return client.NotFound(err)
	}
	return err
}

func (f *faultFlags) brokersCommand(verb, short string) *cobra.Command {
	var chosen faults.Selection
	command := &cobra.Command{
		Use: verb + " BROKER...", Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if chosen.All == (len(args) > 0) {
				return client.Usage(cmd, "give either the ids of brokers or --all")
			}
			for _, arg := range args {
				id, err := strconv.ParseInt(arg, 10, 32)
				if err != nil {
					return client.Usage(cmd, "%q is not the id of a broker, as klamm fault list shows them", arg)
				}
				chosen.IDs = append(chosen.IDs, int32(id))
			}
			return callControl(cmd, f, http.MethodPost, "/brokers/"+verb, chosen, showFaultBrokers)
		},
	}
	command.Flags().BoolVar(&chosen.All, "all", false, "every broker of the process")
	return command
}

func (f *faultFlags) moveLeaderCommand() *cobra.Command {
	var to int32
	command := &cobra.Command{
		Use: "move-leader TOPIC PARTITION", Short: "Make another broker the leader of a partition", Args: takes(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			partition, err := strconv.ParseInt(args[1], 10, 32)
			if err != nil {
				return client.Usage(cmd, "%q is not the number of a partition", args[1])
			}
			move := faults.Leader{Topic: args[0], Partition: int32(partition), Broker: ifFlagGiven(cmd, "to", to)}
			return callControl(cmd, f, http.MethodPost, "/move-leader", move, func(w io.Writer, moved faults.Leader) error {
				_, err := fmt.Fprintf(w, "broker %d leads partition %d of %s\n", *moved.Broker, moved.Partition, moved.Topic)
				return err
			})
		},
	}
	command.Flags().Int32Var(&to, "to", 0, "the new leader's `ID` (default any other broker)")
	return command
}

func ifFlagGiven[T any](cmd *cobra.Command, name string, value T) *T {
	if cmd.Flags().Changed(name) {
		return &value
	}
	return nil
}

func (f *faultFlags) rebalanceCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rebalance GROUP", Short: "Begin a rebalance of a group", Args: takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return callControl(cmd, f, http.MethodPost, "/rebalance", faults.Group{Group: args[0]}, func(w io.Writer, g faults.Group) error {
				_, err := fmt.Fprintf(w, "the group %q is rebalancing\n", g.Group)
				return err
			})
		},
	}
}

func (f *faultFlags) pretendCommand() *cobra.Command {
	return &cobra.Command{
		Use: "pretend VERSION|off", Short: "Offer clients only what an older Kafka does", Args: takes(cobra.ExactArgs(1)),
		Example: "  klamm fault pretend 2.8",
		RunE: func(cmd *cobra.Command, args []string) error {
			var pretence faults.Pretence
			if args[0] != "off" {
				pretence.KafkaVersion = args[0]
			}
			return callControl(cmd, f, http.MethodPost, "/pretend", pretence, showFaultPretence)
		},
	}
}

func (f *faultFlags) resetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reset", Short: "End every fault, and delete all topics, groups and transactions", Args: takes(cobra.NoArgs),
		Long: "End every fault, start every broker, and delete all topics, groups and transactions.\n" +
			"The topics of --topic and --seed come back. Users, ACLs, quotas and broker settings stay.\n" +
			"The broker must run with --ephemeral or --faults on. To keep the data, use remove --all,\n" +
			"heal --all, restart --all and pretend off.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return callControl(cmd, f, http.MethodPost, "/reset", nil, showFaultBrokers)
		},
	}
}

func (f *faultFlags) clearCommand() *cobra.Command {
	return &cobra.Command{
		Use: "clear", Short: "End every fault, and delete all records and committed offsets", Args: takes(cobra.NoArgs),
		Long: "A reset that open clients survive. End every fault, start every broker, and delete all\n" +
			"records and committed offsets. Topics, schemas, producers and the members of groups stay.\n" +
			"The broker must run with --ephemeral or --faults on.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return callControl(cmd, f, http.MethodPost, "/clear", nil, showFaultBrokers)
		},
	}
}
