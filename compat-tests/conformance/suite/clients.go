package suite

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Client returns a stock franz-go client, which is closed after the case. It
// has default settings but for timers, which are shortened to keep cases quick.
func (t *T) Client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(t.Cluster.Addrs()...),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.HeartbeatInterval(100 * time.Millisecond),
		kgo.FetchMaxWait(500 * time.Millisecond),
	}, opts)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// Admin returns a stock admin client.
func (t *T) Admin() *kadm.Client { return kadm.NewClient(t.Client()) }

// Write produces records and waits until all are acknowledged.
func (t *T) Write(client *kgo.Client, records ...*kgo.Record) {
	require.NoError(t, client.ProduceSync(t.ctx, records...).FirstErr())
}

// Poll returns the next count records of a consumer.
func (t *T) Poll(client *kgo.Client, count int) []*kgo.Record {
	var records []*kgo.Record
	for len(records) < count {
		fetches := client.PollRecords(t.ctx, count-len(records))
		require.NoError(t, fetches.Err(), "after %d of %d records", len(records), count)
		records = append(records, fetches.Records()...)
	}
	return records
}
