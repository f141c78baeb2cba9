package protocol

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The versions of Fetch that changed its response. Version 12 also made it flexible,
// and what has come since is tagged or changes no field.
const (
	fetchLogStartVersion    = 5  // the log start offset (KIP-107)
	fetchSessionVersion     = 7  // fetch sessions, and an error for the whole request (KIP-227)
	fetchReadReplicaVersion = 11 // fetching from followers (KIP-392)
	fetchTopicIDVersion     = 13 // topic ids in place of names (KIP-516)
)

// EncodeFetch makes the reply hold a Fetch response, version 4 or later, without
// copying its records. records has one region for each partition of the
// response, in order, and stands in for its RecordBatches. The reply takes the
// regions over, also when it fails.
func (r *Reply) EncodeFetch(correlationID int32, response *kmsg.FetchResponse, records []Region) error {
	r.begin(correlationID, response)
	e := fetchEncoder{Reply: r, version: response.Version, flexible: response.IsFlexible()}
	e.int32(response.ThrottleMillis)
	if e.version >= fetchSessionVersion {
		e.int16(response.ErrorCode)
		e.int32(response.SessionID)
	}
	e.length(len(response.Topics))
	for i := range response.Topics {
		topic := &response.Topics[i]
		e.topic(topic, records[:len(topic.Partitions)])
		records = records[len(topic.Partitions):]
	}
	if e.flexible {
		e.tags(&response.UnknownTags, encodeBrokers(response.Brokers))
	}
	return r.end()
}

// fetchEncoder is the one encoder of a response that is ours: kmsg's needs the records
// in memory. A test holds it to kmsg's bytes.
type fetchEncoder struct {
	*Reply
	version  int16
	flexible bool
}

func (e fetchEncoder) topic(topic *kmsg.FetchResponseTopic, records []Region) {
	switch {
	case e.version >= fetchTopicIDVersion:
		e.encoded = append(e.encoded, topic.TopicID[:]...)
	case e.flexible:
		e.encoded = kbin.AppendCompactString(e.encoded, topic.Topic)
	default:
		e.encoded = kbin.AppendString(e.encoded, topic.Topic)
	}
	e.length(len(topic.Partitions))
	for i := range topic.Partitions {
		e.partition(&topic.Partitions[i], records[i])
	}
	if e.flexible {
		e.tags(&topic.UnknownTags)
	}
}

func (e fetchEncoder) partition(p *kmsg.FetchResponseTopicPartition, records Region) {
	e.int32(p.Partition)
	e.int16(p.ErrorCode)
	e.int64(p.HighWatermark)
	e.int64(p.LastStableOffset)
	if e.version >= fetchLogStartVersion {
		e.int64(p.LogStartOffset)
	}
	e.aborted(p.AbortedTransactions)
	if e.version >= fetchReadReplicaVersion {
		e.int32(p.PreferredReadReplica)
	}
	e.length(records.Size) // never null: librdkafka rejects that
	if records.Size > 0 {
		e.splices = append(e.splices, splice{at: len(e.encoded), region: records})
	} else {
		records.Release()
	}
	if e.flexible {
		e.tags(&p.UnknownTags, encodeDivergingEpoch(&p.DivergingEpoch), encodeCurrentLeader(&p.CurrentLeader))
	}
}

func (e fetchEncoder) aborted(transactions []kmsg.FetchResponseTopicPartitionAbortedTransaction) {
	if transactions == nil {
		e.length(-1)
		return
	}
	e.length(len(transactions))
	for _, transaction := range transactions {
		e.int64(transaction.ProducerID)
		e.int64(transaction.FirstOffset)
		if e.flexible {
			e.encoded = append(e.encoded, 0) // no tags
		}
	}
}

// tags writes a struct's tagged fields. known[i] is the value of tag i, or nil
// when it has its default and is left out.
func (e fetchEncoder) tags(unknown *kmsg.Tags, known ...[]byte) {
	count := unknown.Len()
	for _, value := range known {
		if value != nil {
			count++
		}
	}
	e.encoded = kbin.AppendUvarint(e.encoded, uint32(count))
	for tag, value := range known {
		if value != nil {
			e.encoded = kbin.AppendUvarint(e.encoded, uint32(tag))
			e.encoded = kbin.AppendUvarint(e.encoded, uint32(len(value)))
			e.encoded = append(e.encoded, value...)
		}
	}
	e.encoded = unknown.AppendEach(e.encoded)
}

// length writes the length of an array or of bytes; -1 means null.
func (e fetchEncoder) length(n int) {
	if e.flexible {
		e.encoded = kbin.AppendUvarint(e.encoded, uint32(n+1))
	} else {
		e.int32(int32(n))
	}
}

func (e fetchEncoder) int16(v int16) { e.encoded = kbin.AppendInt16(e.encoded, v) }
func (e fetchEncoder) int32(v int32) { e.encoded = kbin.AppendInt32(e.encoded, v) }
func (e fetchEncoder) int64(v int64) { e.encoded = kbin.AppendInt64(e.encoded, v) }

// encodeDivergingEpoch tells a follower where to truncate (KIP-595).
func encodeDivergingEpoch(d *kmsg.FetchResponseTopicPartitionDivergingEpoch) []byte {
	if d.Epoch == -1 && d.EndOffset == -1 {
		return nil
	}
	return append(kbin.AppendInt64(kbin.AppendInt32(nil, d.Epoch), d.EndOffset), 0)
}

func encodeCurrentLeader(l *kmsg.FetchResponseTopicPartitionCurrentLeader) []byte {
	if l.LeaderID == -1 && l.LeaderEpoch == -1 {
		return nil
	}
	return append(kbin.AppendInt32(kbin.AppendInt32(nil, l.LeaderID), l.LeaderEpoch), 0)
}

// encodeBrokers gives the addresses of new leaders, which saves a Metadata request (KIP-951).
func encodeBrokers(brokers []kmsg.FetchResponseBroker) []byte {
	if len(brokers) == 0 {
		return nil
	}
	value := kbin.AppendCompactArrayLen(nil, len(brokers))
	for _, broker := range brokers {
		value = kbin.AppendInt32(value, broker.NodeID)
		value = kbin.AppendCompactString(value, broker.Host)
		value = kbin.AppendInt32(value, broker.Port)
		value = kbin.AppendCompactNullableString(value, broker.Rack)
		value = append(value, 0)
	}
	return value
}
