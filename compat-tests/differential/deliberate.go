package differential

import (
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
	"github.com/klamm-io/klamm/protocol/record"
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

	// Lower floors: OffsetCommit, CreateTopics, DeleteTopics, the ACL calls, DescribeConfigs and DescribeLogDirs.
	allow(`ApiVersions\.ApiKeys\[(8|19|20|29|30|31|32|35)\]\.MinVersion`, `0|1`, `1|2`),

	// Feature levels are fixed, so the level in force is the only one supported.
	allow(`ApiVersions\.SupportedFeatures\[.*\]\.MinVersion`, `\d+`, `\d+`),
	// At v3 Kafka leaves out the features whose supported range starts at 0, which none of Klamm's does.
	allow(`ApiVersions\.SupportedFeatures\[(eligible\.leader\.replicas|group|kraft|share|streams|transaction)\.version\]\..*`, anything, missing),

	// A member that brings a new pattern is asked back soon.
	allow(`ConsumerGroupHeartbeat\.HeartbeatIntervalMillis`, `50`, `\d+`),

	// TLS settings cannot be changed while a broker runs.
	allow(`DescribeConfigs\..*\.Configs\[ssl\..*\]\.ReadOnly`, `true`, `false`),

	// A lone node opens no controller socket, so it lists no listener.
	allow(`DescribeQuorum\.Nodes\[\d+\]\.Listeners\[.*`, missing, anything),
	allow(`DescribeQuorum\.Nodes\[\d+\]\.Listeners`, `null`, `list`),

	// Unset, the minimum ISR of a topic with three replicas is 2.
	allow(`.*\.Configs\[min\.insync\.replicas\](\.ConfigSynonyms\[.*\])?\.Value`, `"2"`, `"1"`),

	// There are no Log4j loggers, so no resources of type 8.
	allow(`ListConfigResources\.ConfigResources\[\d+ type 8\]\..*`, missing, anything),
}

func isDeliberate(d difference) bool {
	return slices.ContainsFunc(allowances, func(a allowance) bool {
		return a.path.MatchString(d.path) && a.klamm.MatchString(d.klamm) && a.kafka.MatchString(d.kafka)
	})
}

// dropLaterAborts takes out of a reply of Kafka's the aborted transactions that begin after its records.
// Klamm lists only those that overlap them.
func dropLaterAborts(resp *kmsg.FetchResponse) {
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			p, end := &topic.Partitions[i], int64(0)
			batches, _ := suite.DecodeBatches(p.RecordBatches) // the comparison reports what cannot be decoded
			for _, b := range batches {
				end = b.FirstOffset + int64(b.LastOffsetDelta) + 1
			}
			p.AbortedTransactions = slices.DeleteFunc(p.AbortedTransactions,
				func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool { return a.FirstOffset >= end })
		}
	}
}

// dropUnacquiredBatches takes out of a reply of Kafka's the batches that hold no acquired record,
// which Klamm does not send.
func dropUnacquiredBatches(resp *kmsg.ShareFetchResponse) {
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			p, kept := &topic.Partitions[i], []byte{}
			_, err := record.VisitBatches(p.Records, func(b record.Batch) error {
				if slices.ContainsFunc(p.AcquiredRecords, func(a kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) bool {
					return a.FirstOffset <= b.LastOffset() && b.BaseOffset() <= a.LastOffset
				}) {
					kept = append(kept, b...)
				}
				return nil
			})
			if err == nil && len(kept) > 0 {
				p.Records = kept
			}
		}
	}
}

// discountAlterations takes off the epochs in a reply of Klamm's the one that each alteration of a share
// group's offsets has added.
func (w *world) discountAlterations(group string, epochs ...*int32) {
	for _, epoch := range epochs {
		if w.t.Cluster.Klamm && *epoch > 0 {
			*epoch -= w.alterations[group]
		}
	}
}
