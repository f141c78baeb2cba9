package config

import (
	"slices"
	"strings"
)

const areaConsumerGroups = "Consumer groups"

var migrationPolicies = []string{"bidirectional", "upgrade", "downgrade", "disabled"}

// Groups of the consumer protocol, KIP-848.
var (
	consumerMinSessionTimeout = define(areaConsumerGroups, intMillis, "group.consumer.min.session.timeout.ms", "45000",
		"The shortest session timeout that a consumer group may have.", atLeast(1))
	consumerSessionTimeout = define(areaConsumerGroups, intMillis, "group.consumer.session.timeout.ms", "45000",
		"How long a member of a consumer group may be silent before it is removed.",
		atLeast(1), notBelow(consumerMinSessionTimeout))
	consumerMaxSessionTimeout = define(areaConsumerGroups, intMillis, "group.consumer.max.session.timeout.ms", "60000",
		"The longest session timeout that a consumer group may have.", atLeast(1), notBelow(consumerSessionTimeout))

	consumerMinHeartbeatInterval = define(areaConsumerGroups, intMillis, "group.consumer.min.heartbeat.interval.ms", "5000",
		"The shortest heartbeat interval that a consumer group may have.", atLeast(1))
	consumerHeartbeatInterval = define(areaConsumerGroups, intMillis, "group.consumer.heartbeat.interval.ms", "5000",
		"How often the members of a consumer group are told to send a heartbeat.",
		atLeast(1), notBelow(consumerMinHeartbeatInterval))
	consumerMaxHeartbeatInterval = define(areaConsumerGroups, intMillis, "group.consumer.max.heartbeat.interval.ms", "15000",
		"The longest heartbeat interval that a consumer group may have.",
		atLeast(1), notBelow(consumerHeartbeatInterval))

	consumerMinAssignmentInterval = define(areaConsumerGroups, intMillis, "group.consumer.min.assignment.interval.ms", "0",
		"The shortest assignment interval that a consumer group may have.", atLeast(0))
	consumerAssignmentInterval = define(areaConsumerGroups, intMillis, "group.consumer.assignment.interval.ms", "1000",
		"The least time between two assignments of a consumer group. Changes within it are handled together.",
		atLeast(0), notBelow(consumerMinAssignmentInterval), dynamic)
	consumerMaxAssignmentInterval = define(areaConsumerGroups, intMillis, "group.consumer.max.assignment.interval.ms", "15000",
		"The longest assignment interval that a consumer group may have.",
		atLeast(0), notBelow(consumerAssignmentInterval))

	ConsumerMaxSize = define(areaConsumerGroups, intType, "group.consumer.max.size", "2147483647",
		"The most members in a consumer group.", atLeast(1))
	ConsumerAssignors = define(areaConsumerGroups, listType, "group.consumer.assignors", "uniform,range",
		"The assignors that members may ask for. The first is used if none does.", distinct, listOf("uniform", "range"),
		satisfying("not empty", func(names []string) bool { return len(names) > 0 }))
	ConsumerMigrationPolicy = define(areaConsumerGroups, stringType, "group.consumer.migration.policy", "bidirectional",
		"In which directions a group with members may change between the classic and the consumer protocol.",
		satisfying("one of "+strings.Join(migrationPolicies, ", "), func(policy string) bool {
			return slices.Contains(migrationPolicies, strings.ToLower(policy))
		}))
	ConsumerRegexRefreshInterval = define(areaConsumerGroups, intMillis, "group.consumer.regex.refresh.interval.ms", "600000",
		"How often a subscription's pattern is matched again while no topic comes or goes, "+
			"to notice changed permissions.",
		atLeast(10_000), hidden)
)

// What each consumer group may set for itself.
var (
	GroupConsumerHeartbeatInterval = inherit(groupKind, "consumer.heartbeat.interval.ms", consumerHeartbeatInterval,
		within(consumerMinHeartbeatInterval, consumerMaxHeartbeatInterval))
	GroupConsumerSessionTimeout = inherit(groupKind, "consumer.session.timeout.ms", consumerSessionTimeout,
		within(consumerMinSessionTimeout, consumerMaxSessionTimeout), above(GroupConsumerHeartbeatInterval))
	GroupConsumerAssignmentInterval = inherit(groupKind, "consumer.assignment.interval.ms", consumerAssignmentInterval,
		within(consumerMinAssignmentInterval, consumerMaxAssignmentInterval))
)
