package group

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

const (
	offsetValueVersion = 4
	// expiryTag is a tagged field of our own, which Kafka's tools skip. Kafka
	// stores a commit that has its own retention in version 1, which has no topic
	// id, so a later topic of the same name could inherit it.
	expiryTag = 0x4b4c
	noExpiry  = -1
)

func offsetKey(groupID string, tp protocol.TopicPartition) []byte {
	key := kmsg.OffsetCommitKey{Version: keyOffset, Group: groupID, Topic: tp.Topic, Partition: tp.Partition}
	return key.AppendTo(make([]byte, 0, 10+len(groupID)+len(tp.Topic)))
}

func offsetRecord(groupID string, tp protocol.TopicPartition, o storedOffset) coordinator.Record {
	value := kmsg.NewOffsetCommitValue()
	value.Version, value.Offset = offsetValueVersion, o.offset
	value.LeaderEpoch, value.Metadata = o.leaderEpoch, o.metadata
	value.CommitTimestamp, value.TopicID = o.commitMs, o.topicID
	if o.expiryMs != noExpiry {
		value.UnknownTags.Set(expiryTag, binary.BigEndian.AppendUint64(nil, uint64(o.expiryMs)))
	}
	return coordinator.Record{Key: offsetKey(groupID, tp), Value: value.AppendTo(make([]byte, 0, 48+len(o.metadata)))}
}

func decodeOffset(data []byte) (storedOffset, error) {
	if err := checkValueVersion(data, offsetValueVersion); err != nil {
		return storedOffset{}, err
	}
	var value kmsg.OffsetCommitValue
	if err := value.ReadFrom(data); err != nil {
		return storedOffset{}, err
	}
	stored := storedOffset{
		offset: value.Offset, leaderEpoch: -1, metadata: value.Metadata,
		topicID: value.TopicID, commitMs: value.CommitTimestamp, expiryMs: noExpiry,
	}
	if value.Version >= 3 {
		stored.leaderEpoch = value.LeaderEpoch
	}
	if value.Version == 1 {
		stored.expiryMs = value.ExpireTimestamp
	}
	value.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == expiryTag && len(field) == 8 {
			stored.expiryMs = int64(binary.BigEndian.Uint64(field))
		}
	})
	return stored, nil
}

func (s *shard) applyOffset(entry coordinator.Entry) error {
	var key kmsg.OffsetCommitKey
	if err := key.ReadFrom(entry.Key); err != nil {
		return err
	}
	tp := protocol.TopicPartition{Topic: key.Topic, Partition: key.Partition}
	if entry.Value == nil {
		s.offsets.remove(key.Group, tp)
		return nil
	}
	stored, err := decodeOffset(entry.Value)
	if err != nil {
		return err
	}
	stored.logOffset = entry.Offset
	s.offsets.put(key.Group, tp, stored, entry.ProducerID)
	if s.groups[key.Group] == nil {
		s.groups[key.Group] = newClassicGroup(s, key.Group)
	}
	return nil
}

// ApplyMarker implements coordinator.Transactional.
func (s *shard) ApplyMarker(marker record.Marker) {
	s.offsets.complete(marker.ProducerID, marker.Commit)
}
