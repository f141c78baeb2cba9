package metrics

const prefix = "klamm_"

// metric indexes the definitions.
type metric int

const (
	requestsTotal metric = iota
	requestErrors
	requestDuration
	requestBytes
	responseBytes
	connections
	refusedConnections
	telemetryClients
	telemetryDropped

	producedRecords
	producedBytes
	fetchedBytes
	replicatedBytes

	logSize
	logDirCapacity
	logDirUsable
	logDirOffline

	replicas
	offlineReplicas
	leaderPartitions
	underReplicated
	underMinISR
	isrShrinks
	isrExpands
	leaderChanges

	groupCount
	groupLag
	groupUnknownLag
	groupRebalances
	groupWaitingDeadLetters

	clusterBrokers
	clusterTopics
	clusterPartitions
	clusterOfflinePartitions
	clusterLevel

	quorumHasLeader
	quorumIsLeader
	quorumVoters
	quorumVotersInReach
	metadataIndex
	healthConditions

	metricCount
)

// definition is a promise: dashboards and alerts depend on the name, the type and
// the labels. Every metric also has the label "node".
type definition struct {
	name, kind string
	labels     []string
	help       string
}

func definitions() [metricCount]definition {
	const counter, gauge, histogram = "counter", "gauge", "histogram"
	api, topic, dir := []string{"api"}, []string{"topic"}, []string{"dir"}
	return [...]definition{
		requestsTotal:      {"requests_total", counter, api, "Requests served, from clients and other brokers."},
		requestErrors:      {"request_errors_total", counter, []string{"api", "error"}, "Error codes sent. A response has one for each partition or other part that failed."},
		requestDuration:    {"request_duration_seconds", histogram, api, "Time from a decoded request to its encoded response, with any wait for records, replicas or members."},
		requestBytes:       {"request_bytes_total", counter, api, "Bytes of requests, without TLS."},
		responseBytes:      {"response_bytes_total", counter, api, "Bytes of responses, without TLS."},
		connections:        {"connections", gauge, nil, "Open connections from clients and other brokers."},
		refusedConnections: {"refused_connections_total", counter, nil, "Connections that were closed, because they were over a limit on their number or a quota on their rate."},
		telemetryClients:   {"telemetry_clients", gauge, nil, "Clients whose pushed metrics the node shows."},
		telemetryDropped:   {"telemetry_dropped_values_total", counter, nil, "Values that clients pushed and that were left out, because they were over a limit, repeated, or not plain numbers."},

		producedRecords: {"produced_records_total", counter, topic, "Records that clients appended. A retry that was recognized is not counted again."},
		producedBytes:   {"produced_bytes_total", counter, topic, "Bytes of the batches that clients appended, as they were sent."},
		fetchedBytes:    {"fetched_bytes_total", counter, topic, "Bytes of the batches sent to consumers."},
		replicatedBytes: {"replicated_bytes_total", counter, nil, "Bytes of the batches sent to followers."},

		logSize:        {"log_size_bytes", gauge, topic, "Bytes of records that the node stores, as leader or follower."},
		logDirCapacity: {"log_dir_capacity_bytes", gauge, dir, "Size of the file system under a log directory."},
		logDirUsable:   {"log_dir_usable_bytes", gauge, dir, "Free space of the file system under a log directory."},
		logDirOffline:  {"log_dir_offline", gauge, dir, "1 if a log directory has failed, else 0."},

		replicas:         {"replicas", gauge, nil, "Replicas assigned to the node."},
		offlineReplicas:  {"offline_replicas", gauge, nil, "Replicas of the node that are damaged or lost."},
		leaderPartitions: {"leader_partitions", gauge, nil, "Partitions that the node leads."},
		underReplicated:  {"under_replicated_partitions", gauge, nil, "Partitions that the node leads and that have a replica out of sync."},
		underMinISR:      {"under_min_isr_partitions", gauge, nil, "Partitions that the node leads and that have too few replicas in sync to take writes with acks=all."},
		isrShrinks:       {"isr_shrinks_total", counter, nil, "Times that the ISR of a partition which the node leads lost a member."},
		isrExpands:       {"isr_expands_total", counter, nil, "Times that the ISR of a partition which the node leads gained a member."},
		leaderChanges:    {"leader_changes_total", counter, nil, "Times that the node took over as leader of an existing partition."},

		groupCount:      {"groups", gauge, []string{"type", "state"}, "Groups that the node coordinates."},
		groupLag:        {"group_lag_records", gauge, []string{"group", "topic"}, "Records between a group's committed offsets and the high watermarks. For a share group, records not yet finished."},
		groupUnknownLag: {"group_unknown_lag_partitions", gauge, []string{"group", "topic"}, "Partitions that a group's lag leaves out: their leader gave no answer, or they hold records and the running group has committed nothing there."},
		groupRebalances: {"group_rebalances_total", counter, []string{"type"}, "Generations of classic groups, and new target assignments of other groups, that the node formed."},

		groupWaitingDeadLetters: {"group_waiting_dead_letters", gauge, []string{"group", "topic"}, "Records that a share group has given up in the partitions that the node leads, and whose dead letters are not written yet. Absent if there are none."},

		clusterBrokers:           {"cluster_brokers", gauge, []string{"state"}, "Registered brokers, as the node sees them: active, stopping or fenced."},
		clusterTopics:            {"cluster_topics", gauge, nil, "Topics of the cluster, internal ones included."},
		clusterPartitions:        {"cluster_partitions", gauge, nil, "Partitions of the cluster."},
		clusterOfflinePartitions: {"cluster_offline_partitions", gauge, nil, "Partitions of the cluster that have no leader."},
		clusterLevel:             {"cluster_level", gauge, nil, "The metadata level that the cluster has reached. It rises once every node has been upgraded."},

		quorumHasLeader:     {"quorum_has_leader", gauge, nil, "1 if the node reaches an active controller that a majority has just confirmed, else 0."},
		quorumIsLeader:      {"quorum_is_leader", gauge, nil, "1 if the node is that controller, else 0."},
		quorumVoters:        {"quorum_voters", gauge, nil, "Controllers that make up the quorum."},
		quorumVotersInReach: {"quorum_voters_in_reach", gauge, nil, "Those of them to which the node has a link, itself included."},
		metadataIndex:       {"metadata_index", gauge, nil, "The last entry of the metadata log that the node has acted on."},
		healthConditions:    {"health_conditions", gauge, []string{"condition", "severity"}, "Partitions, brokers or controllers that have a condition, as the node sees them."},
	}
}
