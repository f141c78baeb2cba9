package transfer_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools/transfer"
)

// site is a cluster in memory, under a fake clock.
type site struct {
	*brokertest.Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

func start(t *testing.T, options ...brokertest.Option) *site {
	s := &site{t: t, Cluster: brokertest.Start(t, append([]brokertest.Option{
		brokertest.InMemory(), brokertest.Setting("offsets.topic.num.partitions", "1"),
		brokertest.Setting("transaction.state.log.num.partitions", "1"),
		brokertest.Setting("share.coordinator.state.topic.num.partitions", "1"),
	}, options...)...)}
	s.client = s.connect()
	s.admin = kadm.NewClient(s.client)
	return s
}

func (s *site) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(s.Addrs()...), kgo.Dialer(s.Dial), kgo.DisableClientMetrics(), kgo.RetryTimeout(time.Minute),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
	}, options...)...)
	require.NoError(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) create(topic string, partitions int32, settings ...string) {
	configs := map[string]*string{}
	for i := 0; i < len(settings); i += 2 {
		configs[settings[i]] = &settings[i+1]
	}
	_, err := s.admin.CreateTopic(s.t.Context(), partitions, -1, configs, topic)
	require.NoError(s.t, err)
	settle()
}

// settle lets every broker and client hear of a change. The fake clock moves only once all are idle.
func settle() { time.Sleep(100 * time.Millisecond) }

// put writes each value in a batch of its own, with its first letter as the key.
func put(t *testing.T, client *kgo.Client, topic string, partition int32, values ...string) {
	t.Helper()
	for _, value := range values {
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{
			Topic: topic, Partition: partition, Key: []byte(value[:1]), Value: []byte(value),
			Headers: []kgo.RecordHeader{{Key: "from", Value: []byte("test")}},
		}).FirstErr())
	}
}

// begin leaves a transaction open with the values in partition 0.
func (s *site) begin(id, topic string, values ...string) (end func(kgo.TransactionEndTry)) {
	producer := s.connect(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
	require.NoError(s.t, producer.BeginTransaction())
	put(s.t, producer, topic, 0, values...)
	return func(how kgo.TransactionEndTry) { require.NoError(s.t, producer.EndTransaction(s.t.Context(), how)) }
}

// committed returns what a read_committed consumer gets from a partition.
func (s *site) committed(topic string, partition int32) (records []*kgo.Record) {
	settle()
	consumer := s.connect(kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}}))
	defer consumer.Close()
	for {
		ctx, cancel := context.WithTimeout(s.t.Context(), 300*time.Millisecond)
		got := consumer.PollFetches(ctx).Records()
		if cancel(); len(got) == 0 {
			return records
		}
		records = append(records, got...)
	}
}

// read returns a partition's committed records as OFFSET=VALUE.
func (s *site) read(topic string, partition int32) (lines []string) {
	for _, r := range s.committed(topic, partition) {
		lines = append(lines, fmt.Sprintf("%d=%s", r.Offset, r.Value))
	}
	return lines
}

func (s *site) bounds(topic string, partition int32) (start, stable, end int64) {
	at := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) int64 {
		listed, err := list(s.t.Context(), topic)
		require.NoError(s.t, err)
		require.NoError(s.t, listed.Error())
		return listed[topic][partition].Offset
	}
	return at(s.admin.ListStartOffsets), at(s.admin.ListCommittedOffsets), at(s.admin.ListEndOffsets)
}

// requireSame compares all that a consumer can see of a partition.
func requireSame(t *testing.T, want, got *site, topic string, partition int32) {
	t.Helper()
	describe := func(s *site) (lines []string) {
		for _, r := range s.committed(topic, partition) {
			lines = append(lines, fmt.Sprint(r.Offset, r.Timestamp, r.Attrs, string(r.Key), string(r.Value),
				r.Key == nil, r.Value == nil, r.Headers))
		}
		return append(lines, fmt.Sprint(s.bounds(topic, partition)))
	}
	require.Equal(t, describe(want), describe(got), "%s-%d", topic, partition)
}

func at(topic string, partition int32, offset int64) (offsets kadm.Offsets) {
	offsets.Add(kadm.Offset{Topic: topic, Partition: partition, At: offset, LeaderEpoch: 7, Metadata: "note"})
	return offsets
}

func (s *site) trim(topic string, partition int32, offset int64) {
	replies, err := s.admin.DeleteRecords(s.t.Context(), at(topic, partition, offset))
	require.NoError(s.t, err)
	require.NoError(s.t, replies.Error())
}

func (s *site) commit(group, topic string, offset int64) {
	require.NoError(s.t, s.admin.CommitAllOffsets(s.t.Context(), group, at(topic, 0, offset)))
}

func (s *site) offset(group, topic string) kadm.Offset {
	fetched, err := s.admin.FetchOffsets(s.t.Context(), group)
	require.NoError(s.t, err)
	return fetched[topic][0].Offset
}

func (s *site) setting(topic, name string) string {
	described, err := s.admin.DescribeTopicConfigs(s.t.Context(), topic)
	require.NoError(s.t, err)
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

func (s *site) backup(options transfer.BackupOptions) (string, transfer.Report) {
	file, err := os.Create(filepath.Join(s.t.TempDir(), "backup"))
	require.NoError(s.t, err)
	report, err := transfer.Backup(s.t.Context(), s.client, file, options)
	require.NoError(s.t, err)
	require.NoError(s.t, file.Close())
	return file.Name(), report
}

func (s *site) restore(ctx context.Context, path string, options transfer.RestoreOptions) (transfer.Report, error) {
	file, err := transfer.OpenFile(s.t.Context(), path)
	require.NoError(s.t, err)
	defer func() { require.NoError(s.t, file.Close()) }()
	return transfer.Restore(ctx, file, s.client, options)
}

func (s *site) importFrom(source *site, options transfer.ImportOptions) (transfer.Report, error) {
	return transfer.Import(s.t.Context(), source.client, s.client, options)
}

// follow returns a function that ends the following, and gives its result.
func (s *site) follow(source *site) (stop func() error) {
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan error, 1)
	from, into := source.connect(), s.connect()
	go func() {
		done <- transfer.Follow(ctx, from, into, transfer.ImportOptions{Note: func(note string) { s.t.Log(note) }})
	}()
	time.Sleep(time.Second)
	return func() error {
		cancel()
		return <-done
	}
}
