// Package fault holds the failures that a test has asked for: rules that hit
// chosen requests, and the older Kafka release that the cluster pretends to be.
// Kafka has nothing like it.
//
// A Set holds the rules. For each request, package api asks the current Snapshot for a
// Verdict, and carries that out. Start at Snapshot.Judge.
//
// It is not offered to other programs.
package fault

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Action is what a rule does to a request.
type Action string

const (
	// Error answers with an error code, and does not apply what the rule matches.
	Error Action = "error"
	// Delay holds the request back, and then serves it.
	Delay Action = "delay"
	// Disconnect closes the connection without applying the request.
	Disconnect Action = "disconnect"
	// LoseReply applies the request, and closes the connection instead of answering.
	LoseReply Action = "lose_reply"
)

// SoleAction returns the action that was asked for, if exactly one was.
func SoleAction(isError, isDelay, isDisconnect, isLoseReply bool) (action Action, isSole bool) {
	count := 0
	asked := map[Action]bool{Error: isError, Delay: isDelay, Disconnect: isDisconnect, LoseReply: isLoseReply}
	for candidate, isAsked := range asked {
		if isAsked {
			action, count = candidate, count+1
		}
	}
	return action, count == 1
}

const (
	maxDelay     = time.Hour
	maxNameBytes = 1 << 10
)

// Rule says which requests to hit, how, and how often. A request must match
// every field that is set.
type Rule struct {
	API       Name   `json:"api,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	Group     string `json:"group,omitempty"`
	ClientID  string `json:"client_id,omitempty"`
	Broker    *int32 `json:"broker,omitempty"`

	Action      Action `json:"action"`
	Error       Name   `json:"error,omitempty"`
	DelayMillis int64  `json:"delay_ms,omitempty"`

	// Times is how often the rule fires before it is spent. Zero means no limit.
	Times int64 `json:"times,omitempty"`
	// Probability is the chance that a matching request is hit. Nil means 1.
	Probability *float64 `json:"probability,omitempty"`
}

// Status is a rule that has been added.
type Status struct {
	ID int64 `json:"id"`
	Rule
	Fired int64 `json:"fired"`
	// Active is false once the rule is spent or removed.
	Active bool `json:"active"`

	entry *entry
}

// Now brings a status that came from a Set up to date.
func (s Status) Now() Status { return s.entry.status() }

// anyAPI is the key of a rule that names none.
const anyAPI kmsg.Key = -1

// resolveAPI puts the rule's API in its usual spelling, and returns its key.
func (r *Rule) resolveAPI(served map[kmsg.Key]*API) (kmsg.Key, error) {
	if r.API == "" {
		return anyAPI, nil
	}
	api, err := findAPI(r.API, served)
	if err != nil {
		return 0, err
	}
	r.API = Name(api.Key.Name())
	switch named := namedBy(api); {
	case r.Group != "" && !named.group:
		return 0, fmt.Errorf("a rule for %s cannot match a group", r.API)
	case r.Topic != "" && !named.topic:
		return 0, fmt.Errorf("a rule for %s cannot match a topic", r.API)
	case r.Partition != nil && !named.partition:
		return 0, fmt.Errorf("a rule for %s cannot match a partition", r.API)
	}
	return api.Key, nil
}

// resolveError puts the rule's error, if it has one, in its usual spelling.
func (r *Rule) resolveError() (kind *kerr.Error, err error) {
	if r.Action == Error {
		kind, r.Error, err = findError(r.Error)
	}
	return kind, err
}

func (r *Rule) checkMatch() error {
	switch {
	case r.Partition != nil && r.Topic == "":
		return errors.New("a rule with a partition needs a topic")
	case r.Partition != nil && *r.Partition < 0:
		return fmt.Errorf("there is no partition %d; leave it out to match any", *r.Partition)
	case max(len(r.Group), len(r.ClientID)) > maxNameBytes:
		return fmt.Errorf("a rule's group and client id take at most %d bytes", maxNameBytes)
	case IsNode(r.ClientID):
		return fmt.Errorf("the client id %q is a broker's, and no rule hits traffic between brokers; "+
			"isolate the broker instead", r.ClientID)
	case r.Topic != "":
		if err := protocol.ValidateTopicName(r.Topic); err != nil {
			return fmt.Errorf("a rule takes one topic's exact name: %s", *protocol.Message(err))
		}
	}
	return nil
}

func (r *Rule) checkAction() error {
	switch {
	case r.Action != Error && r.Action != Delay && r.Action != Disconnect && r.Action != LoseReply:
		return fmt.Errorf("the action is %.40q; it must be %s, %s, %s or %s",
			r.Action, Error, Delay, Disconnect, LoseReply)
	case r.Action == Error && r.Error == "":
		return errors.New("the action error needs an error, such as NOT_LEADER_OR_FOLLOWER or 6")
	case r.Action != Error && r.Error != "":
		return fmt.Errorf("the action %s takes no error; add a second rule for that", r.Action)
	case r.Action == Delay && (r.DelayMillis < 1 || r.DelayMillis > maxDelay.Milliseconds()):
		return fmt.Errorf("the delay is %d ms; it must be from 1 ms to one hour", r.DelayMillis)
	case r.Action != Delay && r.DelayMillis != 0:
		return fmt.Errorf("the action %s takes no delay; add a second rule for that", r.Action)
	case r.Times < 0:
		return fmt.Errorf("a rule cannot fire %d times; leave the count out for no limit", r.Times)
	case r.Probability != nil && !(*r.Probability > 0 && *r.Probability <= 1):
		return fmt.Errorf("the probability is %v; it must be above 0 and at most 1", *r.Probability)
	}
	return nil
}

// covers reports whether everything at or under subject matches the rule.
func (r *Rule) covers(subject Subject) bool {
	return (r.Group == "" || r.Group == subject.Group) &&
		(r.Topic == "" || r.Topic == subject.Topic) &&
		(r.Partition == nil || *r.Partition == subject.Partition)
}
