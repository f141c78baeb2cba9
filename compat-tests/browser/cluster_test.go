package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/registry"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/broker/web/console"
	"github.com/klamm-io/klamm/broker/web/faults"
)

// cluster is brokers with their console.
type cluster struct {
	*launch.Cluster
	t       *testing.T
	server  *web.Server
	client  *kgo.Client
	schemas *sr.Client
	placer  *kgo.Client // of produceTo
}

func start(t *testing.T, brokers int, topics ...node.Topic) (*cluster, *tab) {
	return startWithToken(t, "", brokers, topics...)
}

func startWithToken(t *testing.T, token string, brokers int, topics ...node.Topic) (*cluster, *tab) {
	return startWith(t, token, launch.Options{Brokers: brokers, Topics: topics})
}

func startWith(t *testing.T, token string, options launch.Options) (*cluster, *tab) {
	options.Listen, options.Ephemeral, options.Logger = "127.0.0.1:0", true, zap.NewNop()
	running, err := launch.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, running.Close()) })
	server, err := web.Listen(web.Options{Address: "127.0.0.1:0", Token: token})
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Close() }) // a test may have closed it
	faults.Mount(server, running)
	schemas := registry.New(running)
	t.Cleanup(schemas.Close)
	inside := console.RegistryClient(schemas.Inside())
	console.Mount(server, console.Options{Cluster: running, Schemas: inside})
	server.Open(running.Ready)
	c := &cluster{Cluster: running, t: t, server: server, schemas: inside}
	c.client = c.newClient()
	return c, newTab(t, "http://"+server.Address())
}

func (c *cluster) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Addresses()...), kgo.RetryTimeout(patience), kgo.ProducerLinger(0))...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) produce(records ...*kgo.Record) {
	c.t.Helper()
	require.NoError(c.t, c.client.ProduceSync(c.t.Context(), records...).FirstErr())
}

// produceTo writes a value to one partition of orders.
func (c *cluster) produceTo(partition int32, value string, stamped time.Time) {
	c.t.Helper()
	if c.placer == nil {
		c.placer = c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	record := &kgo.Record{Topic: "orders", Partition: partition, Value: []byte(value), Timestamp: stamped}
	require.NoError(c.t, c.placer.ProduceSync(c.t.Context(), record).FirstErr())
}

func (c *cluster) stored(topic string) (records []*kgo.Record) {
	c.t.Helper()
	require.NoError(c.t, tools.Read(c.t.Context(), c.client, tools.Range{Topic: topic}, func(r *kgo.Record) error {
		records = append(records, r)
		return nil
	}))
	return records
}

// numbered returns records with the values "record 0" and so on.
func numbered(count int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, &kgo.Record{Topic: "orders", Key: fmt.Appendf(nil, "key-%d", i), Value: fmt.Appendf(nil, "record %d", i)})
	}
	return records
}

// commit gives a group an offset in each of a topic's first partitions.
func (c *cluster) commit(group, topic string, at ...int64) {
	c.t.Helper()
	offsets := kadm.Offsets{}
	for partition, offset := range at {
		offsets.AddOffset(topic, int32(partition), offset, -1)
	}
	require.Eventually(c.t, func() bool {
		return kadm.NewClient(c.client).CommitAllOffsets(c.t.Context(), group, offsets) == nil
	}, patience, lookInterval)
}

// committed returns the offset of the group billing in the first partition of orders.
func (c *cluster) committed() int64 {
	c.t.Helper()
	offsets, err := kadm.NewClient(c.client).FetchOffsets(c.t.Context(), "billing")
	require.NoError(c.t, err)
	return offsets["orders"][0].At
}
