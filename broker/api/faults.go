package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// NewFaultSet returns no faults, for a cluster that serves this package's APIs.
func NewFaultSet() *fault.Set {
	var served []fault.API
	for _, a := range Served() {
		route := routes[a.Key]
		traits := route.faults
		traits.Key, traits.IsHandshake = kmsg.Key(a.Key), route.login != auth.AfterLogin
		traits.ImpliesPartitions = route.impliedSubjects != nil
		served = append(served, traits)
	}
	return fault.NewSet(served)
}

// injection is what the faults that a test has asked for mean for the request in hand.
type injection struct {
	snapshot *fault.Snapshot // nil unless there are some, and they apply to this client
	verdict  *fault.Verdict  // nil unless a rule has hit the request
}

// pretended returns nil unless the client is to see an older Kafka.
func (i *injection) pretended() *fault.Release {
	if i.snapshot == nil {
		return nil
	}
	return i.snapshot.Release
}

// errorFor returns the error that a rule gives a partition or topic, or nil. It is
// for the handlers of APIs that are refused in place.
func (i *injection) errorFor(topic string, partition int32) error {
	return i.verdict.ErrorFor(fault.Subject{Topic: topic, Partition: partition})
}

// errorsFor is errorFor for the services that take a function. It is nil unless a
// rule has fired.
func (i *injection) errorsFor(group string) func(topic string, partition int32) error {
	verdict := i.verdict
	if verdict == nil {
		return nil
	}
	return func(topic string, partition int32) error {
		return verdict.ErrorFor(fault.Subject{Group: group, Topic: topic, Partition: partition})
	}
}

// runWithFaults is route.run while there are faults.
func runWithFaults(ctx context.Context, c *call, reply *protocol.Reply) (server.Finish, error) {
	verdict := judge(c)
	if verdict == nil {
		return c.route.run(ctx, c, reply)
	}
	c.faults.verdict = verdict
	defer func() { c.faults.verdict = nil }()
	if verdict.Wait(ctx); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.refreshView()
	if reason := verdict.Cut(fault.Disconnect); reason != nil {
		return nil, reason
	}
	finish, err := runUnrefused(ctx, c, reply)
	reason := verdict.Cut(fault.LoseReply)
	if reason == nil || err != nil {
		return finish, err
	}
	if finish != nil {
		_ = finish(ctx, reply) // only its wait matters: a reply is lost after the write has been replicated
	}
	return finish, reason
}

func judge(c *call) *fault.Verdict {
	return c.faults.snapshot.Judge(fault.Request{
		Message: c.request, ClientID: c.clientID, Broker: c.broker.NodeID,
		TopicName: func(id protocol.UUID) string { return topicName(c.view.Image, id) },
		Implied: func() []fault.Subject {
			if c.route.impliedSubjects == nil {
				return nil
			}
			return c.route.impliedSubjects(c)
		},
	})
}

// runUnrefused serves the parts of the request that no rule refuses.
func runUnrefused(ctx context.Context, c *call, reply *protocol.Reply) (server.Finish, error) {
	refusal, hasRest := c.faults.verdict.Refuse()
	if !hasRest {
		return nil, reply.Encode(c.header.CorrelationID, refusal)
	}
	finish, err := c.route.run(ctx, c, reply)
	if refusal == nil || err != nil {
		return finish, err
	}
	served := reply.Response()
	fault.Merge(served, refusal)
	return nil, reply.Encode(c.header.CorrelationID, served)
}

// topicName returns "" for an unknown id.
func topicName(image *metadata.Image, id protocol.UUID) string {
	if topic := image.TopicByID(id); topic != nil {
		return topic.Name
	}
	return ""
}
