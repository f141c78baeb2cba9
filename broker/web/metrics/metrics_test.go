package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/replica/metadata"
)

const patience = time.Minute

type fixture struct {
	*launch.Cluster
	t       *testing.T
	handler http.Handler
	client  *kgo.Client
}

func start(t *testing.T, brokers int, topics ...node.Topic) *fixture {
	cluster, err := launch.Start(t.Context(), launch.Options{Listen: "127.0.0.1:0", Ephemeral: true, Brokers: brokers, Topics: topics, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Close()) })
	f := &fixture{Cluster: cluster, t: t, handler: Handler(cluster.Nodes)}
	f.client = f.newClient()
	return f
}

func (f *fixture) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.Addresses()...), kgo.RetryTimeout(patience),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	require.NoError(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

func (f *fixture) produce(topic string, partition int32, count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: make([]byte, 100)}
	}
	require.NoError(f.t, f.client.ProduceSync(f.t.Context(), records...).FirstErr())
}

func (f *fixture) commit(group, topic string, at ...int64) {
	offsets := kadm.Offsets{}
	for partition, offset := range at {
		offsets.AddOffset(topic, int32(partition), offset, -1)
	}
	require.EventuallyWithT(f.t, func(t *assert.CollectT) {
		assert.NoError(t, kadm.NewClient(f.client).CommitAllOffsets(f.t.Context(), group, offsets))
	}, patience, 20*time.Millisecond)
}

// join adds a member that never commits.
func (f *fixture) join(group, topic string) {
	f.newClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
}

// rejectToMissingTopic has a share group reject one record, for a dead-letter topic that does not exist.
func (f *fixture) rejectToMissingTopic(group, topic string) {
	require.NoError(f.t, f.Nodes()[0].Admin().AlterConfigs(f.t.Context(), admin.ConfigChange{
		Resource: metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: group},
		Values:   map[string]*string{"errors.deadletterqueue.topic.name": new("dlq.missing"), "share.auto.offset.reset": new("earliest")},
	}))
	for _, n := range f.Nodes() {
		require.NoError(f.t, n.Admin().CatchUp(f.t.Context()))
	}
	worker := f.newClient(kgo.ShareGroup(group), kgo.ConsumeTopics(topic))
	fetches := worker.PollRecords(f.t.Context(), 1)
	require.NoError(f.t, fetches.Err())
	fetches.Records()[0].Ack(kgo.AckReject)
	require.NoError(f.t, worker.FlushAcks(f.t.Context()))
}

func (f *fixture) scrape() string {
	reply := httptest.NewRecorder()
	f.handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	assert.Equal(f.t, http.StatusOK, reply.Code, reply.Body.String())
	return reply.Body.String()
}

// sum adds up the series of a metric whose labels match a pattern.
func sum(page, name, labels string) (total float64, series int) {
	for _, found := range regexp.MustCompile(`(?m)^klamm_`+name+`\{.*`+labels+`.*\} (\S+)$`).FindAllStringSubmatch(page, -1) {
		value, _ := strconv.ParseFloat(found[1], 64)
		total, series = total+value, series+1
	}
	return total, series
}

func (f *fixture) total(name, labels string) float64 {
	total, _ := sum(f.scrape(), name, labels)
	return total
}

func (f *fixture) await(want float64, name, labels string) {
	f.t.Helper()
	require.EventuallyWithT(f.t, func(t *assert.CollectT) { assert.Equal(t, want, f.total(name, labels)) }, patience, 50*time.Millisecond, name)
}

func TestMetricsFollowACluster(t *testing.T) {
	f := start(t, 3, node.Topic{Name: "orders", Partitions: 3, Replicas: 3, Settings: map[string]string{"min.insync.replicas": "3"}})
	for partition := range int32(3) {
		f.produce("orders", partition, 10)
	}
	f.await(30, "produced_records_total", `topic="orders"`)
	stored := f.total("produced_bytes_total", `topic="orders"`)
	require.Greater(t, stored, 30*100.0)
	f.await(3*stored, "log_size_bytes", `topic="orders"`)
	require.GreaterOrEqual(t, f.total("replicated_bytes_total", ""), 2*stored)
	require.GreaterOrEqual(t, f.total("request_duration_seconds_count", `api="Produce"`), 3.0, "replies that waited for followers are counted")
	require.Zero(t, f.total("fetched_bytes_total", ""), "followers are no consumers")

	f.commit("billing", "orders", 10, 7, 2) // two of the leaders are not the coordinator
	f.await(11, "group_lag_records", `group="billing".*topic="orders"`)
	consumer := f.newClient(kgo.ConsumerGroup("audit"), kgo.ConsumeTopics("orders"))
	for read := 0; read < 30; {
		fetches := consumer.PollFetches(t.Context())
		require.NoError(t, fetches.Err())
		read += fetches.NumRecords()
	}
	require.GreaterOrEqual(t, f.total("fetched_bytes_total", `topic="orders"`), stored)
	require.Positive(t, f.total("group_rebalances_total", ""))
	f.await(1, "groups", `state="Stable"`)
	consumer.Close()

	_, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("no/such")}}}).RequestWith(t.Context(), f.client)
	require.NoError(t, err)
	f.await(1, "request_errors_total", `api="Metadata",error="INVALID_TOPIC_EXCEPTION"`)
	f.join("idle", "orders")
	f.await(3, "group_unknown_lag_partitions", `group="idle"`)
	_, series := sum(f.scrape(), "group_lag_records", `group="idle"`)
	require.Zero(t, series, "a running group that has never committed has no known lag")
	f.rejectToMissingTopic("workers", "orders")
	f.await(1, "group_waiting_dead_letters", `group="workers".*topic="orders"`)
	checkConventions(t, f.scrape())

	f.await(0, "under_replicated_partitions", "")
	partitions := f.total("leader_partitions", "")
	require.NoError(t, f.Stop(t.Context(), 3))
	f.await(partitions, "under_replicated_partitions", "")
	f.await(3, "under_min_isr_partitions", "")
	f.await(2, "cluster_brokers", `state="fenced"`) // once for each node that is left
	require.GreaterOrEqual(t, f.total("isr_shrinks_total", ""), partitions)
	require.Positive(t, f.total("leader_changes_total", ""))
	require.NoError(t, f.Restart(t.Context(), 3))
	f.await(0, "under_replicated_partitions", "")
	require.GreaterOrEqual(t, f.total("isr_expands_total", ""), partitions)
}

