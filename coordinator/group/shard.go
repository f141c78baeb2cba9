package group

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// group is what the shard needs of a group of any type. All types share one
// name space.
type group interface {
	summary() summary
	isEmpty() bool
	// isUnused reports whether the group may be deleted once it has no offsets.
	isUnused() bool
	// resume starts the timers of a group that came from the log.
	resume(*coordinator.Op)
	// tombstones returns the records that delete the group, but not its offsets.
	tombstones() []coordinator.Record
	// rebalanceNow has the members, of which there are some, get their partitions anew.
	rebalanceNow(*coordinator.Op) error

	// validateCommit decides whether a client may commit offsets. The validator, if not
	// nil, must also pass each partition.
	validateCommit(*coordinator.Op, committer) (partitionValidator, error)
	validateFetch(memberID *string, memberEpoch int32) error
	validateOffsetDelete() error
	// isSubscribedTo reports whether members may be reading the topic, which
	// protects its offsets from deletion and expiry.
	isSubscribedTo(topic string) bool
	// retentionStartMs returns when the retention of an offset that was committed
	// at commitMs began, or false if it has not.
	retentionStartMs(commitMs int64) (int64, bool)
}

// summary is a group's line in ListGroups.
type summary struct{ groupType, protocolType, state string }

// shard holds the groups and offsets of one partition of __consumer_offsets.
// Groups enter and leave it only through records, and every id with offsets has
// a group.
type shard struct {
	options *Options
	groups  map[string]group
	offsets offsetStore
	// topicsChangedAt is the index of the last image that may have created or deleted a topic.
	topicsChangedAt uint64
}

func newShard(options *Options) *shard {
	return &shard{options: options, groups: map[string]group{}}
}

// The first two bytes of a record's key say what kind of record it is.
const (
	keyLegacyOffset = 0
	keyOffset       = 1
	keyClassicGroup = 2
)

// Apply implements coordinator.Machine.
//
// Compaction removes records from the middle of history, so a value must take
// effect whatever came before it, and a tombstone may find nothing to delete.
func (s *shard) Apply(entry coordinator.Entry) error {
	if len(entry.Key) < 2 {
		return errors.New("the key is too short")
	}
	switch kind := int16(binary.BigEndian.Uint16(entry.Key)); kind {
	case keyLegacyOffset, keyOffset:
		return s.applyOffset(entry)
	case keyClassicGroup:
		return s.applyClassicGroup(entry.Record)
	case keyConsumerEpoch, keyConsumerMember, keyConsumerTargetEpoch, keyConsumerTarget, keyConsumerCurrent,
		keyConsumerPattern:
		return s.applyConsumerGroup(kind, entry.Record)
	case keyShareMember, keyShareEpoch, keyShareTargetEpoch, keyShareTarget, keyShareCurrent, keySharePartitions:
		return s.applyShareGroup(kind, entry.Record)
	case keyStreamsEpoch, keyStreamsMember, keyStreamsTargetEpoch, keyStreamsTarget, keyStreamsCurrent,
		keyStreamsTopology:
		return s.applyStreamsGroup(kind, entry.Record)
	default:
		return fmt.Errorf("records of kind %d are unknown to this release of Klamm; run the release that wrote them",
			kind)
	}
}

// checkValueVersion refuses a record's value if it is newer than we can read.
func checkValueVersion(value []byte, newest uint16) error {
	if len(value) < 2 {
		return errors.New("the value is too short")
	}
	if version := binary.BigEndian.Uint16(value); version > newest {
		return fmt.Errorf("the value has version %d and this release of Klamm reads up to %d; "+
			"run the release that wrote it", version, newest)
	}
	return nil
}

// forget removes a group after its tombstone. Offsets that are left keep the id
// alive as a classic group without members.
func (s *shard) forget(id string) {
	delete(s.groups, id)
	if s.offsets.groups[id] != nil {
		s.groups[id] = newClassicGroup(s, id)
	}
}

// Loaded implements coordinator.Machine.
func (s *shard) Loaded(op *coordinator.Op) {
	s.topicsChangedAt = op.Image().Index()
	for _, g := range s.groups {
		g.resume(op)
	}
	s.dropOffsetsOfDeletedTopics(op)
	s.scheduleExpiry(op)
}

// ImageChanged implements coordinator.ImageWatcher.
func (s *shard) ImageChanged(op *coordinator.Op, change metadata.Change) {
	anyDeleted := slices.ContainsFunc(change.Topics, func(id protocol.UUID) bool {
		return change.New.TopicByID(id) == nil
	})
	if anyDeleted {
		s.sweepSoon(op)
	}
	if anyDeleted || change.New.TopicCount() != change.Old.TopicCount() {
		s.topicsChangedAt = change.New.Index()
	}
}

// timerKey names a timer of a group, or of one of its members.
type timerKey struct {
	group  group
	kind   timerKind
	member string
}

type timerKind uint8

const (
	sessionTimer timerKind = iota
	joinTimer              // the time for joining again, or for giving partitions up
	syncTimer
	coverageTimer
	patternTimer // named by the pattern
)

// schedule sets a timer that does nothing if its group has been deleted or
// replaced by the time it is due.
func (s *shard) schedule(
	op *coordinator.Op, groupID string, key timerKey, delay time.Duration, fn func(*coordinator.Op) error,
) {
	op.Schedule(key, delay, func(op *coordinator.Op) error {
		if s.groups[groupID] != key.group {
			return nil
		}
		return fn(op)
	})
}

// logEviction tells operators why a member is gone that did not ask to leave.
func (s *shard) logEviction(groupID, memberID, reason string) {
	s.options.Logger.Info("removed a member from its group",
		zap.String("group", groupID), zap.String("member", memberID), zap.String("reason", reason))
}

func errNoGroup(id string) error {
	return protocol.Errorf(kerr.GroupIDNotFound, "there is no group %q", id)
}

// find returns the group with that id if it is a T, whose type is called typeName.
func find[T group](s *shard, id, typeName string) (T, error) {
	found := s.groups[id]
	g, ok := found.(T)
	switch {
	case found == nil:
		return g, errNoGroup(id)
	case !ok:
		return g, protocol.Errorf(kerr.GroupIDNotFound,
			"%q is a %s group, not a %s group", id, found.summary().groupType, typeName)
	}
	return g, nil
}
