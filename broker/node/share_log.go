package node

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// shareLog is a partition at one leader epoch. It implements delivery.Log.
type shareLog struct {
	partition   *replica.Partition
	leaderEpoch int32
}

func (n *Node) openShareLog(id protocol.PartitionID, leaderEpoch int32) (delivery.Log, error) {
	partition, err := n.replicas.Partition(id)
	return shareLog{partition, leaderEpoch}, err
}

func (l shareLog) Read(offset int64, maxBytes int, committedOnly bool) (delivery.Chunk, error) {
	request := replica.ReadRequest{
		Offset: offset, MaxBytes: maxBytes, AtLeastOne: true, Isolation: storage.ToHighWatermark,
		CurrentLeaderEpoch: l.leaderEpoch, LastFetchedEpoch: -1, ReplicaID: replica.Consumer, LeaderOnly: true,
	}
	if committedOnly {
		request.Isolation = storage.ToLastStable
	}
	result, err := l.partition.Read(request)
	chunk := delivery.Chunk{Region: result.Region, More: result.More}
	for _, aborted := range result.Aborted {
		chunk.Aborted = append(chunk.Aborted, delivery.AbortedTransaction{ProducerID: aborted.ProducerID, FirstOffset: aborted.FirstOffset})
	}
	return chunk, err
}

func (l shareLog) ListOffset(timestamp int64) (int64, error) {
	found, err := l.partition.ListOffset(replica.ListOffsetRequest{
		Timestamp: timestamp, Isolation: storage.ToHighWatermark, CurrentLeaderEpoch: l.leaderEpoch, ReplicaID: replica.Consumer,
	})
	return found.Offset, err
}

type watcherFunc struct{ notify func() }

func (w *watcherFunc) Notify() { w.notify() }

func (l shareLog) Watch(notify func()) (stop func()) {
	watcher := &watcherFunc{notify}
	l.partition.Watch(watcher)
	return func() { l.partition.Unwatch(watcher) }
}

const findEndsTimeout = 5 * time.Second

// findEnds sets each item's Start to its partition's high watermark, by asking the leaders.
func (n *Node) findEnds(ctx context.Context, peers *peers, items []share.Item) {
	ctx, cancel := context.WithTimeout(ctx, findEndsTimeout)
	defer cancel()
	image := n.image()
	remote := map[int32]map[protocol.TopicPartition][]*share.Item{}
	for at := range items {
		item := &items[at]
		item.Err = kerr.LeaderNotAvailable // unless a leader answers
		switch p := image.Partition(item.PartitionID); {
		case p == nil:
			item.Err = kerr.UnknownTopicOrPartition
		case p.Leader == n.id:
			var log delivery.Log
			if log, item.Err = n.openShareLog(item.PartitionID, p.LeaderEpoch); item.Err == nil {
				item.StartOffset, item.Err = log.ListOffset(delivery.Latest)
			}
		case p.Leader != metadata.NoLeader:
			if remote[p.Leader] == nil {
				remote[p.Leader] = map[protocol.TopicPartition][]*share.Item{}
			}
			tp := protocol.TopicPartition{Topic: image.TopicByID(item.Topic).Name, Partition: item.Partition}
			remote[p.Leader][tp] = append(remote[p.Leader][tp], item)
		}
	}
	var tasks sync.WaitGroup
	for leader, wanted := range remote {
		tasks.Go(func() {
			for portion := range protocol.Portions(slices.Collect(maps.Keys(wanted))) {
				findRemoteEnds(ctx, peers, leader, portion, wanted)
			}
		})
	}
	tasks.Wait()
}

func findRemoteEnds(ctx context.Context, peers *peers, leader int32, asked []protocol.TopicPartition,
	wanted map[protocol.TopicPartition][]*share.Item,
) {
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, tp := range asked {
		byTopic[tp.Topic] = append(byTopic[tp.Topic],
			kmsg.ListOffsetsRequestTopicPartition{Partition: tp.Partition, CurrentLeaderEpoch: -1, Timestamp: delivery.Latest})
	}
	request := &kmsg.ListOffsetsRequest{Version: 6, ReplicaID: replica.Consumer}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	response, err := peers.do(ctx, leader, request)
	if err != nil {
		return
	}
	for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
		for _, p := range topic.Partitions {
			for _, item := range wanted[protocol.TopicPartition{Topic: topic.Topic, Partition: p.Partition}] {
				item.StartOffset, item.Err = p.Offset, kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
}
