package main

// exceptions lists, by suite, every test that does not pass on both brokers. docs/compatibility.md names them too.
var exceptions = map[string][]exception{
	"franz-go": {
		{
			reason: "needs a broker that does not advertise Produce v2", klamm: skip, kafka: skip,
			tests: []string{"TestIssueProduceBrokerTooOldFailsRecords"},
		},
	},
	"sarama": {
		{
			reason: "calls Docker to stop a broker or read its log", klamm: omitted, kafka: omitted,
			tests: []string{
				"TestFuncAdminListConsumerGroupOffsets", "TestConsumerFetchFollowerFailover",
				"TestFuncTxnProduceWithBrokerFailure", "TestFuncIdempotentBufferedSequence",
			},
		},
		{
			reason: "runs Java clients in Docker", klamm: skip, kafka: skip,
			tests: []string{
				"TestFuncJavaInteropCooperativeRebalance", "TestJavaProducerCompressionRoundTrip",
				"TestJavaConsumerCompressionRoundTrip", "TestJavaMurmur2PartitionerInterop",
			},
		},
		{
			reason: "switched off by its authors", klamm: skip, kafka: skip,
			tests: []string{"TestReadOnlyAndAllCommittedMessages"},
		},
	},
	"kafka-go": {
		{
			reason: "a helper of the test panics before it reaches any broker", klamm: omitted, kafka: omitted,
			tests: []string{
				"TestReaderConsumerGroup/verify_offset_committed",
				"TestReaderConsumerGroup/verify_offset_committed_when_using_interval_committer",
				"TestReaderConsumerGroup/consumer_group_commits_on_close",
			},
		},
		{
			reason: "asks for a segment.bytes below Kafka 4's minimum", klamm: fail, kafka: fail,
			tests: []string{"TestReaderReadCompactedMessage"},
		},
		{
			reason: "expects two readers to get equal shares of three partitions", klamm: fail, kafka: fail,
			tests: []string{"TestReaderConsumerGroup/consumer_group_rebalance"},
		},
		{
			reason: "sends a timeout of 0, which Kafka has missed at once", klamm: pass, kafka: fail,
			tests: []string{"TestClientElectLeaders"},
		},
		{
			reason: "switched off by its authors for Kafka 3 and later", klamm: skip, kafka: skip,
			tests: []string{"TestClientAddOffsetsToTxn", "TestClientAddPartitionsToTxn", "TestClientInitProducerId", "TestClientTxnOffsetCommit"},
		},
		{
			reason: "switched off by its authors", klamm: skip, kafka: skip,
			tests: []string{"TestConn/nettest", "TestReadTruncatedMessages", "TestConsumerGroupWithMissingTopic"},
		},
	},
}
