package programs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Codecs names the compression codecs in the order of their numbers in a batch.
var Codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// CreateTopic creates a topic with the cluster's default number of replicas, and returns its name.
func (c *Cluster) CreateTopic(partitions int) string {
	c.t.Helper()
	topic := Name("topic")
	_, err := c.Admin.CreateTopic(c.Context(), int32(partitions), -1, nil, topic)
	require.NoError(c.t, err)
	c.AwaitTopic(topic, partitions)
	return topic
}

// AwaitTopic waits until a topic has the given number of partitions, and their leaders serve them.
func (c *Cluster) AwaitTopic(topic string, partitions int) {
	c.t.Helper()
	Eventually(c.t, func() error {
		ends, err := c.Admin.ListEndOffsets(c.Context(), topic)
		if err = cmp.Or(err, ends.Error()); err == nil && len(ends[topic]) != partitions {
			return fmt.Errorf("%s has %d partitions, not %d", topic, len(ends[topic]), partitions)
		}
		return err
	})
}

// Produce writes records to the partitions that they name.
func (c *Cluster) Produce(records []*kgo.Record, options ...kgo.Opt) {
	c.t.Helper()
	client := c.Client(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	defer client.Close()
	require.NoError(c.t, client.ProduceSync(c.Context(), records...).FirstErr())
}

// Read returns all of a topic's records, by partition and then offset.
func (c *Cluster) Read(topic string) []*kgo.Record {
	c.t.Helper()
	return c.readUpTo(topic, c.offsets(topic, c.Admin.ListEndOffsets), kgo.ReadUncommitted())
}

// ReadCommitted is Read without the records of open and aborted transactions.
func (c *Cluster) ReadCommitted(topic string) []*kgo.Record {
	c.t.Helper()
	return c.readUpTo(topic, c.offsets(topic, c.Admin.ListCommittedOffsets), kgo.ReadCommitted())
}

// AwaitRecords waits until ReadCommitted returns at least count records, and returns them.
func (c *Cluster) AwaitRecords(topic string, count int) (records []*kgo.Record) {
	c.t.Helper()
	Eventually(c.t, func() error {
		if records = c.ReadCommitted(topic); len(records) < count {
			return fmt.Errorf("%s has %d committed records of %d", topic, len(records), count)
		}
		return nil
	})
	return records
}

// Ends returns the end offset of each partition that has ever had a record.
func (c *Cluster) Ends(topic string) map[int32]int64 {
	c.t.Helper()
	return c.offsets(topic, c.Admin.ListEndOffsets)
}

func (c *Cluster) offsets(topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) map[int32]int64 {
	c.t.Helper()
	offsets := map[int32]int64{}
	Eventually(c.t, func() error {
		listed, err := list(c.Context(), topic)
		listed.Each(func(o kadm.ListedOffset) {
			if o.Offset > 0 {
				offsets[o.Partition] = o.Offset
			}
		})
		return cmp.Or(err, listed.Error())
	})
	return offsets
}

func (c *Cluster) readUpTo(topic string, ends map[int32]int64, isolation kgo.IsolationLevel) []*kgo.Record {
	c.t.Helper()
	client := c.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords())
	defer client.Close()
	var records []*kgo.Record
	for ctx := c.Context(); len(ends) > 0; {
		fetches := client.PollFetches(ctx)
		require.NoError(c.t, fetches.Err(), "reading %s up to %v", topic, ends)
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records
}

// Values returns the records' values.
func Values(records []*kgo.Record) []string {
	values := make([]string, len(records))
	for i, record := range records {
		values[i] = string(record.Value)
	}
	return values
}

// AwaitCommitted waits until a group's offsets on a topic are the given ones. Offsets of 0 are left out.
func (c *Cluster) AwaitCommitted(group, topic string, want map[int32]int64) {
	c.t.Helper()
	Eventually(c.t, func() error {
		fetched, err := c.Admin.FetchOffsets(c.Context(), group)
		got := map[int32]int64{}
		for partition, offset := range fetched[topic] {
			if offset.At > 0 {
				got[partition] = offset.At
			}
		}
		if err == nil && !maps.Equal(got, want) {
			return fmt.Errorf("%s has committed %v, not %v", group, got, want)
		}
		return err
	})
}

// AwaitMembers waits until a classic group is stable with the given number of members, or empty for none.
func (c *Cluster) AwaitMembers(group string, members int) {
	c.t.Helper()
	state := "Stable"
	if members == 0 {
		state = "Empty"
	}
	Eventually(c.t, func() error {
		described, err := c.Admin.DescribeGroups(c.Context(), group)
		if g := described[group]; err == nil && (g.State != state || len(g.Members) != members) {
			return fmt.Errorf("%s is %q with %d members, not %s with %d", group, g.State, len(g.Members), state, members)
		}
		return err
	})
}