func TestNothingIsZeroWithoutAQuorum(t *testing.T) {
	f := start(t, 3, node.Topic{Name: "orders", Partitions: 3, Replicas: 3})
	f.await(3, "quorum_has_leader", "")
	f.await(1, "quorum_is_leader", "")
	f.await(9, "quorum_voters_in_reach", "")
	f.await(0, "health_conditions", `severity="critical"`)

	require.NoError(t, f.Isolate(t.Context(), 1, 2, 3))
	f.await(3, "quorum_voters_in_reach", "")
	page := f.scrape()
	require.Contains(t, page, `klamm_quorum_has_leader{node="1"} 0`)
	lost, _ := sum(page, "health_conditions", `condition="no_quorum"`)
	require.EqualValues(t, 3, lost)
	require.NotRegexp(t, `(?m)^klamm_(cluster_offline|under_replicated|under_min_isr)_partitions.* 0$`, page)
	require.NotContains(t, page, "klamm_cluster_brokers")
	require.ErrorContains(t, f.Ready(t.Context()), "no_quorum")

	require.NoError(t, f.Heal(t.Context()))
	f.await(3, "quorum_has_leader", "")
	f.await(0, "health_conditions", `severity="critical"`)
}

func TestLagOfAnOfflinePartitionIsUnknown(t *testing.T) {
	f := start(t, 3, node.Topic{Name: "orders", Partitions: 1, Replicas: 1})
	f.produce("orders", 0, 1000)
	f.commit("billing", "orders", 0)
	f.await(1000, "group_lag_records", `group="billing"`)
	require.NoError(t, f.Stop(t.Context(), f.Nodes()[0].Audit().Image().Topic("orders").Partition(0).Leader))
	f.await(1, "group_unknown_lag_partitions", `group="billing"`)
	require.NotContains(t, f.scrape(), "klamm_group_lag_records")
}

// checkConventions also holds the definitions, from which the manual is made, to what is served.
func checkConventions(t *testing.T, page string) {
	problems, err := promlint.New(strings.NewReader(page)).Lint()
	require.NoError(t, err)
	for _, problem := range problems {
		require.NotContains(t, problem.Metric, prefix, problem.Text)
	}
	for _, d := range definitions() {
		require.True(t, strings.Contains(page, fmt.Sprintf("# TYPE %s%s %s\n", prefix, d.name, d.kind)), d.name)
	}
}

func TestShareGroupLag(t *testing.T) {
	f := start(t, 1, node.Topic{Name: "jobs", Partitions: 1})
	f.produce("jobs", 0, 10)
	offsets := kadm.Offsets{}
	offsets.AddOffset("jobs", 0, 4, -1)
	require.Eventually(t, func() bool {
		altered, err := kadm.NewClient(f.client).AlterShareGroupOffsets(t.Context(), "workers", offsets)
		return err == nil && altered.Error() == nil
	}, patience, 20*time.Millisecond)
	f.await(6, "group_lag_records", `group="workers"`)
	f.await(1, "groups", `type="share"`)
}

func TestManyTopicsAndGroupsMakeFewSeries(t *testing.T) {
	const count = maxSeries + 100
	topics := make([]string, count)
	for i := range topics {
		topics[i] = fmt.Sprint("topic-", i)
	}
	f := start(t, 1)
	_, err := kadm.NewClient(f.client).CreateTopics(t.Context(), 1, 1, nil, topics...)
	require.NoError(t, err)
	f.produce(topics[0], 0, count)
	for i := range count {
		f.commit(fmt.Sprint("group-", i), topics[0], int64(count-1-i)) // a lag of i+1
	}
	// Neither of these ids is a label value as it stands, and they become the same one.
	f.commit("odd-\xff", topics[0], 0)
	f.commit("odd-\xfe", topics[0], 0)

	page := f.scrape()
	_, series := sum(page, "log_size_bytes", "")
	require.Equal(t, maxSeries+1, series)
	lag, series := sum(page, "group_lag_records", "")
	require.Equal(t, maxSeries+1, series)
	require.EqualValues(t, count*(count+1)/2+2*count, lag, "the sum loses nothing")
	lag, _ = sum(page, "group_lag_records", `group="\(other\)"`)
	require.EqualValues(t, 101*102/2, lag, "the smallest are those that share a series")
}
