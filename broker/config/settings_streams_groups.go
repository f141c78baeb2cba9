package config

import "github.com/twmb/franz-go/pkg/kmsg"

const areaStreamsGroups = "Streams groups"

// Groups of the streams protocol, KIP-1071.
var (
	streamsMinSessionTimeout = define(areaStreamsGroups, intMillis, "group.streams.min.session.timeout.ms", "45000",
		"The shortest session timeout that a streams group may have.", atLeast(1))
	streamsSessionTimeout = define(areaStreamsGroups, intMillis, "group.streams.session.timeout.ms", "45000",
		"How long a member of a streams group may be silent before it is removed.",
		atLeast(1), notBelow(streamsMinSessionTimeout))
	streamsMaxSessionTimeout = define(areaStreamsGroups, intMillis, "group.streams.max.session.timeout.ms", "60000",
		"The longest session timeout that a streams group may have.", atLeast(1), notBelow(streamsSessionTimeout))

	streamsMinHeartbeatInterval = define(areaStreamsGroups, intMillis, "group.streams.min.heartbeat.interval.ms", "5000",
		"The shortest heartbeat interval that a streams group may have.", atLeast(1))
	streamsHeartbeatInterval = define(areaStreamsGroups, intMillis, "group.streams.heartbeat.interval.ms", "5000",
		"How often the members of a streams group are told to send a heartbeat.",
		atLeast(1), notBelow(streamsMinHeartbeatInterval))
	streamsMaxHeartbeatInterval = define(areaStreamsGroups, intMillis, "group.streams.max.heartbeat.interval.ms", "15000",
		"The longest heartbeat interval that a streams group may have.", atLeast(1), notBelow(streamsHeartbeatInterval))

	streamsMinAssignmentInterval = define(areaStreamsGroups, intMillis, "group.streams.min.assignment.interval.ms", "0",
		"The shortest assignment interval that a streams group may have.", atLeast(0))
	streamsAssignmentInterval = define(areaStreamsGroups, intMillis, "group.streams.assignment.interval.ms", "1000",
		"The least time between two assignments of a streams group. Changes within it are handled together.",
		atLeast(0), notBelow(streamsMinAssignmentInterval), dynamic)
	streamsMaxAssignmentInterval = define(areaStreamsGroups, intMillis, "group.streams.max.assignment.interval.ms", "15000",
		"The longest assignment interval that a streams group may have.",
		atLeast(0), notBelow(streamsAssignmentInterval))

	streamsInitialDelay = define(areaStreamsGroups, intMillis, "group.streams.initial.rebalance.delay.ms", "3000",
		"How long an empty streams group waits for more members before it assigns tasks.", atLeast(0))
	streamsStandbys = define(areaStreamsGroups, intType, "group.streams.num.standby.replicas", "0",
		"How many other instances keep a copy of each task's state.", atLeast(0))
	streamsMaxStandbys = define(areaStreamsGroups, intType, "group.streams.max.standby.replicas", "2",
		"The most standby replicas that a streams group may have.", atLeast(0), notBelow(streamsStandbys))
	streamsRackAwareTags = define(areaStreamsGroups, listType, "group.streams.rack.aware.assignment.tags", "",
		"The client tags, such as a zone, in which the copies of a task should differ.", distinct)
	streamsAssignors = define(areaStreamsGroups, listType, "group.streams.assignors", "sticky",
		"The assignors that a streams group may choose from.", distinct, listOf("sticky"),
		satisfying("not empty", func(names []string) bool { return len(names) > 0 }))

	streamsMinTaskOffsetInterval = define(areaStreamsGroups, intMillis, "group.streams.min.task.offset.interval.ms", "15000",
		"The shortest task offset interval that a streams group may have.", atLeast(1), hidden)
	streamsTaskOffsetInterval = define(areaStreamsGroups, intMillis, "group.streams.task.offset.interval.ms", "60000",
		"How often members are told to report how much state they have.",
		atLeast(1), notBelow(streamsMinTaskOffsetInterval), hidden)
	streamsRecoveryLag = define(areaStreamsGroups, longType, "group.streams.acceptable.recovery.lag", "10000",
		"The lag behind its changelog within which members are told to count a copy of a task as caught up.",
		atLeast(0), hidden)

	StreamsMaxSize = define(areaStreamsGroups, intType, "group.streams.max.size", "2147483647",
		"The most members in a streams group.", atLeast(1))
	StreamsDescriptionPlugin = define(areaStreamsGroups, classType, "group.streams.topology.description.plugin.class", "",
		"If it is set, coordinators keep each application's topology description in memory. No class is loaded.")
)

// What each streams group may set for itself.
var (
	GroupStreamsHeartbeatInterval = inherit(groupKind, "streams.heartbeat.interval.ms", streamsHeartbeatInterval,
		within(streamsMinHeartbeatInterval, streamsMaxHeartbeatInterval))
	GroupStreamsSessionTimeout = inherit(groupKind, "streams.session.timeout.ms", streamsSessionTimeout,
		within(streamsMinSessionTimeout, streamsMaxSessionTimeout), above(GroupStreamsHeartbeatInterval))
	GroupStreamsAssignmentInterval = inherit(groupKind, "streams.assignment.interval.ms", streamsAssignmentInterval,
		within(streamsMinAssignmentInterval, streamsMaxAssignmentInterval))
	GroupStreamsInitialDelay = inherit(groupKind, "streams.initial.rebalance.delay.ms", streamsInitialDelay)
	GroupStreamsStandbys     = inherit(groupKind, "streams.num.standby.replicas", streamsStandbys,
		within(nil, streamsMaxStandbys))
	GroupStreamsRackAwareTags      = inherit(groupKind, "streams.rack.aware.assignment.tags", streamsRackAwareTags)
	GroupStreamsTaskOffsetInterval = inherit(groupKind, "streams.task.offset.interval.ms", streamsTaskOffsetInterval,
		within(streamsMinTaskOffsetInterval, nil), hidden)
	GroupStreamsRecoveryLag = inherit(groupKind, "streams.acceptable.recovery.lag", streamsRecoveryLag, hidden)

	_ = defineOn(groupKind, stringType, "streams.assignor.name", "",
		"The assignor of the group's tasks.", oneOf("sticky"), fallback(streamsAssignors, 1))
)

var classType = valueType[string]{kmsg.ConfigTypeClass, as[string]}
