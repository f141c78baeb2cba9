package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/health"
)

// look is the metadata of some topics, and the same as facts for package health to judge.
type look struct {
	*survey
	reply *kmsg.MetadataResponse
	// facts has the topics of reply, in the same order.
	facts *health.Cluster
	// gaps says what could not be learned, and why.
	gaps []string
}

// look gathers the facts about the named topics, or about all. It learns min.insync.replicas
// only of the topics that lack a replica, unless it is to find risks too.
func (s *survey) look(ctx context.Context, names []string, findsRisks bool) (*look, error) {
	l := &look{survey: s}
	l.noteGap("the controller quorum", s.source.doubt)
	moves, err := l.readMetadata(ctx, names)
	if err != nil {
		return nil, err
	}
	s.hear(ctx, l.reply.Brokers) // The first broker to answer may not have known them all.
	l.facts = &health.Cluster{Quorum: s.quorum, Brokers: l.brokerFacts()}
	var wanted []string
	for _, t := range l.reply.Topics {
		if findsRisks || lacksReplica(t) {
			wanted = append(wanted, text(t.Topic))
		}
	}
	minISRs, err := l.minISRs(ctx, wanted)
	l.noteGap("min.insync.replicas", err)
	for _, t := range l.reply.Topics {
		l.facts.Topics = append(l.facts.Topics, l.topicFacts(t, minISRs[text(t.Topic)], moves))
	}
	for _, w := range s.witnesses {
		if w.report != nil {
			l.facts.Hear(w.report)
		}
	}
	return l, context.Cause(ctx)
}

func (l *look) noteGap(what string, err error) {
	if err != nil {
		l.gaps = append(l.gaps, fmt.Sprintf("%s: %v", what, err))
	}
}

func lacksReplica(t kmsg.MetadataResponseTopic) bool {
	return slices.ContainsFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) < len(p.Replicas) })
}

type reassignments map[topicPartition]kmsg.ListPartitionReassignmentsResponseTopicPartition

// readMetadata also returns the moves, which Metadata shows only as replicas out of
// sync. One may begin or end at any time, so they are listed both before and after it.
func (l *look) readMetadata(ctx context.Context, names []string) (moves reassignments, err error) {
	l.reply, err = l.metadata(ctx, names)
	if err != nil || !slices.ContainsFunc(l.reply.Topics, lacksReplica) || l.quorum.Contact == health.OutOfContact {
		return nil, err
	}
	moves = reassignments{}
	failure := l.listMoves(ctx, moves)
	if failure == nil {
		l.reply, err = l.metadata(ctx, names)
		failure = l.listMoves(ctx, moves)
	}
	l.noteGap("which replicas are out of sync only because they are being moved", failure)
	return moves, err
}

func (l *look) listMoves(ctx context.Context, into reassignments) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout(l.client))
	defer cancel()
	request := kmsg.NewPtrListPartitionReassignmentsRequest()
	reply, err := request.RequestWith(ctx, l.source.broker)
	if err == nil && reply.ErrorCode == kerr.NotController.Code { // On ZooKeeper, brokers do not pass it on.
		reply, err = request.RequestWith(ctx, l.client)
	}
	if err != nil {
		return err
	}
	for _, t := range reply.Topics {
		for _, p := range t.Partitions {
			into[topicPartition{t.Topic, p.Partition}] = p
		}
	}
	return kerr.ErrorForCode(reply.ErrorCode)
}

// minISRs returns those that it got, even with an error.
func (l *look) minISRs(ctx context.Context, topics []string) (found map[string]int, failure error) {
	const setting, topicsPerRequest = "min.insync.replicas", 500
	found = map[string]int{}
	for some := range slices.Chunk(topics, topicsPerRequest) {
		request := kmsg.NewPtrDescribeConfigsRequest()
		for _, topic := range some {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{setting},
			})
		}
		reply, err := request.RequestWith(ctx, l.source.broker)
		if err != nil {
			return found, err
		}
		for _, topic := range reply.Resources {
			if err := kerr.ErrorForCode(topic.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				failure = cmp.Or(failure, fmt.Errorf("topic %q: %w", topic.ResourceName, err))
			}
			for _, c := range topic.Configs {
				if c.Name == setting {
					found[topic.ResourceName], _ = strconv.Atoi(text(c.Value)) // 0 is "not known"
				}
			}
		}
	}
	return found, failure
}

func (l *look) brokerFacts() []health.Broker {
	brokers := map[int32]health.Broker{}
	for id, w := range l.witnesses {
		brokers[id] = health.Broker{ID: id, IsSilent: w.silence != nil, Contact: w.quorum.Contact}
	}
	for _, offered := range l.reply.Brokers {
		b := brokers[offered.NodeID]
		b.ID, b.IsOffered = offered.NodeID, true
		brokers[b.ID] = b
	}
	_, replicas := countLoads(l.reply.Topics)
	facts := slices.SortedFunc(maps.Values(brokers), func(a, b health.Broker) int { return cmp.Compare(a.ID, b.ID) })
	for i := range facts {
		facts[i].Replicas = replicas[facts[i].ID]
	}
	return facts
}

// countLoads returns how many partitions each broker leads and holds.
func countLoads(topics []kmsg.MetadataResponseTopic) (leaders, replicas map[int32]int) {
	leaders, replicas = map[int32]int{}, map[int32]int{}
	for _, t := range topics {
		for _, p := range t.Partitions {
			leaders[p.Leader]++
			for _, id := range p.Replicas {
				replicas[id]++
			}
		}
	}
	return leaders, replicas
}

func (l *look) topicFacts(t kmsg.MetadataResponseTopic, minISR int, moves reassignments) health.Topic {
	topic := health.Topic{Name: text(t.Topic), Partitions: make([]health.Partition, len(t.Partitions))}
	for i, p := range t.Partitions {
		facts := health.Partition{
			Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR, MinISR: minISR,
			IsUnheard: l.isSilent(p.Leader), IsUnconfirmed: l.quorum.Contact == health.OutOfContact,
		}
		// With other replicas, the move is over or is yet to begin.
		if move, ok := moves[topicPartition{topic.Name, p.Partition}]; ok && slices.Equal(move.Replicas, p.Replicas) {
			facts.Adding, facts.Removing = move.AddingReplicas, move.RemovingReplicas
		}
		topic.Partitions[i] = facts
	}
	return topic
}
