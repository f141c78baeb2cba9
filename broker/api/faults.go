package api

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// NewFaultSet returns no faults, for a cluster that serves this package's APIs.
func NewFaultSet() *fault.Set {
	var served []int16
	for _, a := range Served() {
		served = append(served, a.Key)
	}
	return fault.NewSet(served)
}

// loadFaults finds the faults that apply to the request in hand, and refuses it if
// the Kafka that the cluster pretends to be would. Brokers and the console are exempt.
func (c *caller) loadFaults() error {
	if c.faults = c.Faults.Current(); c.faults != nil && (c.IsInside || fault.IsNode(c.clientID)) {
		c.faults = nil
	}
	release := c.pretended()
	if release == nil || c.header.Version <= release.MaxVersion(c.header.Key) {
		return nil
	}
	if c.header.Key == kmsg.ApiVersions.Int16() {
		c.route = nil
		return nil
	}
	return fmt.Errorf("the broker pretends to be Kafka %s, which does not serve this version", release.Name)
}

// pretended returns nil unless the caller is to see an older Kafka.
func (c *caller) pretended() *fault.Release {
	if c.faults == nil {
		return nil
	}
	return c.faults.Release
}

// runWithFaults is route.run while there are faults.
func (c *caller) runWithFaults(ctx context.Context, reply *protocol.Reply) (server.Finish, error) {
	c.verdict = c.faults.Judge(fault.Request{
		Message: c.request, ClientID: c.clientID, Broker: c.NodeID, TopicName: c.topicName, Implied: c.impliedSubjects,
	})
	if c.verdict == nil {
		return c.route.run(ctx, c, reply)
	}
	defer func() { c.verdict = nil }()
	if c.verdict.Wait(ctx); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.view = c.View()
	if reason := c.verdict.Cut(fault.Disconnect); reason != nil {
		return nil, reason
	}
	finish, err := c.runUnrefused(ctx, reply)
	reason := c.verdict.Cut(fault.LoseReply)
	if reason == nil || err != nil {
		return finish, err
	}
	if finish != nil {
		_ = finish(ctx, reply) // only its wait matters: a reply is lost after the write has been replicated
	}
	return finish, reason
}

func (c *caller) runUnrefused(ctx context.Context, reply *protocol.Reply) (server.Finish, error) {
	refusal, hasRest := c.verdict.Refuse()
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

func (c *caller) topicName(id protocol.UUID) string {
	if topic := c.view.Image.TopicByID(id); topic != nil {
		return topic.Name
	}
	return ""
}

func (c *caller) impliedSubjects() (subjects []fault.Subject) {
	switch request := c.request.(type) {
	case *kmsg.FetchRequest:
		for _, p := range c.Fetches.Standing(request) {
			subjects = append(subjects, fault.Subject{Topic: p.Topic, Partition: p.Partition})
		}
	case *kmsg.ShareFetchRequest:
		for _, p := range c.Shares.SessionPartitions(request) {
			subjects = append(subjects, fault.Subject{Group: orEmpty(request.GroupID), Topic: c.topicName(p.Topic), Partition: p.Partition})
		}
	case *kmsg.MetadataRequest:
		for topic := range c.describedTopics(request) {
			for index := range topic.Partitions {
				subjects = append(subjects, fault.Subject{Topic: topic.Name, Partition: int32(index)})
			}
		}
	}
	return subjects
}

// injected returns the error that a fault rule gives a partition or topic, or nil.
func (c *caller) injected(topic string, partition int32) error {
	return c.verdict.ErrorFor(fault.Subject{Topic: topic, Partition: partition})
}

// injector is injected for the services that take a function. It is nil unless a
// rule has fired.
func (c *caller) injector(group string) func(topic string, partition int32) error {
	verdict := c.verdict
	if verdict == nil {
		return nil
	}
	return func(topic string, partition int32) error {
		return verdict.ErrorFor(fault.Subject{Group: group, Topic: topic, Partition: partition})
	}
}

// injectIntoMetadata leaves a topic with an error no partitions, and a partition
// with one no leader.
func (c *caller) injectIntoMetadata(topic *kmsg.MetadataResponseTopic) {
	if err := c.injected(*topic.Topic, fault.NoPartition); err != nil {
		topic.ErrorCode, topic.Partitions = protocol.Code(err), nil
	}
	for i := range topic.Partitions {
		p := &topic.Partitions[i]
		if err := c.injected(*topic.Topic, p.Partition); err != nil {
			p.ErrorCode, p.Leader = protocol.Code(err), metadata.NoLeader
		}
	}
}
