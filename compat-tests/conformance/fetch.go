package conformance

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	firstFetchByID = 13
	// foreverMs outlasts a case, so a fetch that waits this long fails it.
	foreverMs = 600_000
)

func init() {
	add("fetch",
		suite.Wire("returns whole batches from any offset", fetchesWholeBatches, kmsg.Fetch),
		suite.Wire("answers at and beyond the edges", fetchesAtEdges, kmsg.Fetch),
		suite.Wire("reports unknown topics and partitions", fetchFromUnknown, kmsg.Fetch),
		suite.Wire("obeys byte limits but always makes progress", obeysByteLimits, kmsg.Fetch),
		suite.Wire("waits for data", waitsForData, kmsg.Fetch),
		suite.Wire("waits for the minimum bytes", waitsForMinBytes),
		suite.Wire("does not wait without reason", doesNotWait, kmsg.Fetch),
		suite.Wire("wakes when the topic is deleted", wakesOnDeletion),
		suite.Wire("checks the leader epoch", fetchChecksEpoch, kmsg.Fetch).From(9),
		suite.Wire("fences an old leader epoch", fencesOldEpoch, kmsg.Fetch, kmsg.ListOffsets).From(9).Brokers(2),
		suite.Wire("reports a diverging log", reportsDivergence, kmsg.Fetch).From(12),
		suite.Wire("serves zstd at every version", servesZstd, kmsg.Fetch),
		suite.Wire("reads across segments", readsAcrossSegments),
	)
}

func fetchedPartition(resp *kmsg.FetchResponse) kmsg.FetchResponseTopicPartition {
	return resp.Topics[0].Partitions[0]
}

// fetchFirst reads the first count partitions from offset 0.
func fetchFirst(topic suite.Topic, count int32) *kmsg.FetchRequest {
	req := suite.Fetch(topic, 0, 0)
	for p := int32(1); p < count; p++ {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, suite.FetchPartition(p, 0))
	}
	return req
}

func waiting(req *kmsg.FetchRequest, minBytes, maxWaitMs int32) *kmsg.FetchRequest {
	req.MinBytes, req.MaxWaitMillis = minBytes, maxWaitMs
	return req
}

func fetchesWholeBatches(t *suite.T) {
	topic := t.Topic(1)
	t.Append(topic, 0, suite.NewBatch("a", "b", "c"))
	t.Append(topic, 0, suite.NewBatch("d", "e"))
	for offset, want := range []string{"abcde", "abcde", "abcde", "de", "de"} {
		require.Equal(t, want, strings.Join(suite.Values(t.Read(topic, 0, int64(offset))), ""))
	}
	committed := suite.Fetch(topic, 0, 0)
	committed.IsolationLevel = 1
	p := fetchedPartition(suite.OK(t, committed))
	require.EqualValues(t, 5, p.HighWatermark)
	require.EqualValues(t, 5, p.LastStableOffset)
	require.Empty(t, p.AbortedTransactions)
}

// librdkafka takes null records for a protocol error.
func fetchesAtEdges(t *suite.T) {
	topic := t.Topic(1)
	for end := range int64(2) {
		for isolation := range int8(2) {
			for _, offset := range []int64{end, end + 1, -1} {
				req := suite.Fetch(topic, 0, offset)
				req.IsolationLevel = isolation
				want, highWatermark := kerr.OffsetOutOfRange, int64(-1)
				if offset == end {
					want, highWatermark = nil, end
				}
				p := fetchedPartition(suite.Fails(t, req, want))
				require.Equal(t, []byte{}, p.RecordBatches)
				require.Equal(t, highWatermark, p.HighWatermark)
			}
		}
		t.Append(topic, 0, suite.NewBatch("a"))
	}
}

