// Package fault holds the failures that a test has asked for: rules that hit
// chosen requests, and the older Kafka release that the cluster pretends to be.
//
// It is not offered to other programs.
package fault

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

// Rule says which requests to hit, how, and how often. A request must match
// every field that is set.
type Rule struct {
	API       string `json:"api,omitempty"`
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

// Name is an error's name, or its number.
type Name string

// Status is a rule that has been added.
type Status struct {
	ID int64 `json:"id"`
	Rule
	Fired int64 `json:"fired"`
}
