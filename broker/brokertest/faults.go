package brokertest

import (
	"errors"
	"testing"
	"time"

	"github.com/klamm-io/klamm/broker/fault"
)

// Fault says which of the clients' requests to hit, how, and how often. A request
// must match each of the first six fields that is set. Exactly one of Error, Delay,
// Disconnect and LoseReply must be set. Name the fields that you set: more may come.
type Fault struct {
	// API is a name such as "Produce", or its number. Without one, the fault hits
	// every API but those by which a client greets a broker and logs in.
	API   string
	Topic string
	// Partition needs Topic. Write it as new(2).
	Partition *int
	Group     string
	ClientID  string
	// Broker is the id of the broker that receives the request.
	Broker int

	// Error is a name such as "NOT_LEADER_OR_FOLLOWER", or its number. It answers
	// the topic, partition or group that matches, which is not applied. The rest of
	// the request is served.
	Error string
	// Delay holds the request back, and those behind it on its connection. It is
	// rounded up to a millisecond.
	Delay time.Duration
	// Disconnect closes the connection without applying the request.
	Disconnect bool
	// LoseReply applies the request, and closes the connection instead of answering.
	LoseReply bool

	// Times is how many requests are hit. Zero means no limit.
	Times int
	// Probability is the chance that a matching request is hit. Zero means 1.
	Probability float64
}

// Rule is a Fault that has been put in force.
type Rule struct {
	faults *fault.Set
	added  fault.Status
}

// Inject puts a fault in force for the requests that arrive from now on, until it is
// spent or removed, or t ends. Of several faults that match a request, all delays
// apply, and of the others the oldest.
func (c *Cluster) Inject(t testing.TB, f Fault) *Rule {
	t.Helper()
	wanted, err := f.rule(t)
	must(t, "inject", err)
	r := &Rule{faults: c.cluster.Faults()}
	r.added, err = c.cluster.AddRule(wanted)
	must(t, "inject", err)
	t.Cleanup(r.Remove)
	return r
}

func (f Fault) rule(t testing.TB) (fault.Rule, error) {
	t.Helper()
	r := fault.Rule{
		API: fault.Name(f.API), Topic: f.Topic, Group: f.Group, ClientID: f.ClientID,
		Error: fault.Name(f.Error), DelayMillis: f.Delay.Milliseconds(), Times: int64(f.Times),
	}
	if f.Delay%time.Millisecond > 0 {
		r.DelayMillis++
	}
	if f.Partition != nil {
		r.Partition = new(narrow(t, *f.Partition))
	}
	if f.Broker != 0 {
		r.Broker = new(narrow(t, f.Broker))
	}
	if f.Probability != 0 {
		r.Probability = &f.Probability
	}
	var isSole bool
	if r.Action, isSole = fault.SoleAction(f.Error != "", f.Delay != 0, f.Disconnect, f.LoseReply); !isSole {
		return r, errors.New("a Fault needs exactly one of Error, Delay, Disconnect and LoseReply")
	}
	return r, nil
}

// Fired returns how many requests the rule has hit.
func (r *Rule) Fired() int { return int(r.added.Now().Fired) }

// Remove ends the rule, and lets the requests that it is delaying go on.
func (r *Rule) Remove() { r.faults.Remove(r.added.ID) }

// Pretend has the cluster offer clients only the APIs, versions and features of a
// release of Kafka, from "0.11" on. Like that release, it closes a connection that
// sends anything newer. The empty string ends the pretence.
func (c *Cluster) Pretend(t testing.TB, kafkaVersion string) {
	t.Helper()
	must(t, "pretend", c.cluster.Faults().Pretend(kafkaVersion))
}
