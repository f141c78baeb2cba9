package client

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

func testTopics(s shell) {
	topic := s.topic(3, "retention.ms=3600000", "cleanup.policy=compact,delete")
	s.fails(exitFailure, "exists already", "topic", "create", topic)
	s.fails(exitFailure, "no.such", "topic", "create", uniqueName(), "--setting", "no.such=1")
	s.fill(topic, 0, 1500, 100)

	described := s.describe(topic)
	require.EqualValues(s, 1500, described.Records)
	require.Positive(s, described.Bytes)
	require.Len(s, described.Partitions, 3)
	require.Contains(s, described.Settings, tools.Setting{Name: "cleanup.policy", Value: "compact,delete"})
	require.Regexp(s, `retention.ms +3600000 +topic`, s.ok("topic", "describe", topic))
	require.NotContains(s, s.ok("topic", "describe", topic), "segment.bytes")
	require.Contains(s, s.ok("topic", "describe", topic, "--defaults"), "segment.bytes")
	require.Regexp(s, topic+` +3 +1 +1,500 +[\d.]+ KiB +ok`, s.ok("topic", "list"))

	s.fails(exitNotFound, fmt.Sprintf("did you mean %q?", topic), "topic", "describe", topic[1:])
	s.fails(exitNotFound, "there is no topic", "topic", "delete", topic, "zz-missing")
	s.describe(topic) // One wrong name deletes nothing.
	require.Equal(s, map[string][]string{"deleted": {topic}}, decode[map[string][]string](s, "topic", "delete", topic))
	s.fails(exitNotFound, "there is no topic", "consume", topic)
}

func testGrow(s shell) {
	topic, wide := s.topic(4), s.topic(6)
	s.fill(topic, 0, 500, 500, "--partitioner", "crc32")
	s.fill(wide, 0, 500, 500, "--partitioner", "crc32")
	before, moves := map[string]int32{}, 0
	for _, r := range s.stored(topic, 500) {
		before[string(r.Key)] = r.Partition
	}
	for _, r := range s.stored(wide, 500) {
		if before[string(r.Key)] != r.Partition {
			moves++
		}
	}
	require.Equal(s, tools.Growth{Topic: topic, From: 4, To: 6, Partitioner: "crc32", Keys: 500, MovedKeys: moves, MovedShare: float64(moves) / 500},
		decode[tools.Growth](s, "topic", "grow", topic, "--partitions", "6", "--dry-run"))
	s.fails(exitFailure, "--yes", "topic", "grow", topic, "--partitions", "6")
	s.pipe("n\n").fails(exitFailure, "nothing was changed", "topic", "grow", topic, "--partitions", "6")
	s.fails(exitFailure, "can only gain more", "topic", "grow", topic, "--partitions", "4")
	require.Len(s, s.describe(topic).Partitions, 4)

	require.Contains(s, s.pipe("y\n").ok("topic", "grow", topic, "--partitions", "6"), fmt.Sprintf("%d of 500 stored", moves))
	s.ok("topic", "grow", topic, "--partitions", "7", "--yes")
	require.Len(s, s.describe(topic).Partitions, 7)
	s.ok("topic", "grow", s.topic(1), "--partitions", "2") // Without keys, there is nothing to ask.
}

func testTrim(s shell) {
	topic := s.topic(2)
	s.fill(topic, 0, 10, 1, "-p", "0")
	s.fill(topic, 10, 2, 1, "-p", "1")
	require.Equal(s, []tools.Move{{Topic: topic, To: 8}, {Topic: topic, Partition: 1, To: 2}}, decode[moved](s, "topic", "trim", topic, "--until", "8", "--dry-run").Moves)
	s.fails(exitFailure, "offset 1772366400000 is beyond the end", "topic", "trim", topic, "--until", "1772366400000")
	require.EqualValues(s, 12, s.describe(topic).Records)
	require.Contains(s, s.ok("topic", "trim", topic, "--until", "8", "-p", "0"), "Deleted 8 records.")
	require.Equal(s, "8\n9\n", s.ok("consume", topic, "-p", "0", "--from", "3"))
	s.ok("topic", "trim", topic, "--until", "end")
	require.Empty(s, s.ok("consume", topic))

	compacted := s.topic(1, "cleanup.policy=compact")
	s.fill(compacted, 0, 1, 1)
	s.fails(exitFailure, "cleanup.policy", "topic", "trim", compacted, "--until", "end")
}

// histories returns all that a copy must keep, by key and in order.
func histories(records []*kgo.Record) map[string][]string {
	byKey := map[string][]string{}
	for _, r := range records {
		byKey[string(r.Key)] = append(byKey[string(r.Key)], fmt.Sprintf("%#v %#v %d", r.Value, r.Headers, r.Timestamp.UnixMilli()))
	}
	return byKey
}

