package client

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/doctor"
)

// examine returns the doctor's findings by kind. It does not watch, unless args say so.
func (s shell) examine(args ...string) map[doctor.Kind]doctor.Finding {
	s.Helper()
	o := s.run(append([]string{"doctor", "--json", "--watch=0"}, args...)...)
	var report doctor.Report
	require.NoError(s, json.Unmarshal([]byte(o.out), &report), o.err)
	require.Empty(s, report.Skipped)
	require.Equal(s, min(1, len(report.Findings))*exitFindings, o.status)
	findings := map[doctor.Kind]doctor.Finding{}
	for _, f := range report.Findings {
		require.NotEmpty(s, f.Evidence)
		require.NotEmpty(s, f.Remedy)
		findings[f.Kind] = f
	}
	return findings
}

// finding returns what must be the only finding.
func (s shell) finding(kind doctor.Kind, args ...string) doctor.Finding {
	s.Helper()
	findings := s.examine(args...)
	require.Contains(s, findings, kind)
	require.Len(s, findings, 1)
	return findings[kind]
}

// trickle writes to a topic until the test ends.
func (s shell) trickle(topic string) {
	producer, ended := s.client(), make(chan struct{})
	go func() {
		defer close(ended)
		ticker := time.NewTicker(20 * time.Millisecond)
		defer ticker.Stop()
		for ; s.Context().Err() == nil; <-ticker.C {
			producer.Produce(s.Context(), &kgo.Record{Topic: topic, Value: []byte("tick")}, nil)
		}
	}()
	s.Cleanup(func() { <-ended })
}

func testHealthy(s shell) {
	keyed, rdkafka, keyless, compacted, busy := s.topic(6), s.topic(12), s.topic(6), s.topic(3, "cleanup.policy=compact", "retention.ms=-1"), s.topic(2)
	s.fill(keyed, 0, 5000, 300)
	s.fill(rdkafka, 0, 5000, 5000, "--partitioner", "crc32")
	s.pipe(lines(3000, func(int) string { return "x" })).ok("produce", keyless)
	s.fill(compacted, 0, 2000, 100)
	s.begin(uniqueName(), busy, "committed")(kgo.TryCommit)
	s.trickle(busy)
	group := uniqueName()
	s.join(busy, kgo.ConsumerGroup(group), kgo.AutoCommitInterval(time.Second))
	s.awaitGroup(group, func(g tools.Group) bool { return g.Lag > 1 })
	require.Empty(s, s.examine(keyed, rdkafka, keyless, compacted, busy, s.topic(3), "--watch", patience.String()))
	require.Contains(s, s.ok("doctor", keyed), "sampled 5,000 records.\nNo problems found.")
	require.Contains(s, s.ok("doctor", keyed, "--sample", "600"), "sampled 600 records.")
}

func testKeyFindings(s shell) {
	hot := s.topic(8)
	s.fill(hot, 0, 2000, 500)
	s.pipe(lines(2000, func(int) string { return "x" })).ok("produce", hot, "--key", "whale")
	findings := s.examine(hot)
	require.Len(s, findings, 2)
	require.Contains(s, findings[doctor.HotKey].Summary, `Key "whale" has about 50%`)
	require.Contains(s, findings[doctor.SkewedPartitions].Remedy, `"whale"`)
	require.Contains(s, s.examine(hot, "--sample", "800"), doctor.HotKey)

	skewed := s.topic(4)
	s.fill(skewed, 0, 2000, 2000, "-p", "3")
	require.Contains(s, s.finding(doctor.SkewedPartitions, skewed).Evidence, "empty partitions: 0,1,2")

	mixed := s.topic(6)
	s.fill(mixed, 0, 200, 100)
	s.fill(mixed, 0, 200, 100, "--partitioner", "fnv1a")
	require.Contains(s, s.finding(doctor.SplitKeys, mixed).Summary, "murmur2 (Java, franz-go) and fnv1a (sarama)")

	grown := s.topic(3)
	s.fill(grown, 0, 6000, 100)
	s.ok("topic", "grow", grown, "--partitions", "5", "--yes")
	s.fill(grown, 0, 6000, 100)
	require.Contains(s, s.finding(doctor.SplitKeys, grown, "--sample", "1000").Summary, "grown to 5 partitions from 3")

	manual := s.topic(2)
	s.fill(manual, 0, 100, 100, "-p", "0")
	s.fill(manual, 0, 100, 100, "-p", "1")
	require.Equal(s, doctor.CustomPlacement, s.finding(doctor.SplitKeys, manual).Cause)
}

