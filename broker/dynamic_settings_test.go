package broker_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
)

func TestUpkeepFollowsDynamicSettings(t *testing.T) {
	const patience, poll = time.Minute, 10 * time.Millisecond
	cluster := brokertest.Start(t,
		brokertest.Setting("log.cleaner.backoff.ms", "3600000"),
		brokertest.Setting("producer.id.expiration.check.interval.ms", "10"))
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.ProducerBatchCompression(kgo.NoCompression()))
	require.NoError(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	alter := func(name, value string) {
		altered, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}})
		require.NoError(t, err)
		require.NoError(t, altered[0].Err)
	}

	const valueBytes = 600_000 // one record to a segment
	_, err = admin.CreateTopic(ctx, 1, 1, map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("1048576")}, "t")
	require.NoError(t, err)
	for range 4 {
		require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "t", Key: []byte("k"), Value: make([]byte, valueBytes)}).FirstErr())
	}

	alter("log.cleaner.backoff.ms", "0")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		reader, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.ConsumeTopics("t"))
		require.NoError(t, err)
		defer reader.Close()
		first := reader.PollRecords(ctx, 1).Records()
		require.Len(t, first, 1)
		require.Equal(t, int64(2), first[0].Offset, "the latest record outside the active segment")
	}, patience, poll)

	producers := func(t require.TestingT) int {
		described, err := admin.DescribeProducers(ctx, kadm.TopicsSet{"t": {0: {}}})
		require.NoError(t, err)
		return len(described.SortedProducers())
	}
	require.Equal(t, 1, producers(t))
	alter("producer.id.expiration.ms", "1")
	require.EventuallyWithT(t, func(t *assert.CollectT) { require.Zero(t, producers(t)) }, patience, poll)
}
