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

// listOffsetsVersion is the one in which peers are asked.
const listOffsetsVersion = 6

// peerQuery is a ListOffsets request to each of several brokers, which bear a claim out or do not.
type peerQuery struct {
	replicaID int32
	timestamp int64
	peers     map[int32]*askedPeer
}

type askedPeer struct {
	epochs  map[protocol.TopicPartition]int32 // what to ask about, and in which leader epoch
	answers map[protocol.TopicPartition]kmsg.ListOffsetsResponseTopicPartition
}

func (q *peerQuery) add(brokerID int32, tp protocol.TopicPartition, leaderEpoch int32) {
	if q.peers[brokerID] == nil {
		q.peers[brokerID] = &askedPeer{
			epochs:  map[protocol.TopicPartition]int32{},
			answers: map[protocol.TopicPartition]kmsg.ListOffsetsResponseTopicPartition{},
		}
	}
	q.peers[brokerID].epochs[tp] = leaderEpoch
}

// run asks all brokers at once. One that cannot be reached leaves no answers.
func (q *peerQuery) run(ctx context.Context, options *Options) {
	var asking sync.WaitGroup
	for id, peer := range q.peers {
		asking.Go(func() {
			for partitions := range protocol.Portions(slices.Collect(maps.Keys(peer.epochs))) {
				response, err := options.AskBroker(ctx, id, q.request(peer, partitions))
				if err != nil {
					return
				}
				for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
					for _, answer := range topic.Partitions {
						peer.answers[protocol.TopicPartition{Topic: topic.Topic, Partition: answer.Partition}] = answer
					}
				}
			}
		})
	}
	asking.Wait()
}

func (q *peerQuery) request(peer *askedPeer, partitions []protocol.TopicPartition) *kmsg.ListOffsetsRequest {
	request := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: q.replicaID}
	for _, tp := range partitions {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != tp.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: tp.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: tp.Partition, CurrentLeaderEpoch: peer.epochs[tp], Timestamp: q.timestamp,
		})
	}
	return request
}

// askElectable marks the claims for which no replica that could have been elected
// knows of a later leader epoch, and reports whether that is all of them. Any
// replica answers a debugging consumer, after comparing the epoch with its own.
func (c *confirmer) askElectable(ctx context.Context, claims []openClaim) (all bool) {
	q := peerQuery{replicaID: DebuggingConsumer, timestamp: earliestOffset, peers: map[int32]*askedPeer{}}
	electable := make([][]int32, len(claims))
	for at, claim := range claims {
		var epoch int32
		electable[at], epoch = claim.Partition.electable()
		for _, id := range electable[at] {
			q.add(id, claim.Partition.name, epoch)
		}
	}
	q.run(ctx, c.options)

	all = true
	for at := range claims {
		claims[at].isBorneOut = !slices.ContainsFunc(electable[at], func(id int32) bool {
			answer, ok := q.peers[id].answers[claims[at].Partition.name]
			return !ok || answer.ErrorCode != 0 && answer.ErrorCode != kerr.UnknownLeaderEpoch.Code
		})
		all = all && claims[at].isBorneOut
	}
	return all
}

// electable returns none for a replica that no longer leads, whose claim fails anyway.
func (p *Partition) electable() (ids []int32, leaderEpoch int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leading == nil {
		return nil, unknown
	}
	return p.leading.electable(), p.state.LeaderEpoch
}

// askLeaders gives followers' claims their verdicts.
func (c *confirmer) askLeaders(ctx context.Context, claims []openClaim) {
	ctx, cancel := context.WithTimeout(ctx, confirmPatience)
	defer cancel()
	q := peerQuery{replicaID: c.options.NodeID, timestamp: latestOffset, peers: map[int32]*askedPeer{}}
	image, leaders := c.image(), make([]*askedPeer, len(claims))
	for at, claim := range claims {
		if state := image.Partition(claim.Partition.id); state != nil && state.Leader >= 0 {
			q.add(state.Leader, claim.Partition.name, claim.LeaderEpoch)
			leaders[at] = q.peers[state.Leader]
		}
	}
	q.run(ctx, c.options)

	for at, claim := range claims {
		if leaders[at] != nil {
			end, ok := leaders[at].answers[claim.Partition.name]
			if ok && end.ErrorCode == 0 && end.Offset < claim.leaderEndsBelow {
				continue
			}
		}
		*claim.verdict = protocol.Errorf(kerr.NotLeaderForPartition,
			"the follower of %s on broker %d may lack records; ask the leader", claim.Partition.name, c.options.NodeID)
	}
}
