package node

import (
	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/storage"
)

// shareLog is a partition at one leader epoch. It implements delivery.Log.
type shareLog struct {
	partition   *replica.Partition
	leaderEpoch int32
}

type shareLogs struct{ replicas *replica.Manager }

func (s shareLogs) open(id protocol.PartitionID, leaderEpoch int32) (delivery.Log, error) {
	partition, err := s.replicas.Partition(id)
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
		chunk.Aborted = append(chunk.Aborted,
			delivery.AbortedTransaction{ProducerID: aborted.ProducerID, FirstOffset: aborted.FirstOffset})
	}
	return chunk, err
}

func (l shareLog) ListOffset(timestamp int64) (int64, error) {
	found, err := l.partition.ListOffset(replica.ListOffsetRequest{
		Timestamp: timestamp, Isolation: storage.ToHighWatermark, CurrentLeaderEpoch: l.leaderEpoch,
		ReplicaID: replica.Consumer,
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