func fetchFromUnknown(t *suite.T) {
	topic, missing := t.Topic(1), t.MissingTopic()
	t.Append(topic, 0, suite.NewBatch("a"))
	unknown := since(t.Version(kmsg.Fetch), firstFetchByID, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition)
	require.Equal(t, []byte{}, fetchedPartition(suite.Fails(t, suite.Fetch(missing, 0, 0), unknown)).RecordBatches)
	suite.Fails(t, suite.Fetch(topic, 1, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.Fetch(topic, -1, 0), kerr.UnknownTopicOrPartition)

	mixed := suite.Fetch(missing, 0, 0)
	mixed.Topics = append(mixed.Topics, fetchFirst(topic, 2).Topics...)
	partitions := 0
	for _, topic := range suite.Do(t, mixed).Topics {
		partitions += len(topic.Partitions)
	}
	require.Equal(t, 3, partitions)
}

func obeysByteLimits(t *suite.T) {
	const size = 200
	topic := t.Topic(3)
	for range 3 {
		t.Append(topic, 1, batchOfSize(size))
		t.Append(topic, 2, batchOfSize(size))
	}
	check := func(maxBytes, partitionMaxBytes int32, want ...int) {
		req := fetchFirst(topic, 3)
		req.MaxBytes, req.IsolationLevel = maxBytes, 1
		for i := range req.Topics[0].Partitions {
			req.Topics[0].Partitions[i].PartitionMaxBytes = partitionMaxBytes
		}
		var got []int
		for _, p := range suite.OK(t, req).Topics[0].Partitions {
			got = append(got, len(t.Batches(p)))
		}
		require.Equal(t, want, got, "batches with limits of %d in all and %d each", maxBytes, partitionMaxBytes)
	}
	check(1, 9999, 0, 1, 0)
	check(0, 0, 0, 1, 0)
	check(9999, 1, 0, 1, 0)
	check(9999, size, 0, 1, 1)
	check(9999, 3*size-1, 0, 2, 2)
	check(2*size+50, size+100, 0, 1, 0)
	check(4*size, 9999, 0, 3, 1)
	check(4*size-1, 9999, 0, 3, 0)
}

func waitsForData(t *suite.T) {
	topic, start := t.Topic(1), time.Now()
	require.Empty(t, fetchedPartition(suite.OK(t, waiting(suite.Fetch(topic, 0, 0), 1, 300))).RecordBatches)
	require.Greater(t, time.Since(start), 250*time.Millisecond)

	pending := suite.Send(t.Dial(), waiting(suite.Fetch(topic, 0, 0), 1, foreverMs))
	t.Append(topic, 0, suite.NewBatch("a"))
	require.Equal(t, []string{"a"}, suite.Values(t.Batches(fetchedPartition(pending.OK()))))
}

func waitsForMinBytes(t *suite.T) {
	topic := t.Topic(2)
	t.Append(topic, 0, batchOfSize(200))
	start := time.Now()
	require.NotEmpty(t, fetchedPartition(suite.OK(t, waiting(fetchFirst(topic, 2), 400, 300))).RecordBatches)
	require.Greater(t, time.Since(start), 250*time.Millisecond)

	pending := suite.Send(t.Dial(), waiting(fetchFirst(topic, 2), 400, foreverMs))
	t.Append(topic, 1, batchOfSize(200))
	for _, p := range pending.OK().Topics[0].Partitions {
		require.Len(t, t.Batches(p), 1)
	}
}

func doesNotWait(t *suite.T) {
	topic := t.Topic(1)
	suite.OK(t, waiting(suite.Fetch(topic, 0, 0), 0, foreverMs))
	suite.OK(t, waiting(suite.Fetch(topic, 0, 0), 1, -1))
	suite.Fails(t, waiting(suite.Fetch(topic, 0, 9), 1, foreverMs), kerr.OffsetOutOfRange)
	suite.Fails(t, waiting(suite.Fetch(topic, 9, 0), 1, foreverMs), kerr.UnknownTopicOrPartition)
	none := waiting(suite.Fetch(topic, 0, 0), 1, foreverMs)
	none.Topics = nil
	suite.OK(t, none)
}

func wakesOnDeletion(t *suite.T) {
	topic := t.Topic(1)
	// The code depends on whether the fetch or the deletion came first.
	t.Varies(`^Fetch\.`)
	pending := suite.Send(t.Dial(), waiting(suite.Fetch(topic, 0, 0), 1, foreverMs))
	suite.OK(t, suite.DeleteTopics(topic.Name))
	require.NotNil(t, suite.FirstError(pending.Wait()))
}

// epochChecks pairs the epoch that a client claims for a new partition with the outcome.
var epochChecks = []struct {
	claimed int32
	want    *kerr.Error
}{{-1, nil}, {0, nil}, {1, kerr.UnknownLeaderEpoch}}

func fetchChecksEpoch(t *suite.T) {
	topic := t.Topic(1)
	t.Append(topic, 0, suite.NewBatch("a"))
	for _, check := range epochChecks {
		req := suite.Fetch(topic, 0, 0)
		req.Topics[0].Partitions[0].CurrentLeaderEpoch = check.claimed
		suite.Fails(t, req, check.want)
	}
}

// Moving a partition to another broker starts a new leader epoch.
func fencesOldEpoch(t *suite.T) {
	name, next := t.TopicName(), t.Broker(t.Replicas()[1])
	suite.OK(t, createAssigned(name, []int32{t.Home.ID}))
	topic, c := t.AwaitTopic(name, 1), t.DialBroker(next)
	t.Append(topic, 0, suite.NewBatch("a", "b"))
	suite.OK(t, &kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: 30_000, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{next.ID}}},
		}},
	})
	t.Await("the new leader takes a write", func() bool {
		return suite.FirstError(suite.Do(c, suite.Produce(topic, 0, suite.NewBatch("c").Bytes()))) == nil
	})
	require.EqualValues(t, 2, suite.OK(c, suite.OffsetForLeaderEpoch(topic, 0, -1, 0)).Topics[0].Partitions[0].EndOffset)

	fetch, list := suite.Fetch(topic, 0, 0), suite.ListOffsets(topic, 0, suite.Latest)
	suite.OK(c, fetch)
	fetch.Topics[0].Partitions[0].CurrentLeaderEpoch, list.Topics[0].Partitions[0].CurrentLeaderEpoch = 0, 0
	suite.Fails(c, fetch, kerr.FencedLeaderEpoch)
	suite.Fails(c, list, kerr.FencedLeaderEpoch)
	suite.Fails(c, suite.OffsetForLeaderEpoch(topic, 0, 0, 0), kerr.FencedLeaderEpoch)
}