func testRetentionFindings(s shell) {
	endless := s.topic(1, "retention.ms=-1")
	s.fill(endless, 0, 10, 1)
	require.Equal(s, endless, s.finding(doctor.UnlimitedGrowth, endless).Topic)

	topic, group := s.topic(1, "retention.ms=-1", "retention.bytes=1000000000"), uniqueName()
	s.fill(topic, 0, 10, 1)
	s.ok("group", "seek", group, "--topic", topic, "--to", "2")
	require.Empty(s, s.examine(topic))
	s.ok("topic", "trim", topic, "--until", "7")
	require.Contains(s, s.finding(doctor.OvertakenOffsets, topic).Summary, fmt.Sprintf("Group %q has lost 5 records", group))
	require.Contains(s, s.run("doctor", topic, "--watch=0").out, "committed 2, but the log starts at 7\n  Remedy  With")
}

func testGrowingLag(s shell) {
	topic, group := s.topic(1), uniqueName()
	s.fill(topic, 0, 10, 1)
	s.ok("group", "seek", group, "--topic", topic, "--to", "start")
	require.Empty(s, s.examine(topic, "--watch=100ms"), "lag that stands still")
	s.trickle(topic)
	s.eventually(func(t *assert.CollectT) {
		assert.Equal(t, group, s.examine(topic, "--watch=300ms")[doctor.GrowingLag].Group)
	})
}

func testBlockingTransaction(s shell) {
	topic, id := s.topic(2), uniqueName()
	end := s.begin(id, topic, "a", "b")
	finding := s.finding(doctor.BlockingTransaction, topic, "--watch=100ms")
	require.Contains(s, finding.Summary, id)
	require.Contains(s, finding.Evidence[0], "readers stop at offset 0, with 2 records waiting")
	end(kgo.TryAbort)
	require.Empty(s, s.examine(topic, "--watch=100ms"))
}

func TestBrokerDown(t *testing.T) {
	t.Parallel()
	cluster := brokertest.Start(t, brokertest.Brokers(3), brokertest.Topic("safe", 3))
	s := shell{T: t, address: cluster.Addrs()[0]}
	s.ok("topic", "create", "single", "--partitions", "3", "--replicas", "1")
	s.fill("safe", 0, 30, 30)
	s.eventually(func(t *assert.CollectT) { assert.Empty(t, s.examine("safe")) })
	cluster.MoveLeader(t, "safe", 0, 3)
	next, interrupt := s.follow("safe", "-p", "0", "--last", "1")
	require.NotEmpty(t, next())

	cluster.Stop(t, 3)
	s.fill("safe", 99, 1, 1, "-p", "0")
	require.Equal(t, "99", next(), "following goes on with the new leader")
	require.Zero(t, interrupt().status)
	s.eventually(func(t *assert.CollectT) {
		findings := s.examine()
		assert.Contains(t, findings[doctor.Kind(health.UnderReplicated)].Summary, `"safe" has 3 partitions with a replica out of sync`)
		assert.Contains(t, findings[doctor.Kind(health.Offline)].Summary, `"single" has 1 partition without a leader`)
	})
	require.Regexp(t, `safe .* 31 .* under-replicated\nsingle +3 +1 +- +- +offline`, s.ok("topic", "list"))
	require.Equal(t, exitUnreachable, s.run("consume", "single", "--timeout=500ms").status)
	offline := "0"
	for _, p := range s.describe("single").Partitions {
		if p.Offline() {
			offline = fmt.Sprint(p.Partition)
		}
	}
	require.Equal(t, exitUnreachable, s.pipe("x\n").run("produce", "single", "-p", offline, "--timeout=500ms").status)
}
