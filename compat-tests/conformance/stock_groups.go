package conformance

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	for name, balancer := range map[string]kgo.GroupBalancer{"eager": kgo.RangeBalancer(), "cooperative": kgo.CooperativeStickyBalancer()} {
		add("stock clients",
			suite.Stock(name+" group has one reader per partition", func(t *suite.T) { oneReaderEach(t, kgo.Balancers(balancer)) }, kmsg.JoinGroup),
			suite.Stock(name+" group resumes a moved partition", func(t *suite.T) { resumesMovedPartition(t, kgo.Balancers(balancer)) }, kmsg.JoinGroup),
		)
	}
	add("stock clients",
		suite.Stock("a second group reads everything", secondGroupReadsAll, kmsg.JoinGroup),
		suite.Stock("a stopped consumer delays nobody", stoppedConsumerDelaysNobody, kmsg.JoinGroup),
		suite.Stock("an admin client sees a group's lag", adminSeesLag, kmsg.DescribeGroups),
	)
}

// groupReader is a group consumer that commits only when told, and knows its partitions.
type groupReader struct {
	*kgo.Client
	mu    sync.Mutex
	owned map[int32]bool
}

func newGroupReader(t *suite.T, group string, topic suite.Topic, opts ...kgo.Opt) *groupReader {
	r := &groupReader{owned: map[int32]bool{}}
	track := func(own bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
			r.mu.Lock()
			defer r.mu.Unlock()
			for _, p := range changed[topic.Name] {
				if r.owned[p] = true; !own {
					delete(r.owned, p)
				}
			}
		}
	}
	r.Client = t.Client(slices.Concat(opts, []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic.Name), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(track(true)), kgo.OnPartitionsRevoked(track(false)), kgo.OnPartitionsLost(track(false)),
	})...)
	return r
}

func (r *groupReader) partitions() []int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.owned))
}

// writeRound writes one record with the round's number to each partition.
func writeRound(t *suite.T, topic suite.Topic, partitions int32, round int) {
	var records []*kgo.Record
	for p := range partitions {
		records = append(records, &kgo.Record{Topic: topic.Name, Partition: p, Value: []byte(strconv.Itoa(round))})
	}
	t.Write(t.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())), records...)
}

// readRound reads one record from each of the reader's partitions, which must all be of the round.
func (r *groupReader) readRound(t *suite.T, round int) []*kgo.Record {
	owned := r.partitions()
	records := t.Poll(r.Client, len(owned))
	for _, record := range records {
		require.Contains(t, owned, record.Partition)
		require.Equal(t, strconv.Itoa(round), string(record.Value), "partition %d", record.Partition)
	}
	return records
}

// awaitShares waits until the group is stable and its readers own these numbers of partitions, in ascending order.
func awaitShares(t *suite.T, group string, readers []*groupReader, want ...int) {
	t.Await("the partitions are shared out", func() bool {
		if g := suite.Do(t, suite.DescribeGroups(group)).Groups[0]; g.State != "Stable" || len(g.Members) != len(readers) {
			return false
		}
		var counts []int
		for _, r := range readers {
			counts = append(counts, len(r.partitions()))
		}
		slices.Sort(counts)
		return slices.Equal(want, counts)
	})
}

func oneReaderEach(t *suite.T, balancer kgo.Opt) {
	topic, group := placedTopic(t, 3), t.Group()
	var readers []*groupReader
	for range 4 {
		readers = append(readers, newGroupReader(t, group, topic, balancer))
	}
	awaitShares(t, group, readers, 0, 1, 1, 1)
	writeRound(t, topic, 3, 0)
	var read []int32
	for _, r := range readers {
		for _, record := range r.readRound(t, 0) {
			read = append(read, record.Partition)
		}
	}
	require.ElementsMatch(t, []int32{0, 1, 2}, read)
	for _, r := range readers {
		require.Zero(t, r.BufferedFetchRecords())
	}
}

func resumesMovedPartition(t *suite.T, balancer kgo.Opt) {
	topic, group := placedTopic(t, 2), t.Group()
	first := newGroupReader(t, group, topic, balancer)
	awaitShares(t, group, []*groupReader{first}, 2)
	writeRound(t, topic, 2, 0)
	require.NoError(t, first.CommitRecords(t.Context(), first.readRound(t, 0)...))

	second := newGroupReader(t, group, topic, balancer)
	awaitShares(t, group, []*groupReader{first, second}, 1, 1)
	writeRound(t, topic, 2, 1)
	require.NoError(t, first.CommitRecords(t.Context(), first.readRound(t, 1)...))
	uncommitted := second.readRound(t, 1)[0]

	// What the second reader did not commit is read again by the first.
	second.Close()
	again := t.Poll(first.Client, 1)[0]
	require.Equal(t, [2]int64{int64(uncommitted.Partition), 1}, [2]int64{int64(again.Partition), again.Offset})
}

func secondGroupReadsAll(t *suite.T) {
	topic := placedTopic(t, 6)
	writeRound(t, topic, 6, 0)
	for range 2 {
		reader := newGroupReader(t, t.Group(), topic)
		require.NoError(t, reader.CommitRecords(t.Context(), t.Poll(reader.Client, 6)...))
	}
}

// One consumer stops polling. The producer, its own group's other member and
// another group all go on, and it later finds its records waiting.
func stoppedConsumerDelaysNobody(t *suite.T) {
	const rounds = 5
	topic, group, otherGroup := placedTopic(t, 2), t.Group(), t.Group()
	stopped, colleague, outsider := newGroupReader(t, group, topic), newGroupReader(t, group, topic), newGroupReader(t, otherGroup, topic)
	awaitShares(t, group, []*groupReader{stopped, colleague}, 1, 1)
	awaitShares(t, otherGroup, []*groupReader{outsider}, 2)
	for round := range rounds {
		writeRound(t, topic, 2, round)
		colleague.readRound(t, round)
		outsider.readRound(t, round)
	}
	for round := range rounds {
		stopped.readRound(t, round)
	}
}

func adminSeesLag(t *suite.T) {
	topic, group := timeline(t, 10), t.Group()
	reader := newGroupReader(t, group, topic)
	require.NoError(t, reader.CommitRecords(t.Context(), t.Poll(reader.Client, 4)...))
	lags, err := t.Admin().Lag(t.Context(), group)
	require.NoError(t, err)
	require.NoError(t, lags.Error())
	require.EqualValues(t, 6, lags[group].Lag.Total())
}
