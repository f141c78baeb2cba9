package differential

import (
	"regexp"
	"slices"
)

// difference is one field on which the two replies disagree.
type difference struct{ path, klamm, kafka string }

// allowance excuses a deliberate difference. Each is explained in docs/differences.md.
type allowance struct {
	// path, klamm and kafka must all match.
	path, klamm, kafka *regexp.Regexp
}

func allow(path, klamm, kafka string) allowance {
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }
	return allowance{whole(path), whole(klamm), whole(kafka)}
}

const (
	anything = `.*`
	missing  = `\(absent\)`
)

var allowances = []allowance{
	// The epoch is a position in each cluster's own metadata log.
	allow(`ApiVersions\.FinalizedFeaturesEpoch`, `\d+`, `\d+`),

	// Absent APIs: AlterReplicaLogDirs and streams groups.
	allow(`ApiVersions\.ApiKeys\[(34|88|89|93)\]\..*`, missing, anything),
	allow(`ApiVersions\.(Supported|Finalized)Features\[streams\.version\]\..*`, missing, anything),

	// Lower floors: OffsetCommit, CreateTopics, DeleteTopics, the ACL calls, DescribeConfigs and DescribeLogDirs.
	allow(`ApiVersions\.ApiKeys\[(8|19|20|29|30|31|32|35)\]\.MinVersion`, `0|1`, `1|2`),

	// Feature levels are fixed, so the level in force is the only one supported.
	allow(`ApiVersions\.SupportedFeatures\[.*\]\.MinVersion`, `\d+`, `\d+`),
	// At v3 Kafka leaves out the features whose supported range starts at 0, which none of Klamm's does.
	allow(`ApiVersions\.SupportedFeatures\[(eligible\.leader\.replicas|group|kraft|share|transaction)\.version\]\..*`, anything, missing),

	// Level 2 of share.version adds the dead-letter queue, which is absent.
	allow(`ApiVersions\.(Supported|Finalized)Features\[share\.version\]\..*`, `1`, `2`),

	// A member that brings a new pattern is asked back soon.
	allow(`ConsumerGroupHeartbeat\.HeartbeatIntervalMillis`, `50`, `\d+`),

	// TLS settings cannot be changed while a broker runs.
	allow(`DescribeConfigs\..*\.Configs\[ssl\..*\]\.ReadOnly`, `true`, `false`),

	// A lone node opens no controller socket, so it lists no listener.
	allow(`DescribeQuorum\.Nodes\[\d+\]\.Listeners\[.*`, missing, anything),
	allow(`DescribeQuorum\.Nodes\[\d+\]\.Listeners`, `null`, `list`),

	// Kafka copies min.insync.replicas into a cluster-wide dynamic setting when it is founded.
	allow(`.*\.Configs\[min\.insync\.replicas\]\.Source`, `4|5`, `3`),
	allow(`.*\.Configs\[min\.insync\.replicas\]\.ConfigSynonyms.*`, anything, anything),
	allow(`DescribeConfigs\.Resources\[#0\]\.Configs`, `null`, `list`),
	allow(`DescribeConfigs\.Resources\[#0\]\.Configs\[min\.insync\.replicas\]\..*`, missing, anything),

	// Unset, the minimum ISR of a topic with three replicas is 2.
	allow(`.*\.Configs\[min\.insync\.replicas\]\.Value`, `"2"`, `"1"`),

	// There are no Log4j loggers, so no resources of type 8.
	allow(`ListConfigResources\.ConfigResources\[\d+ type 8\]\..*`, missing, anything),
}

func isDeliberate(d difference) bool {
	return slices.ContainsFunc(allowances, func(a allowance) bool {
		return a.path.MatchString(d.path) && a.klamm.MatchString(d.klamm) && a.kafka.MatchString(d.kafka)
	})
}
