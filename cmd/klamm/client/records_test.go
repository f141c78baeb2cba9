package client

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func testLines(s shell) {
	topic := uniqueName() // It is created on the way.
	s.pipe("\ufeffone\r\n\n\x1b[2J\xff").ok("produce", topic, "-H", "a=1")
	file := filepath.Join(s.TempDir(), "records.tsv")
	require.NoError(s, os.WriteFile(file, []byte("k\tv\tw\n\n\tkeyless\n"), 0o600))
	require.Contains(s, s.run("produce", topic, file, "--separator", `\t`).err, "Wrote 2 records to "+topic+", and passed over 1 blank line.")
	s.pipe("fixed\n").ok("produce", topic, "--key", "k2")

	require.Equal(s, "one\n\n\x1b[2J\xff\nv\tw\nkeyless\nfixed\n", s.ok("consume", topic))
	require.Equal(s, "k=v\tw\n=keyless\nk2=fixed\n", s.ok("consume", topic, "--last", "3", "--separator", "="))
	require.Contains(s, s.ok("consume", topic, "--details"), `0@2  <null>  \x1b[2J\xff  [a=1]`)
	s.fails(exitFailure, "cannot name a topic", "produce", "a b")
}

func testMalformedInput(s shell) {
	topic := s.topic(1)
	s.pipe("a:1\n\nb\nc:3\n").fails(exitFailure, `line 3: no ":" between a key and a value in "b" (1 record written)`, "produce", topic, "--keyed")
	s.pipe(`{"value":2}`+"\n{\"value\":\n").fails(exitFailure, "line 2: not one JSON object", "produce", topic, "--json")
	s.pipe(`{"value":3,"partition":5}`).fails(exitNotFound, "--repartition", "produce", topic, "--json")
	s.pipe(`{"value":3,"partition":5}`).ok("produce", topic, "--json", "--repartition")
	require.Equal(s, "1\n2\n3\n", s.ok("consume", topic))
	s.pipe("keyless\n").fails(exitFailure, "(0 records written)", "produce", s.topic(1, "cleanup.policy=compact"))
}

func testLargeRecords(s shell) {
	topic, large := s.topic(1, "max.message.bytes=100000"), strings.Repeat("x", 3<<20)
	s.pipe("before\n"+large+"\nafter\n").fails(exitFailure, "line 2: a record of 3.0 MiB is more than", "produce", topic)
	s.pipe(large+"\nafter\n").ok("produce", topic, "--compression", "gzip")
	require.True(s, "before\n"+large+"\nafter\n" == s.ok("consume", topic))
}

func testRoundTrip(s shell) {
	source, target := s.topic(3, "retention.ms=-1"), s.topic(3, "retention.ms=-1")
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	var records []*kgo.Record
	contents := [][]byte{nil, {}, everyByte, everyByte[:128], []byte("null"), []byte("<é\u2028\ufffd😀>\r\n")}
	for i, key := range contents {
		for j, value := range contents {
			records = append(records, &kgo.Record{
				Topic: source, Partition: int32(j % 3), Key: key, Value: value, Timestamp: time.UnixMilli(int64(1000*i - j + 5)),
				Headers: []kgo.RecordHeader{{Key: "twice", Value: key}, {Key: "twice", Value: value}, {Key: "é"}}[:j%4],
			})
		}
	}
	require.NoError(s, s.client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(s.Context(), records...).FirstErr())
	s.pipe(s.ok("consume", source, "--json")).ok("produce", target, "--json")
	exactly := func(topic string) (all []string) {
		for _, r := range s.stored(topic, len(records)) {
			all = append(all, fmt.Sprintf("%d %d %d %#v %#v %#v", r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers))
		}
		return all
	}
	require.ElementsMatch(s, exactly(source), exactly(target))
}

