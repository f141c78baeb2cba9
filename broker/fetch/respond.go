package fetch

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/storage"
)

// respond moves the active entries' results into the response, and keeps active
// only those that the next request must read even if nothing changes.
func (d *delayedFetch) respond(response *kmsg.FetchResponse) []protocol.Region {
	s := d.session
	incremental := isIncremental(d.request)
	records := make([]protocol.Region, 0, len(s.active))
	moveRefusedLast(s.active)
	stillActive := s.active[:0]
	for _, e := range s.active {
		if !incremental || e.hasNews() {
			partition := d.describe(e)
			e.toldHighWatermark, e.toldLogStart = partition.HighWatermark, partition.LogStartOffset
			appendPartition(response, e.key, partition)
			records = append(records, e.result.Region)
		} else {
			e.result.Region.Release()
		}
		if incremental && e.result.Region.Size > 0 {
			s.sendToBack(e)
		}
		if e.isActive = e.hasBacklog() || e.needsAction() || e.result.Recheck; e.isActive {
			e.isStale = true
			stillActive = append(stillActive, e)
		}
		e.result, e.err = replica.ReadResult{}, nil
	}
	clear(s.active[len(stillActive):])
	s.active = stillActive
	return records
}

// isRefused reports whether the entry names a partition that does not exist, or
// that the client may not read. Kafka lists those after all the others.
func (e *cachedPartition) isRefused() bool {
	return e.err != nil && (errors.Is(e.err, kerr.UnknownTopicOrPartition) ||
		errors.Is(e.err, kerr.UnknownTopicID) || errors.Is(e.err, kerr.TopicAuthorizationFailed))
}

func moveRefusedLast(entries []*cachedPartition) {
	var refused []*cachedPartition
	for _, e := range entries {
		if e.isRefused() {
			refused = append(refused, e)
		}
	}
	if len(refused) > 0 {
		copy(entries[len(slices.DeleteFunc(entries, (*cachedPartition).isRefused)):], refused)
	}
}

// hasNews reports whether an incremental response must mention the entry.
func (e *cachedPartition) hasNews() bool {
	return e.result.Region.Size > 0 || e.needsAction() || e.result.News ||
		e.result.Offsets.HighWatermark != e.toldHighWatermark || e.result.Offsets.Start != e.toldLogStart
}

func (d *delayedFetch) describe(e *cachedPartition) kmsg.FetchResponseTopicPartition {
	p := kmsg.NewFetchResponseTopicPartition()
	p.Partition = e.key.partition
	if e.err != nil {
		p.ErrorCode = d.errorCode(e.err)
		p.HighWatermark, p.LastStableOffset, p.LogStartOffset = -1, -1, -1
		if e.isRefused() { // Kafka's list is empty here, and null for other errors
			p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
		}
		return p
	}
	offsets := e.result.Offsets
	p.HighWatermark, p.LastStableOffset, p.LogStartOffset = offsets.HighWatermark, offsets.LastStable, offsets.Start
	p.PreferredReadReplica, p.UnknownTags = e.result.PreferredReplica, e.result.Tags()
	if diverging := e.result.Diverging; diverging != nil {
		p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = diverging.Epoch, diverging.End
	}
	if d.template.Isolation == storage.ToLastStable && !e.isCrowdedOut { // Kafka's list is null then
		p.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(e.result.Aborted))
		for i, aborted := range e.result.Aborted {
			p.AbortedTransactions[i].ProducerID = aborted.ProducerID
			p.AbortedTransactions[i].FirstOffset = aborted.FirstOffset
		}
	}
	return p
}

func (d *delayedFetch) errorCode(err error) int16 {
	if d.request.Version < storageErrorVersion && errors.Is(err, kerr.KafkaStorageError) {
		return kerr.NotLeaderForPartition.Code // these clients do not know the storage error
	}
	return protocol.Code(err)
}

// appendPartition keeps the order of reading, so a topic can appear more than once.
func appendPartition(response *kmsg.FetchResponse, key partitionKey, partition kmsg.FetchResponseTopicPartition) {
	last := len(response.Topics) - 1
	if last < 0 || response.Topics[last].TopicID != key.topicID || response.Topics[last].Topic != key.topic {
		response.Topics = append(response.Topics, kmsg.FetchResponseTopic{Topic: key.topic, TopicID: key.topicID})
		last++
	}
	response.Topics[last].Partitions = append(response.Topics[last].Partitions, partition)
}
