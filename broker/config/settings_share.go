package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const areaShare = "Share groups"

// The broker's limits on, and defaults for, share groups.
var (
	ShareMaxSize = define(areaShare, intType, "group.share.max.size", "200",
		"The most members in a share group.", between(1, 1000))
	ShareMaxSessions = define(areaShare, intType, "group.share.max.share.sessions", "2000",
		"The most share sessions on one broker. A member has one on each broker that it reads from.", atLeast(1))

	shareMinSessionTimeout = define(areaShare, intMillis, "group.share.min.session.timeout.ms", "45000",
		"The lowest share.session.timeout.ms of a group.", atLeast(1))
	shareSessionTimeout = define(areaShare, intMillis, "group.share.session.timeout.ms", "45000",
		"How long a member of a share group may go without a heartbeat.",
		atLeast(1), notBelow(shareMinSessionTimeout), notBelow(shareHeartbeatInterval))
	shareMaxSessionTimeout = define(areaShare, intMillis, "group.share.max.session.timeout.ms", "60000",
		"The highest share.session.timeout.ms of a group.", atLeast(1), notBelow(shareSessionTimeout))

	shareMinHeartbeatInterval = define(areaShare, intMillis, "group.share.min.heartbeat.interval.ms", "5000",
		"The lowest share.heartbeat.interval.ms of a group.", atLeast(1))
	shareHeartbeatInterval = define(areaShare, intMillis, "group.share.heartbeat.interval.ms", "5000",
		"How often members of a share group are told to send a heartbeat.",
		atLeast(1), notBelow(shareMinHeartbeatInterval))
	shareMaxHeartbeatInterval = define(areaShare, intMillis, "group.share.max.heartbeat.interval.ms", "15000",
		"The highest share.heartbeat.interval.ms of a group.", atLeast(1), notBelow(shareHeartbeatInterval))

	shareMinAssignmentInterval = define(areaShare, intMillis, "group.share.min.assignment.interval.ms", "0",
		"The lowest share.assignment.interval.ms of a group.", atLeast(0))
	shareAssignmentInterval = define(areaShare, intMillis, "group.share.assignment.interval.ms", "0",
		"The least time between two assignments of a share group. Kafka's default is 1000.", dynamic, atLeast(0))
	shareMaxAssignmentInterval = define(areaShare, intMillis, "group.share.max.assignment.interval.ms", "15000",
		"The highest share.assignment.interval.ms of a group.", atLeast(0), notBelow(shareMinAssignmentInterval))

	shareMinLockDuration = define(areaShare, intMillis, "group.share.min.record.lock.duration.ms", "15000",
		"The lowest share.record.lock.duration.ms of a group.", between(1000, 30_000))
	shareLockDuration = define(areaShare, intMillis, "group.share.record.lock.duration.ms", "30000",
		"How long a member holds a record before it is offered again.",
		between(1000, hourMs), notBelow(shareMinLockDuration))
	shareMaxLockDuration = define(areaShare, intMillis, "group.share.max.record.lock.duration.ms", "60000",
		"The highest share.record.lock.duration.ms of a group.", between(30_000, hourMs), notBelow(shareLockDuration))

	shareMinDeliveryLimit = define(areaShare, intType, "group.share.min.delivery.count.limit", "2",
		"The lowest share.delivery.count.limit of a group.", between(2, 5))
	shareDeliveryLimit = define(areaShare, intType, "group.share.delivery.count.limit", "5",
		"How often a record is delivered before it is given up.", between(2, 10), notBelow(shareMinDeliveryLimit))
	shareMaxDeliveryLimit = define(areaShare, intType, "group.share.max.delivery.count.limit", "10",
		"The highest share.delivery.count.limit of a group.", between(5, 25), notBelow(shareDeliveryLimit))

	shareMinRecordLocks = define(areaShare, intType, "group.share.min.partition.max.record.locks", "100",
		"The lowest share.partition.max.record.locks of a group.", between(100, 2000))
	shareRecordLocks = define(areaShare, intType, "group.share.partition.max.record.locks", "2000",
		"How far past its first unfinished record a share group may read in a partition.",
		between(100, 10_000), notBelow(shareMinRecordLocks))
	shareMaxRecordLocks = define(areaShare, intType, "group.share.max.partition.max.record.locks", "4000",
		"The highest share.partition.max.record.locks of a group.", between(2000, 10_000), notBelow(shareRecordLocks))

	DeadLetterAutoCreate = define(areaShare, boolType, "errors.deadletterqueue.auto.create.topics.enable", "false",
		"Whether a share group's dead-letter topic is created if it does not exist.", dynamic)
	DeadLetterTopicPrefix = define(areaShare, stringType, "errors.deadletterqueue.topic.name.prefix", "dlq.",
		"What the name of a dead-letter topic must begin with. If empty, any name will do.", dynamic)

	ShareWriteTimeout = define(areaShare, intMillis, "share.coordinator.write.timeout.ms", "5000",
		"How long the share coordinator waits for a write to be replicated.", atLeast(1))
	ShareTopicPartitions = define(areaShare, intType, "share.coordinator.state.topic.num.partitions", "50",
		"The partitions that __share_group_state is created with.", atLeast(1))
	ShareTopicReplicationFactor = define(areaShare, shortType, "share.coordinator.state.topic.replication.factor", "3",
		"The replicas that __share_group_state is created with. "+
			"If unset, as many as there are registered brokers, up to 3, and it gains replicas as brokers join.",
		atLeast(1))
	ShareTopicMinISR = define(areaShare, shortType, "share.coordinator.state.topic.min.isr", "2",
		"The min.insync.replicas that __share_group_state is created with, at most its replica count.", atLeast(1))
	ShareTopicSegmentBytes = define(areaShare, intType, "share.coordinator.state.topic.segment.bytes", "104857600",
		"The segment size that __share_group_state is created with.", atLeast(minSegmentBytes))
)