func reportsDivergence(t *suite.T) {
	topic := t.Topic(1)
	t.Append(topic, 0, suite.NewBatch("a", "b"))
	after := func(epoch int32, offset int64) *kmsg.FetchRequest {
		req := waiting(suite.Fetch(topic, 0, offset), 1, foreverMs)
		req.Topics[0].Partitions[0].LastFetchedEpoch = epoch
		return req
	}
	require.EqualValues(t, -1, fetchedPartition(suite.OK(t, after(0, 1))).DivergingEpoch.EndOffset)
	require.EqualValues(t, 2, fetchedPartition(suite.OK(t, after(0, 5))).DivergingEpoch.EndOffset)
	suite.Fails(t, after(3, 1), kerr.OffsetOutOfRange)
}

func servesZstd(t *suite.T) {
	forced, asProduced := t.Topic(1, "compression.type=zstd"), t.Topic(1)
	t.Append(forced, 0, suite.NewBatch("a"))
	t.Append(asProduced, 0, suite.NewBatch("a").Compressed(kgo.CodecZstd))
	require.Len(t, t.Read(forced, 0, 0), 1)
	require.Len(t, t.Read(asProduced, 0, 0), 1)
}

func readsAcrossSegments(t *suite.T) {
	const batches = 7
	topic := t.Topic(1, "segment.bytes=1048576")
	for i := range int64(batches) {
		t.Append(topic, 0, batchOfSize(400_000).At(suite.BaseTime+10*i))
	}
	for offset := int64(0); offset < batches; {
		read := t.Read(topic, 0, offset)
		require.Equal(t, offset, read[0].FirstOffset)
		offset += int64(len(read))
	}
	for i := range int64(batches) {
		require.Equal(t, i, t.Offset(topic, 0, suite.BaseTime+10*i-5))
	}
}
