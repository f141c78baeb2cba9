package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/web/faults"
)

func showFaultOverview(w io.Writer, overview faults.Overview) error {
	if !overview.Enabled {
		_, err := fmt.Fprintln(w, "failures on demand are off; start the broker with --faults on")
		return err
	}
	err := showFaultRules(w, overview)
	if overview.KafkaVersion != "" {
		err = errors.Join(err, showFaultPretence(w, overview))
	}
	fmt.Fprintln(w)
	return errors.Join(err, showFaultBrokers(w, overview))
}

func showFaultPretence(w io.Writer, overview faults.Overview) error {
	text := "not pretending to be another Kafka"
	if overview.KafkaVersion != "" {
		text = "pretending to be Kafka " + overview.KafkaVersion
	}
	_, err := fmt.Fprintln(w, text)
	return err
}

func showFaultBrokers(w io.Writer, overview faults.Overview) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BROKER\tADDRESS\tSTATE")
	for _, b := range overview.Brokers {
		state := "stopped"
		if b.Running {
			state = "running"
		}
		if b.Isolated {
			state += ", isolated"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\n", b.ID, b.Address, state)
	}
	return table.Flush()
}

func showFaultRule(w io.Writer, rule fault.Status) error {
	return showFaultRules(w, faults.Overview{Rules: []fault.Status{rule}})
}

func showFaultRules(w io.Writer, overview faults.Overview) error {
	if len(overview.Rules) == 0 {
		_, err := fmt.Fprintln(w, "no rule is active")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tAPI\tMATCHES\tACTION\tFIRED")
	for _, r := range overview.Rules {
		fired := strconv.FormatInt(r.Fired, 10)
		if r.Times > 0 {
			fired += fmt.Sprint(" of ", r.Times)
		}
		if !r.Active {
			fired += ", ended"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", r.ID, cmp.Or(r.API, "any"), faultMatchText(r.Rule), faultActionText(r.Rule), fired)
	}
	return table.Flush()
}

func faultMatchText(r fault.Rule) string {
	var parts []string
	if r.Topic != "" {
		parts = append(parts, "topic "+r.Topic)
	}
	if r.Partition != nil {
		parts = append(parts, fmt.Sprint("partition ", *r.Partition))
	}
	if r.Group != "" {
		parts = append(parts, fmt.Sprintf("group %q", r.Group))
	}
	if r.ClientID != "" {
		parts = append(parts, fmt.Sprintf("client %q", r.ClientID))
	}
	if r.Broker != nil {
		parts = append(parts, fmt.Sprint("broker ", *r.Broker))
	}
	return cmp.Or(strings.Join(parts, ", "), "all")
}

func faultActionText(r fault.Rule) string {
	text := strings.ReplaceAll(string(r.Action), "_", " ")
	switch r.Action {
	case fault.Error:
		text += " " + string(r.Error)
	case fault.Delay:
		text += " " + (time.Duration(r.DelayMillis) * time.Millisecond).String()
	}
	if r.Probability != nil {
		text += fmt.Sprint(" with probability ", *r.Probability)
	}
	return text
}
