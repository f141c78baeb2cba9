package config

import "math"

const (
	areaTopics      = "Creating and deleting topics"
	areaReplication = "Replication"

	noLimit = "9223372036854775807"
)

// Creating and deleting topics.
var (
	AutoCreateTopicsEnable = define(areaTopics, boolType, "auto.create.topics.enable", "true",
		"Whether a client may create a topic just by asking for its metadata.")
	DeleteTopicEnable = define(areaTopics, boolType, "delete.topic.enable", "true",
		"Whether topics may be deleted.")
	NumPartitions = define(areaTopics, intType, "num.partitions", "1",
		"The partitions of a topic whose creator names no number.", atLeast(1))
	DefaultReplicationFactor = define(areaTopics, intType, "default.replication.factor", "1",
		"The replicas of each partition of a topic whose creator names no number. "+
			"If unset, as many as there are registered brokers, up to 3.",
		between(1, math.MaxInt16))
)

// RackAwareReplicaSelector is the value of replica.selector.class that lets
// consumers read from a replica in their own rack.
const RackAwareReplicaSelector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"

// Replication and leadership.
var (
	minInsyncReplicas = define(areaReplication, intType, "min.insync.replicas", "1",
		"How many replicas must be in sync for a write with acks=all to be accepted, "+
			"and for new records to become readable. "+
			"If unset, 2 for a partition with three replicas or more.",
		dynamic, atLeast(1))
	uncleanLeaderElection = define(areaReplication, boolType, "unclean.leader.election.enable", "false",
		"Whether a replica that may lack acknowledged records can become leader when no other is left.", dynamic)
	ReplicaFetchWaitMax = define(areaReplication, intMillis, "replica.fetch.wait.max.ms", "500",
		"How long a follower's fetch waits at the leader for new records.", atLeast(0))
	ReplicaLagTimeMax = define(areaReplication, longMillis, "replica.lag.time.max.ms", "30000",
		"How long a follower may stay behind its leader before it no longer counts as in sync.",
		atLeast(1), notBelow(ReplicaFetchWaitMax))
	ReplicaSocketTimeout = define(areaReplication, intMillis, "replica.socket.timeout.ms", "30000",
		"How long a follower waits for its leader's reply before it connects again.",
		atLeast(1), notBelow(ReplicaFetchWaitMax))
	ReplicaFetchMinBytes = define(areaReplication, intType, "replica.fetch.min.bytes", "1",
		"How many bytes a follower's fetch waits for.")
	ReplicaFetchMaxBytes = define(areaReplication, intType, "replica.fetch.max.bytes", "1048576",
		"The most bytes that a follower fetches of one partition at a time. A larger batch still comes whole.",
		atLeast(0))
	ReplicaFetchResponseMaxBytes = define(areaReplication, intType, "replica.fetch.response.max.bytes", "10485760",
		"The most bytes that a follower fetches of all partitions at a time. A larger batch still comes whole.",
		atLeast(0))
	ReplicaFetchBackoff = define(areaReplication, intMillis, "replica.fetch.backoff.ms", "1000",
		"The longest pause of a follower after a failed fetch.", atLeast(0))
	ReplicaSelectorClass = define(areaReplication, stringType, "replica.selector.class", "",
		"Set to "+RackAwareReplicaSelector+" to let consumers read from a replica in their own rack.",
		satisfying("empty or "+RackAwareReplicaSelector, func(class string) bool { return class == "" || class == RackAwareReplicaSelector }))
	LeaderThrottledRate = define(areaReplication, longType, "leader.replication.throttled.rate", noLimit,
		"The bytes per second that the broker sends to throttled replicas that are catching up.",
		dynamic, hidden, atLeast(0))
	FollowerThrottledRate = define(areaReplication, longType, "follower.replication.throttled.rate", noLimit,
		"The bytes per second that the broker fetches for its throttled replicas that are catching up.",
		dynamic, hidden, atLeast(0))
	AutoLeaderRebalanceEnable = define(areaReplication, boolType, "auto.leader.rebalance.enable", "true",
		"Whether leadership returns by itself to each partition's first replica.")
	LeaderImbalanceCheckInterval = define(areaReplication, longSeconds, "leader.imbalance.check.interval.seconds", "300",
		"How often the controller looks for leadership to return.", atLeast(1))
)
