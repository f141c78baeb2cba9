package replica

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// listOffsetsVersion is the one in which witnesses are asked.
const listOffsetsVersion = 6

// inquiry is a ListOffsets request to each of several brokers, which bear a claim out or do not.
type inquiry struct {
	replicaID int32
	timestamp int64
	witnesses map[int32]*witness
}

type witness struct {
	epochs  map[protocol.TopicPartition]int32 // what to ask about, and in which leader epoch
	answers map[protocol.TopicPartition]kmsg.ListOffsetsResponseTopicPartition
}

func (q *inquiry) add(brokerID int32, tp protocol.TopicPartition, leaderEpoch int32) {
	if q.witnesses[brokerID] == nil {
		q.witnesses[brokerID] = &witness{
			epochs:  map[protocol.TopicPartition]int32{},
			answers: map[protocol.TopicPartition]kmsg.ListOffsetsResponseTopicPartition{},
		}
	}
	q.witnesses[brokerID].epochs[tp] = leaderEpoch
}

// run asks all brokers at once. One that cannot be reached leaves no answers.
func (q *inquiry) run(ctx context.Context, options *Options) {
	var asking sync.WaitGroup
	for id, w := range q.witnesses {
		asking.Go(func() {
			for partitions := range protocol.Portions(slices.Collect(maps.Keys(w.epochs))) {
				response, err := options.AskBroker(ctx, id, q.request(w, partitions))
				if err != nil {
					return
				}
				for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
					for _, answer := range topic.Partitions {
						w.answers[protocol.TopicPartition{Topic: topic.Topic, Partition: answer.Partition}] = answer
					}
				}
			}
		})
	}
	asking.Wait()
}

func (q *inquiry) request(w *witness, partitions []protocol.TopicPartition) *kmsg.ListOffsetsRequest {
	request := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: q.replicaID}
	for _, tp := range partitions {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != tp.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: tp.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: tp.Partition, CurrentLeaderEpoch: w.epochs[tp], Timestamp: q.timestamp,
		})
	}
	return request
}

// askRivals marks the claims for which no replica that could have been elected
// knows of a later leader epoch, and reports whether that is all of them. Any
// replica answers a debugging consumer, after comparing the epoch with its own.
func (m *Manager) askRivals(ctx context.Context, claims []openClaim) (all bool) {
	q := inquiry{replicaID: DebuggingConsumer, timestamp: earliestOffset, witnesses: map[int32]*witness{}}
	rivals := make([][]int32, len(claims))
	for at, claim := range claims {
		var epoch int32
		rivals[at], epoch = claim.Partition.rivals()
		for _, id := range rivals[at] {
			q.add(id, claim.Partition.name, epoch)
		}
	}
	q.run(ctx, &m.options)

	all = true
	for at := range claims {
		claims[at].witnessed = !slices.ContainsFunc(rivals[at], func(id int32) bool {
			answer, ok := q.witnesses[id].answers[claims[at].Partition.name]
			return !ok || answer.ErrorCode != 0 && answer.ErrorCode != kerr.UnknownLeaderEpoch.Code
		})
		all = all && claims[at].witnessed
	}
	return all
}

// rivals returns none for a replica that no longer leads, whose claim fails anyway.
func (p *Partition) rivals() (ids []int32, leaderEpoch int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leading == nil {
		return nil, unknown
	}
	return p.leading.rivals(), p.state.LeaderEpoch
}

// askLeaders gives followers' claims their verdicts.
func (m *Manager) askLeaders(ctx context.Context, claims []openClaim) {
	ctx, cancel := context.WithTimeout(ctx, confirmPatience)
	defer cancel()
	q := inquiry{replicaID: m.options.NodeID, timestamp: latestOffset, witnesses: map[int32]*witness{}}
	image, leaders := m.image.Load(), make([]*witness, len(claims))
	for at, claim := range claims {
		if state := image.Partition(claim.Partition.id); state != nil && state.Leader >= 0 {
			q.add(state.Leader, claim.Partition.name, claim.LeaderEpoch)
			leaders[at] = q.witnesses[state.Leader]
		}
	}
	q.run(ctx, &m.options)

	for at, claim := range claims {
		if leaders[at] != nil {
			if end, ok := leaders[at].answers[claim.Partition.name]; ok && end.ErrorCode == 0 && end.Offset < claim.leaderEndsBelow {
				continue
			}
		}
		*claim.verdict = protocol.Errorf(kerr.NotLeaderForPartition,
			"the follower of %s on broker %d may lack records; ask the leader", claim.Partition.name, m.options.NodeID)
	}
}
