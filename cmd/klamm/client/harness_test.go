package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools"
)

var (
	bootstrap = flag.String("bootstrap", "", "run the tests for any Kafka against the cluster at `HOST:PORT`")
	update    = flag.Bool("update", false, "rewrite the reference in docs/command-line.md")
)

const patience = 2 * time.Minute

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "klamm", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Commands()...)
	return root
}

// TestMain lets a shell run this binary, under the name klamm, as the command line.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "klamm" {
		os.Exit(m.Run())
	}
	if err := newRoot().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "klamm:", err)
		os.Exit(ExitStatus(err))
	}
}

func TestOnAnyKafka(t *testing.T) {
	t.Parallel()
	address := *bootstrap
	if address == "" {
		address = brokertest.Start(t, brokertest.Setting("log.cleaner.backoff.ms", "100")).Addrs()[0]
	}
	for name, test := range map[string]func(shell){
		"topics": testTopics, "grow": testGrow, "trim": testTrim, "copy": testCopy, "copy of a grown topic": testCopyOfGrownTopic,
		"copy keeps append times": testCopyKeepsAppendTimes, "cluster and key": testClusterAndKey, "completion": testCompletion,
		"lines": testLines, "malformed input": testMalformedInput, "large records": testLargeRecords, "JSON round trip": testRoundTrip,
		"old records": testOldRecords, "ranges": testRanges, "transactions": testTransactions, "compaction": testCompaction, "follow": testFollow,
		"seek": testSeek, "classic group": testMembers("classic"), "consumer group": testMembers("consumer"), "share group": testShareGroup,
		"doctor on health": testHealthy, "doctor on keys": testKeyFindings, "doctor on retention": testRetentionFindings,
		"doctor on lag": testGrowingLag, "doctor on transactions": testBlockingTransaction, "streams group": testStreamsGroup,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(shell{T: t, address: address})
		})
	}
}

// shell runs commands against one cluster.
type shell struct {
	*testing.T
	address string
	input   string
}

type outcome struct {
	out, err string
	status   int
}

func (s shell) pipe(input string) shell {
	s.input = input
	return s
}

func (s shell) stream(ctx context.Context, out io.Writer, args ...string) (o outcome) {
	var errs bytes.Buffer
	root := newRoot()
	root.SetArgs(slices.Concat([]string{"--bootstrap=" + s.address, "--timeout=" + patience.String()}, args))
	root.SetIn(strings.NewReader(s.input))
	root.SetOut(out)
	root.SetErr(&errs)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(&errs, err)
		o.status = ExitStatus(err)
	}
	o.err = errs.String()
	return o
}

func (s shell) run(args ...string) outcome {
	var out bytes.Buffer
	o := s.stream(s.Context(), &out, args...)
	o.out = out.String()
	return o
}

// ok returns what a command that must succeed printed.
func (s shell) ok(args ...string) string {
	s.Helper()
	o := s.run(args...)
	require.Zero(s, o.status, "klamm %q: %s%s", args, o.out, o.err)
	return o.out
}

func (s shell) fails(status int, message string, args ...string) {
	s.Helper()
	o := s.run(args...)
	require.Contains(s, o.err, message, "klamm %q", args)
	require.Equal(s, status, o.status, "klamm %q: %s", args, o.err)
}

func decode[T any](s shell, args ...string) (result T) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.ok(append(args, "--json")...)), &result))
	return result
}

func (s shell) eventually(check func(t *assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, patience, 50*time.Millisecond)
}

func uniqueName() string { return "cli-" + strings.ToLower(rand.Text()[:12]) }

func (s shell) topic(partitions int, settings ...string) string {
	s.Helper()
	args := []string{"topic", "create", uniqueName(), "--partitions", fmt.Sprint(partitions)}
	for _, setting := range settings {
		args = append(args, "--setting", setting)
	}
	s.ok(args...)
	return args[2]
}

func (s shell) describe(topic string) tools.Topic {
	return decode[tools.Topic](s, "topic", "describe", topic)
}

// lines returns count lines, each made from its number.
func lines(count int, line func(i int) string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(line(i) + "\n")
	}
	return all.String()
}

// fill writes count records, numbered from first, that take turns among so many keys.
func (s shell) fill(topic string, first, count, keys int, flags ...string) {
	s.Helper()
	s.pipe(lines(count, func(i int) string { return fmt.Sprintf("key-%d:%d", i%keys, first+i) })).ok(append([]string{"produce", topic, "--keyed"}, flags...)...)
}

func (s shell) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(s.address, ",")...), kgo.RetryTimeout(patience), kgo.MetadataMinAge(100*time.Millisecond))...)
	require.NoError(s, err)
	s.Cleanup(client.Close)
	return client
}

// stored reads a topic that holds no transactions with a stock consumer.
func (s shell) stored(topic string, count int) (records []*kgo.Record) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	consumer := s.client(kgo.ConsumeTopics(topic))
	defer consumer.Close()
	for len(records) < count {
		fetches := consumer.PollFetches(ctx)
		require.NoError(s, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	require.EqualValues(s, count, s.describe(topic).Records)
	return records
}

// begin leaves a transaction open with the values in partition 0.
func (s shell) begin(id, topic string, values ...string) (end func(kgo.TransactionEndTry)) {
	producer := s.client(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.eventually(func(t *assert.CollectT) { // The coordinator may still be loading.
		_, _, err := producer.ProducerID(s.Context())
		assert.NoError(t, err)
	})
	require.NoError(s, producer.BeginTransaction())
	for _, value := range values {
		require.NoError(s, producer.ProduceSync(s.Context(), &kgo.Record{Topic: topic, Key: []byte(value), Value: []byte(value)}).FirstErr())
	}
	return func(how kgo.TransactionEndTry) {
		require.NoError(s, producer.EndTransaction(s.Context(), how))
		s.eventually(func(t *assert.CollectT) { // The marker is written after the reply.
			p := s.describe(topic).Partitions[0]
			assert.Equal(t, p.EndOffset, p.StableOffset)
		})
	}
}

// join runs a group member until leave is called or the test ends.
func (s shell) join(topic string, options ...kgo.Opt) (leave func()) {
	member := s.client(append(options, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(200*time.Millisecond))...)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for !member.PollFetches(context.Background()).IsClientClosed() {
			continue
		}
	}()
	leave = func() {
		member.Close()
		<-ended
	}
	s.Cleanup(leave)
	return leave
}

// awaitGroup waits until the group's description satisfies ready.
func (s shell) awaitGroup(name string, ready func(tools.Group) bool) (group tools.Group) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		o := s.run("group", "describe", name, "--json")
		group = tools.Group{}
		require.NoError(t, json.Unmarshal([]byte(o.out), &group), o.err)
		assert.True(t, ready(group), o.out)
	})
	return group
}
