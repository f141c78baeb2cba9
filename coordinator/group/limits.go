package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// What one partition of __consumer_offsets may hold. Only requests are refused:
// a log that holds more still loads.
const (
	maxGroupsPerShard  = 100_000
	maxOffsetsPerShard = 2_000_000
)

// checkRoomForGroup passes a group that exists.
func (s *shard) checkRoomForGroup(id string) error {
	if len(s.groups) >= maxGroupsPerShard && s.groups[id] == nil {
		return protocol.Errorf(kerr.PolicyViolation,
			"this group's partition of %s has its limit of %d groups; delete unused ones",
			protocol.OffsetsTopic, maxGroupsPerShard)
	}
	return nil
}

// checkRoom lets a full shard's consumers go on committing where they have before.
func (s *offsetStore) checkRoom(groupID string, tp protocol.TopicPartition) error {
	if s.committedCount < maxOffsetsPerShard {
		return nil
	}
	if _, replaces := s.of(groupID).committed[tp]; replaces {
		return nil
	}
	return protocol.Errorf(kerr.InvalidCommitOffsetSize,
		"this group's partition of %s has its limit of %d offsets", protocol.OffsetsTopic, maxOffsetsPerShard)
}
