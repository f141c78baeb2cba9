package main

import (
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/cmd/klamm/client"
)

func (f *faultFlags) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list [RULE]", Short: "Show the active rules and the brokers, or one rule even if it is spent", Args: takes(cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return callControl(cmd, f, http.MethodGet, "/faults/"+url.PathEscape(args[0]), nil, showFaultRule)
			}
			return callControl(cmd, f, http.MethodGet, "/faults", nil, showFaultOverview)
		},
	}
}

func (f *faultFlags) addCommand() *cobra.Command {
	var (
		rule                  fault.Rule
		partition, broker     int32
		probability           float64
		delay                 time.Duration
		disconnect, loseReply bool
	)
	command := &cobra.Command{
		Use: "add", Short: "Add a rule that hits chosen requests", Args: takes(cobra.NoArgs),
		Long:    "Add a rule that hits the requests which match every flag given.\nChoose what it does with one of --error, --delay, --disconnect and --lose-reply.",
		Example: "  klamm fault add --api Produce --topic orders --error NOT_ENOUGH_REPLICAS --times 3\n  klamm fault add --client-id billing --delay 200ms --probability 0.1",
		RunE: func(cmd *cobra.Command, _ []string) error {
			rule.Partition, rule.Broker = ifFlagGiven(cmd, "partition", partition), ifFlagGiven(cmd, "broker", broker)
			rule.Probability, rule.DelayMillis = ifFlagGiven(cmd, "probability", probability), delay.Milliseconds()
			var isSole bool
			if rule.Action, isSole = fault.SoleAction(rule.Error != "", cmd.Flags().Changed("delay"), disconnect, loseReply); !isSole {
				return client.Usage(cmd, "give exactly one of --error, --delay, --disconnect and --lose-reply")
			}
			return callControl(cmd, f, http.MethodPost, "/faults", rule, showFaultRule)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&rule.API), "api", "", "match an `API`, by name or number")
	flags.StringVar(&rule.Topic, "topic", "", "match a `TOPIC`")
	flags.Int32Var(&partition, "partition", 0, "match a `PARTITION` of that topic")
	flags.StringVar(&rule.Group, "group", "", "match a `GROUP`")
	flags.StringVar(&rule.ClientID, "client-id", "", "match a client's `ID`")
	flags.Int32Var(&broker, "broker", 0, "match the `ID` of the broker that is asked")
	flags.StringVar((*string)(&rule.Error), "error", "", "answer with an `ERROR`, by name or number")
	flags.DurationVar(&delay, "delay", 0, "hold the request back for a `DURATION`")
	flags.BoolVar(&disconnect, "disconnect", false, "close the connection without applying the request")
	flags.BoolVar(&loseReply, "lose-reply", false, "apply the request, and close the connection instead of answering")
	flags.Int64Var(&rule.Times, "times", 0, "hit only `N` requests (default no limit)")
	flags.Float64Var(&probability, "probability", 1, "hit a matching request with the chance `P`")
	return command
}

func (f *faultFlags) removeCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "remove RULE", Short: "Remove a rule", Args: takes(cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case all == (len(args) == 1):
				return client.Usage(cmd, "give either the id of a rule or --all")
			case all:
				return callControl(cmd, f, http.MethodDelete, "/faults", nil, showFaultRules)
			}
			return callControl(cmd, f, http.MethodDelete, "/faults/"+url.PathEscape(args[0]), nil, showFaultRule)
		},
	}
	command.Flags().BoolVar(&all, "all", false, "remove every rule")
	return command
}