func testCopy(s shell) {
	source, target := s.topic(3, "retention.ms=-1", "max.message.bytes=20000"), uniqueName()
	s.pipe(lines(3000, func(i int) string {
		value := fmt.Sprint(i)
		if i%7 == 0 {
			value = "null"
		}
		// Time runs backwards at every third record, which must not reorder a key.
		return fmt.Sprintf(`{"key":"key-%d","value":%s,"timestamp":%d,"headers":{"n":"%d","n":null}}`, i%50, value, 1_000_000+i-i%3*500, i)
	})).ok("produce", source, "--json", "--partitioner", "crc32", "--compression", "zstd")

	copied := decode[tools.Copied](s, "topic", "copy", source, target, "--partitions", "7", "--setting", "segment.ms=86400000")
	require.Equal(s, tools.Copied{Source: source, Target: target, Partitions: 7, Partitioner: "crc32", Records: 3000}, copied)
	records := s.stored(target, 3000)
	require.Equal(s, histories(s.stored(source, 3000)), histories(records))
	for _, r := range records {
		require.Equal(s, copied.Partitioner.Partition(r.Key, 7), r.Partition)
	}
	require.Equal(s, []tools.Setting{{Name: "max.message.bytes", Value: "20000"}, {Name: "retention.ms", Value: "-1"}, {Name: "segment.ms", Value: "86400000"}},
		slices.DeleteFunc(s.describe(target).Settings, func(setting tools.Setting) bool { return setting.Default }))
	s.fails(exitFailure, "exists already", "topic", "copy", source, target)
	require.Zero(s, decode[tools.Copied](s, "topic", "copy", s.topic(2), uniqueName()).Records)
}

func testCopyOfGrownTopic(s shell) {
	source, target := s.topic(2, "retention.ms=-1"), uniqueName()
	padding := strings.Repeat("x", 3000) // So that each partition takes several fetches.
	write := func(first int) {
		s.pipe(lines(1000, func(i int) string {
			return fmt.Sprintf(`{"key":"key-%d","value":"%d%s","timestamp":%[2]d}`, i%40, first+i, padding)
		})).ok("produce", source, "--json")
	}
	write(1000)
	s.ok("topic", "grow", source, "--partitions", "5", "--yes")
	write(2000)
	s.ok("topic", "copy", source, target)
	last := map[string]*kgo.Record{}
	for _, r := range s.stored(target, 2000) {
		if before := last[string(r.Key)]; before != nil {
			require.Equal(s, before.Partition, r.Partition)
			require.Equal(s, before.Timestamp.UnixMilli()+40, r.Timestamp.UnixMilli(), "key %s", r.Key)
		}
		last[string(r.Key)] = r
	}
}

func testCopyKeepsAppendTimes(s shell) {
	source, target := s.topic(1, "message.timestamp.type=LogAppendTime", "message.timestamp.before.max.ms=0"), uniqueName()
	s.fill(source, 0, 5, 2)
	require.True(s, decode[tools.Copied](s, "topic", "copy", source, target, "--partitions", "2").PartitionerGuessed, "one partition shows none")
	require.Equal(s, histories(s.stored(source, 5)), histories(s.stored(target, 5)))
	s.eventually(func(t *assert.CollectT) { assert.Equal(t, s.describe(source).Settings, s.describe(target).Settings) })
}

func testClusterAndKey(s shell) {
	topic := s.topic(12)
	summary := decode[tools.ClusterSummary](s, "cluster")
	require.NotEmpty(s, summary.ID)
	require.GreaterOrEqual(s, summary.Partitions, 12)
	require.Contains(s, s.ok("cluster"), summary.Brokers[0].Address)

	require.Contains(s, s.ok("key", "customer-42", "--partitions", "12", "--json"), `"murmur2": 9`)
	require.Equal(s, s.ok("key", "customer-42", "--partitions", "12"), s.ok("key", "Y3VzdG9tZXItNDI=", "--base64", "--topic", topic))
	require.Contains(s, s.ok("key", "", "--partitions", "12", "--json"), `"crc32": null`)
}

func testCompletion(s shell) {
	topic, group := s.topic(1), uniqueName()
	s.ok("group", "seek", group, "--topic", topic, "--to", "start")
	s.ok("group", "seek", group+"$(id)", "--topic", topic, "--to", "start")
	complete := func(args ...string) string {
		var out bytes.Buffer
		root := newRoot()
		root.SetArgs(slices.Concat([]string{"__complete", "--bootstrap=" + s.address, "--timeout=2m"}, args))
		root.SetOut(&out)
		root.SetErr(new(bytes.Buffer))
		require.NoError(s, root.Execute())
		return strings.TrimSuffix(out.String(), ":4\n")
	}
	require.Equal(s, topic+"\n", complete("consume", topic[:12]))
	require.Equal(s, topic+"\n", complete("group", "seek", group, "--topic", topic[:12]))
	require.Equal(s, group+"\n", complete("group", "delete", "first", group[:12]))
	require.Empty(s, complete("topic", "copy", topic, ""))
}