func testRanges(s shell) {
	topic := s.topic(4, "retention.ms=-1") // Partition 3 stays empty, and 2 has all the newest.
	noon := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	s.pipe(lines(60, func(i int) string {
		return fmt.Sprintf(`{"value":%d,"partition":%d,"timestamp":%d}`, i, max(i%2, i/40*2), noon.Add(time.Duration(i)*time.Minute).UnixMilli())
	})).ok("produce", topic, "--json")
	for flags, want := range map[string][2]int{
		"": {0, 60}, "--last 1": {59, 60}, "--last 25": {35, 60}, "--last 1000": {0, 60}, "--limit 7": {0, 7}, "-p 2 --from 5 --until 8": {45, 48},
		"-p 3": {}, "--from end": {}, "--from 1h": {}, "--from 9 --until 3": {}, "-p 2,3 --until 500": {40, 60},
		"--from 2020-01-01T12:10Z --until 2020-01-01T13:45:00+01:00": {10, 45}, "--until 2020-01-01T12:30Z --last 4": {26, 30},
	} {
		expected := lines(want[1]-want[0], func(i int) string { return fmt.Sprint(want[0] + i) })
		assert.Equal(s, expected, s.ok(append([]string{"consume", topic}, strings.Fields(flags)...)...), flags)
	}
	s.fails(exitNotFound, "has no partition 4; its last is 3", "consume", topic, "-p", "4")

	skewed, minutes := s.topic(1, "retention.ms=-1"), []int{1, 11, 50, 12, 2, 13, 30}
	s.pipe(lines(len(minutes), func(i int) string {
		return fmt.Sprintf(`{"value":%d,"timestamp":%d}`, minutes[i], noon.Add(time.Duration(minutes[i])*time.Minute).UnixMilli())
	})).ok("produce", skewed, "--json")
	between := []string{"consume", skewed, "--from", "2020-01-01T12:10Z", "--until", "2020-01-01T12:20Z"}
	assert.Equal(s, "11\n12\n13\n", s.ok(between...))
	assert.Equal(s, "12\n13\n", s.ok(append(between, "--last", "2")...))
}

func testTransactions(s shell) {
	topic := s.topic(2)
	s.begin(uniqueName(), topic, "a", "b", "c")(kgo.TryCommit)
	s.begin(uniqueName(), topic, strings.Fields(strings.Repeat("aborted ", 12))...)(kgo.TryAbort)
	require.Equal(s, "a\nb\nc\n", s.ok("consume", topic))
	require.Equal(s, "b\nc\n", s.ok("consume", topic, "--last", "2"))
	require.Empty(s, s.ok("consume", topic, "--from", "3"))

	end := s.begin(uniqueName(), topic, "open")
	require.Equal(s, "c\n", s.ok("consume", topic, "--last", "1"))
	require.Equal(s, "aborted\nopen\n", s.ok("consume", topic, "--last", "2", "--uncommitted"))
	target := uniqueName()
	s.fails(exitFailure, `1 record of "`+topic, "topic", "copy", topic, target, "--partitions", "1", "--wait=0")
	require.Equal(s, "a\nb\nc\n", s.ok("consume", target))
	end(kgo.TryCommit)
	require.Equal(s, "c\nopen\n", s.ok("consume", topic, "--last", "2"))
}

func testCompaction(s shell) {
	topic := s.topic(1, "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0")
	s.pipe("kept:first\nkept-too:second\n").ok("produce", topic, "--keyed")
	s.fill(topic, 0, 100, 1)
	s.eventually(func(t *assert.CollectT) {
		s.fill(topic, 0, 1, 1) // Rolls the segment, and replaces all the hundred.
		assert.Equal(t, "first\nsecond\n", s.ok("consume", topic, "--until", "102"))
	})
	require.Equal(s, "second\n", s.ok("consume", topic, "--until", "90", "--last", "1"))
	require.Empty(s, s.ok("consume", topic, "--from", "10", "--until", "20"))
}

// follow returns a function that waits for the next line, and one that interrupts the command.
func (s shell) follow(args ...string) (next func() string, interrupt func() outcome) {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	output, input := io.Pipe()
	ended, printed := make(chan outcome, 1), bufio.NewScanner(output)
	go func() {
		ended <- s.stream(ctx, input, append([]string{"consume", "--follow"}, args...)...)
		_ = input.Close() // It never fails.
	}()
	s.Cleanup(cancel)
	next = func() string {
		printed.Scan()
		return printed.Text()
	}
	return next, func() outcome {
		cancel()
		return <-ended
	}
}

func testFollow(s shell) {
	topic := s.topic(1)
	s.fill(topic, 0, 5, 1)
	next, interrupt := s.follow(topic, "--last", "1")
	require.Equal(s, "4", next())
	s.fill(topic, 5, 1, 1)
	require.Equal(s, "5", next())
	s.ok("topic", "grow", topic, "--partitions", "2", "--yes")
	s.fill(topic, 6, 1, 1, "-p", "1")
	require.Equal(s, "6", next())
	require.Equal(s, outcome{}, interrupt())

	next, interrupt = s.follow(topic, "-p", "1")
	require.Equal(s, "6", next())
	s.ok("topic", "delete", topic)
	require.Empty(s, next())
	require.Equal(s, exitNotFound, interrupt().status)
}
