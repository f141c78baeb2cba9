package target

import (
	"encoding/binary"
	"hash/fnv"

	"github.com/klamm-io/klamm/protocol"
)

// Hash returns a group's metadata hash (KIP-1101), which tells whether its topics have
// changed without the log having to list them. The topics are in the order of their ids,
// and describe gives each one's id and how many of its partitions can be assigned.
//
// It is 0 for no topics. The value is stored, so a change to it rebalances every group once.
func Hash[T any](topics []T, describe func(T) (id protocol.UUID, partitions int)) int64 {
	if len(topics) == 0 {
		return 0
	}
	hash, buffer := fnv.New64a(), make([]byte, 0, len(protocol.UUID{})+4)
	for _, topic := range topics {
		id, partitions := describe(topic)
		_, _ = hash.Write(binary.BigEndian.AppendUint32(append(buffer, id[:]...), uint32(partitions))) // it never fails
	}
	return int64(hash.Sum64())
}
