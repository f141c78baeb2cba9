package protocol

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
)

// UUID identifies a topic, a cluster or a directory. The zero value means none.
type UUID [16]byte

// NewUUID returns a random id. Like Kafka's, it never starts with a dash when
// printed, so it can be passed as a command-line argument.
func NewUUID() UUID {
	for {
		var id UUID
		rand.Read(id[:])
		id[6] = id[6]&0x0f | 0x40 // version 4, which also rules out the ids that Kafka reserves
		id[8] = id[8]&0x3f | 0x80 // the usual variant
		if id.String()[0] != '-' {
			return id
		}
	}
}

// ParseUUID reads the form that String writes.
func ParseUUID(text string) (UUID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(UUID{}) {
		return UUID{}, fmt.Errorf("%q is not an id: want 22 characters of URL-safe base64", text)
	}
	return UUID(raw), nil
}

// String returns Kafka's form: 22 characters of unpadded URL-safe base64.
func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// IsZero reports whether id is absent.
func (id UUID) IsZero() bool { return id == UUID{} }

// TopicPartition names a partition by its topic's name.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// String returns "topic-partition", which is also the partition's directory name.
func (tp TopicPartition) String() string {
	return tp.Topic + "-" + strconv.Itoa(int(tp.Partition))
}

// Compare orders partitions by topic and number.
func (tp TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(tp.Topic, other.Topic), cmp.Compare(tp.Partition, other.Partition))
}

// PartitionID names a partition by its topic's id, so it never matches a
// partition of a later topic with the same name.
type PartitionID struct {
	Topic     UUID
	Partition int32
}
