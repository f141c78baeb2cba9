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

// listOffsetsVersion is the one in which rivals are asked.
const listOffsetsVersion = 6

// epochQuestion asks one broker whether these partitions are still at these leader epochs.
type epochQuestion map[protocol.TopicPartition]int32

// askRivals marks the claims for which no replica that could have been elected
// knows of a later leader epoch, and reports whether that is all of them.
func (m *Manager) askRivals(ctx context.Context, claims []openClaim) (all bool) {
	questions := map[int32]epochQuestion{}
	rivals := make([][]int32, len(claims))
	for at, claim := range claims {
		var epoch int32
		rivals[at], epoch = claim.Partition.rivals()
		for _, id := range rivals[at] {
			if questions[id] == nil {
				questions[id] = epochQuestion{}
			}
			questions[id][claim.Partition.name] = epoch
		}
	}
	var asking sync.WaitGroup
	for id, question := range questions {
		asking.Go(func() { m.askRival(ctx, id, question) })
	}
	asking.Wait()

	all = true
	for at := range claims {
		claims[at].witnessed = !slices.ContainsFunc(rivals[at], func(id int32) bool {
			_, unanswered := questions[id][claims[at].Partition.name]
			return unanswered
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

// askRival deletes from the question each partition that the broker bears out.
// Any replica answers this form of ListOffsets, after comparing the epoch with its own.
func (m *Manager) askRival(ctx context.Context, id int32, question epochQuestion) {
	for partitions := range protocol.Portions(slices.Collect(maps.Keys(question))) {
		request := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: DebuggingConsumer}
		for _, tp := range partitions {
			if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != tp.Topic {
				request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: tp.Topic})
			}
			topic := &request.Topics[len(request.Topics)-1]
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
				Partition: tp.Partition, CurrentLeaderEpoch: question[tp], Timestamp: earliestOffset,
			})
		}
		response, err := m.options.AskBroker(ctx, id, request)
		if err != nil {
			return
		}
		for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
			for _, answer := range topic.Partitions {
				if answer.ErrorCode == 0 || answer.ErrorCode == kerr.UnknownLeaderEpoch.Code {
					delete(question, protocol.TopicPartition{Topic: topic.Topic, Partition: answer.Partition})
				}
			}
		}
	}
}
