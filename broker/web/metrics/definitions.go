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
	groupRebalances

	clusterBrokers
	clusterTopics
	clusterPartitions
	clusterOfflinePartitions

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
		requestsTotal:   {"requests_total", counter, api, "Requests served, from clients and other brokers."},
		requestErrors:   {"request_errors_total", counter, []string{"api", "error"}, "Error codes sent. A response has one for each partition or other part that failed."},
		requestDuration: {"request_duration_seconds", histogram, api, "Time from a decoded request to its encoded response, with any wait for records, replicas or members."},
		requestBytes:    {"request_bytes_total", counter, api, "Bytes of requests, without TLS."},
		responseBytes:   {"response_bytes_total", counter, api, "Bytes of responses, without TLS."},
		connections:     {"connections", gauge, nil, "Open connections from clients and other brokers."},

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
		groupRebalances: {"group_rebalances_total", counter, []string{"type"}, "Generations of classic groups, and new target assignments of other groups, that the node formed."},

		clusterBrokers:           {"cluster_brokers", gauge, []string{"state"}, "Registered brokers, as the node sees them: active, stopping or fenced."},
		clusterTopics:            {"cluster_topics", gauge, nil, "Topics of the cluster, internal ones included."},
		clusterPartitions:        {"cluster_partitions", gauge, nil, "Partitions of the cluster."},
		clusterOfflinePartitions: {"cluster_offline_partitions", gauge, nil, "Partitions of the cluster that have no leader."},
	}
}
