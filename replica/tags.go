package replica

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Brokers add these tagged fields to the fetches between them. Kafka numbers
// its own tags from zero and skips those it does not know. Each holds one
// big-endian int64, and is left out when that is zero.
const (
	tagMetadataIndex    = 10_000 // request: the metadata that the follower has acted on
	tagCleanedOffset    = 10_001 // request partition: how far the follower has compacted
	tagRemovalLimit     = 10_002 // request partition: the limit it knows; response partition: the leader's
	tagUnwritable       = 10_003 // request partition: 1 if the follower's disk takes no writes
	tagDirIndex         = 10_004 // request: the follower's log directory that the fetch is for
	tagDirMetadataIndex = 10_005 // request: stands for tagMetadataIndex in all directories but the first
)

// writeFetcherTags says which of a follower's fetchers sends a request, and what it knows.
// A leader that is too old to know of directories lets a fetch with tagMetadataIndex end the
// follower's previous one. So only one fetcher may send that, or they would never rest.
func writeFetcherTags(tags *kmsg.Tags, dirIndex int, metadataIndex uint64) {
	if dirIndex == 0 {
		writeTag(tags, tagMetadataIndex, int64(metadataIndex))
		return
	}
	writeTag(tags, tagDirIndex, int64(dirIndex))
	writeTag(tags, tagDirMetadataIndex, int64(metadataIndex))
}

func readFetcherTags(tags *kmsg.Tags) (dirIndex, metadataIndex uint64) {
	if dirIndex = uint64(readTag(tags, tagDirIndex)); dirIndex == 0 {
		return 0, uint64(readTag(tags, tagMetadataIndex))
	}
	return dirIndex, uint64(readTag(tags, tagDirMetadataIndex))
}

// FollowerState is what a follower reports about a partition besides its position.
type FollowerState struct {
	HighWatermark int64
	CleanedOffset int64
	RemovalLimit  int64
	Unwritable    bool
}

// FollowerStateOf reads a follower's report from its fetch.
func FollowerStateOf(partition *kmsg.FetchRequestTopicPartition) FollowerState {
	return FollowerState{
		HighWatermark: partition.HighWatermark,
		CleanedOffset: readTag(&partition.UnknownTags, tagCleanedOffset),
		RemovalLimit:  readTag(&partition.UnknownTags, tagRemovalLimit),
		Unwritable:    readTag(&partition.UnknownTags, tagUnwritable) != 0,
	}
}

// Tags returns the tagged fields to send with the result.
func (r *ReadResult) Tags() (tags kmsg.Tags) {
	writeTag(&tags, tagRemovalLimit, r.RemovalLimit)
	return tags
}

func writeTag(tags *kmsg.Tags, tag uint32, value int64) {
	if value != 0 {
		tags.Set(tag, binary.BigEndian.AppendUint64(nil, uint64(value)))
	}
}

func readTag(tags *kmsg.Tags, tag uint32) (value int64) {
	tags.Each(func(found uint32, data []byte) {
		if found == tag && len(data) == 8 {
			value = int64(binary.BigEndian.Uint64(data))
		}
	})
	return value
}
