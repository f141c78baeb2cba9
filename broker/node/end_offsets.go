package node

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/peer"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

const (
	endOffsetsTimeout = 5 * time.Second
	// latestTimestamp asks ListOffsets for a partition's end.
	latestTimestamp = -1
)

// endOffsets finds the high watermarks against which the lag of groups is measured.
type endOffsets struct {
	nodeID   int32
	image    func() *metadata.Image
	replicas *replica.Manager
	peers    *peer.Pool
}

// find reads the partitions that this node leads, and asks the other leaders all at once.
func (e endOffsets) find(ctx context.Context, ids []protocol.PartitionID) map[protocol.PartitionID]group.EndOffset {
	ctx, cancel := context.WithTimeout(ctx, endOffsetsTimeout)
	defer cancel()
	image, ends := e.image(), make(map[protocol.PartitionID]group.EndOffset, len(ids))
	byLeader := map[int32]map[protocol.TopicPartition]bool{}
	for _, id := range ids {
		ends[id] = group.EndOffset{Err: kerr.LeaderNotAvailable} // unless a leader answers
		switch p := image.Partition(id); {
		case p == nil:
			ends[id] = group.EndOffset{Err: kerr.UnknownTopicOrPartition}
		case p.Leader == e.nodeID:
			ends[id] = e.local(id, p.LeaderEpoch)
		case p.Leader != metadata.NoLeader:
			if byLeader[p.Leader] == nil {
				byLeader[p.Leader] = map[protocol.TopicPartition]bool{}
			}
			tp := protocol.TopicPartition{Topic: image.TopicByID(id.Topic).Name, Partition: id.Partition}
			byLeader[p.Leader][tp] = true
		}
	}
	var tasks sync.WaitGroup
	var mu sync.Mutex // guards ends
	for leader, wanted := range byLeader {
		tasks.Go(func() {
			found := e.remote(ctx, leader, slices.Collect(maps.Keys(wanted)))
			mu.Lock()
			defer mu.Unlock()
			for tp, end := range found {
				if wanted[tp] {
					ends[protocol.PartitionID{Topic: image.Topic(tp.Topic).ID, Partition: tp.Partition}] = end
				}
			}
		})
	}
	tasks.Wait()
	return ends
}

func (e endOffsets) local(id protocol.PartitionID, leaderEpoch int32) group.EndOffset {
	partition, err := e.replicas.Partition(id)
	if err != nil {
		return group.EndOffset{Err: err}
	}
	found, err := partition.ListOffset(replica.ListOffsetRequest{
		Timestamp: latestTimestamp, Isolation: storage.ToHighWatermark,
		CurrentLeaderEpoch: leaderEpoch, ReplicaID: replica.Consumer,
	})
	return group.EndOffset{Offset: found.Offset, Err: err}
}

// remote leaves out the partitions about which the leader gave no answer.
func (e endOffsets) remote(
	ctx context.Context, leader int32, partitions []protocol.TopicPartition,
) map[protocol.TopicPartition]group.EndOffset {
	ends := map[protocol.TopicPartition]group.EndOffset{}
	for portion := range protocol.Portions(partitions) {
		response, err := e.peers.Do(ctx, leader, latestOffsetsRequest(portion))
		if err != nil {
			continue
		}
		for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				tp := protocol.TopicPartition{Topic: topic.Topic, Partition: p.Partition}
				ends[tp] = group.EndOffset{Offset: p.Offset, Err: kerr.ErrorForCode(p.ErrorCode)}
			}
		}
	}
	return ends
}

func latestOffsetsRequest(partitions []protocol.TopicPartition) *kmsg.ListOffsetsRequest {
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, tp := range partitions {
		byTopic[tp.Topic] = append(byTopic[tp.Topic], kmsg.ListOffsetsRequestTopicPartition{
			Partition: tp.Partition, CurrentLeaderEpoch: -1, Timestamp: latestTimestamp,
		})
	}
	request := &kmsg.ListOffsetsRequest{Version: 6, ReplicaID: replica.Consumer}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	return request
}