// The settings of one share group.
var (
	GroupShareHeartbeatInterval = inherit(groupKind, "share.heartbeat.interval.ms", shareHeartbeatInterval,
		within(shareMinHeartbeatInterval, shareMaxHeartbeatInterval))
	GroupShareSessionTimeout = inherit(groupKind, "share.session.timeout.ms", shareSessionTimeout,
		within(shareMinSessionTimeout, shareMaxSessionTimeout), above(GroupShareHeartbeatInterval))
	GroupShareAssignmentInterval = inherit(groupKind, "share.assignment.interval.ms", shareAssignmentInterval,
		within(shareMinAssignmentInterval, shareMaxAssignmentInterval))
	GroupShareLockDuration = inherit(groupKind, "share.record.lock.duration.ms", shareLockDuration,
		within(shareMinLockDuration, shareMaxLockDuration))
	GroupShareMaxRecordLocks = inherit(groupKind, "share.partition.max.record.locks", shareRecordLocks,
		within(shareMinRecordLocks, shareMaxRecordLocks))
	GroupShareDeliveryLimit = defineOn(groupKind, intType, "share.delivery.count.limit", "5", shareDeliveryLimit.def.doc,
		atLeast(2), fallback(shareDeliveryLimit, 1), within(shareMinDeliveryLimit, shareMaxDeliveryLimit))

	GroupShareOffsetReset = defineOn(groupKind, offsetResetType, "share.auto.offset.reset", "latest",
		"Where a share group starts in a topic that it has not read before.",
		satisfying("earliest, latest, or by_duration: and an ISO 8601 span such as PT6H", func(text string) bool {
			_, err := parseOffsetReset(text)
			return err == nil
		}))
	GroupShareIsolationLevel = defineOn(groupKind, stringType, "share.isolation.level", "read_uncommitted",
		"With read_committed, a share group gets no records of open or aborted transactions.",
		oneOf(ReadCommitted, "read_uncommitted"))
	GroupShareRenewEnable = defineOn(groupKind, boolType, "share.renew.acknowledge.enable", "true",
		"Whether members may renew their locks.")

	GroupDeadLetterTopic = defineOn(groupKind, stringType, "errors.deadletterqueue.topic.name", "",
		"The topic that gets a letter for each record that a share group gives up. If empty, there is none.",
		emptyByDefault,
		satisfying("a name that does not begin with __", func(name string) bool {
			return !strings.HasPrefix(name, "__")
		}))
	GroupDeadLetterCopy = defineOn(groupKind, boolType, "errors.deadletterqueue.copy.record.enable", "false",
		"Whether dead letters carry the record's key and value.")
)

// emptyByDefault makes an unset string empty rather than null.
func emptyByDefault(d *definition) { d.nullable = false }

// ReadCommitted is a value of share.isolation.level.
const ReadCommitted = "read_committed"

// OffsetReset is a value of share.auto.offset.reset. The zero value means latest.
type OffsetReset struct {
	Earliest   bool
	ByDuration bool
	Age        time.Duration // of the first record, with ByDuration
}

var offsetResetType = valueType[OffsetReset]{stringType.wire, func(value any) OffsetReset {
	reset, _ := parseOffsetReset(as[string](value)) // the setting's check has passed it
	return reset
}}

var isoDuration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i)P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d{0,9})?)S)?)?$`)
})

func parseOffsetReset(text string) (OffsetReset, error) {
	span, byDuration := strings.CutPrefix(text, "by_duration:")
	if !byDuration && (text == "earliest" || text == "latest") {
		return OffsetReset{Earliest: text == "earliest"}, nil
	}
	parts := isoDuration().FindStringSubmatch(span)
	if !byDuration || parts == nil || strings.ContainsAny(span[len(span)-1:], "PpTt") {
		return OffsetReset{}, errors.New("not a way to choose an offset")
	}
	var age float64
	for at, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.ParseFloat(parts[at+1], 64) // zero if absent, infinite if huge
		age += count * float64(unit)
	}
	return OffsetReset{ByDuration: true, Age: time.Duration(min(age, float64(longestDuration)))}, nil
}
