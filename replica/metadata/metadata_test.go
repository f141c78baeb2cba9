package metadata

import (
	"encoding/hex"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

func apply(t require.TestingT, image *Image, records ...Record) *Image {
	next, err := image.Apply(image.Index()+1, records)
	require.NoError(t, err)
	return next
}

func partitionRecord(topic protocol.UUID, index int, replicas ...int32) *PartitionRecord {
	return &PartitionRecord{
		ID:    protocol.PartitionID{Topic: topic, Partition: int32(index)},
		State: Partition{Leader: replicas[0], Replicas: replicas, ISR: replicas},
	}
}

func topicRecords(name string, id protocol.UUID, partitions int) []Record {
	records := []Record{&TopicRecord{Name: name, ID: id}}
	for index := range partitions {
		records = append(records, partitionRecord(id, index, 1, 2))
	}
	return records
}

// everyKind has each kind of record of format 1, with every field set.
func everyKind() []Record {
	id := protocol.PartitionID{Topic: protocol.UUID{7}}
	return []Record{
		&ClusterRecord{ID: "c"},
		&BrokerRecord{Broker: Broker{
			ID: 1, Epoch: 300, Incarnation: protocol.UUID{1}, Directories: []protocol.UUID{{2}}, Rack: "r",
			Endpoints: []Endpoint{{Listener: "L", Host: "h", Port: 9092}}, Fenced: true, ShuttingDown: true,
			Offline: []protocol.PartitionID{id}, MinISR: 2,
		}},
		&TopicRecord{Name: "t", ID: id.Topic},
		&PartitionRecord{ID: id, State: Partition{
			Leader: 1, LeaderEpoch: 2, PartitionEpoch: 3, Replicas: []int32{1, 2, 3}, ISR: []int32{1},
			ELR: []int32{2}, LastKnownELR: []int32{3}, Adding: []int32{3}, Removing: []int32{2},
		}},
		&ConfigRecord{Resource: TopicResource("t"), Name: "k", Value: new("v")},
		&ConfigRecord{Resource: TopicResource("t"), Name: "k"},
		&ProducerIDsRecord{Next: 1000},
		&RemoveTopicRecord{ID: id.Topic},
		&RemoveBrokerRecord{ID: 1},
	}
}

// storedEveryKind is everyKind as the first release stored it. It must decode forever.
const storedEveryKind = "" +
	"021202000263040002d804010000000000000000000000000000000202000000000000000000000000000000027202024c02" +
	"68888e0102020207000000000000000000000000000000000408000274070000000000000000000000000000000c0007000000" +
	"0000000000000000000000000002040606020406020202040206020602040e00040274026b0202760e00040274026b001000" +
	"d00f0a0007000000000000000000000000000000060002"

func TestStoredFormatStaysReadable(t *testing.T) {
	stored, err := hex.DecodeString(storedEveryKind)
	require.NoError(t, err)
	records, err := Decode(stored)
	require.NoError(t, err)
	require.Equal(t, everyKind(), records)
}

func TestDecodeRefusesWhatItCannotRead(t *testing.T) {
	stored := Encode(everyKind())
	for size := range stored {
		_, err := Decode(stored[:size])
		require.ErrorIs(t, err, codec.ErrDamaged, "cut at %d", size)
	}
	_, err := Decode(append(slices.Clone(stored), 0))
	require.ErrorIs(t, err, codec.ErrDamaged)

	for name, position := range map[string]int{"format": 0, "kind": 2, "record version": 3} {
		newer := slices.Clone(stored)
		newer[position] = 120
		_, err := Decode(newer)
		require.ErrorIs(t, err, ErrNewerFormat, name)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(everyKind()))
	f.Add(Encode(topicRecords("a.b", protocol.UUID{1}, 3)))
	f.Fuzz(func(t *testing.T, data []byte) {
		records, err := Decode(data)
		if err != nil {
			return
		}
		again, err := Decode(Encode(records))
		require.NoError(t, err)
		require.Equal(t, records, again)
		if image, err := Empty().Apply(1, records); err == nil {
			require.Equal(t, image.Records(), apply(t, Empty(), image.Records()...).Records())
		}
	})
}

func TestApplyRefusesRecordsThatDoNotFit(t *testing.T) {
	id := protocol.UUID{1}
	image := apply(t, Empty(), append(topicRecords("t", id, 1), &ClusterRecord{ID: "c"}, &ProducerIDsRecord{Next: 5})...)
	before := Encode(image.Records())
	for name, record := range map[string]Record{
		"taken name":         &TopicRecord{Name: "t", ID: protocol.UUID{2}},
		"taken id":           &TopicRecord{Name: "u", ID: id},
		"unsafe name":        &TopicRecord{Name: "../u", ID: protocol.UUID{2}},
		"partition gap":      partitionRecord(id, 3, 1),
		"unknown topic":      partitionRecord(protocol.UUID{2}, 0, 1),
		"no replicas":        &PartitionRecord{ID: protocol.PartitionID{Topic: id}},
		"remove no topic":    &RemoveTopicRecord{ID: protocol.UUID{2}},
		"remove no broker":   &RemoveBrokerRecord{ID: 1},
		"other cluster":      &ClusterRecord{ID: "d"},
		"reused producer id": &ProducerIDsRecord{Next: 4},
	} {
		_, err := image.Apply(2, []Record{partitionRecord(id, 1, 1), record})
		require.Error(t, err, name)
		require.Equal(t, before, Encode(image.Records()), name)
	}
}

func TestLookalike(t *testing.T) {
	image := apply(t, Empty(), &TopicRecord{Name: "a.b", ID: protocol.UUID{1}}, &TopicRecord{Name: "a_bc", ID: protocol.UUID{2}})
	require.Equal(t, "a.b", image.Lookalike("a_b"))
	require.Empty(t, image.Lookalike("a_"))
	require.Empty(t, image.Lookalike("a-b"))
	require.Empty(t, apply(t, image, &RemoveTopicRecord{ID: protocol.UUID{1}}).Lookalike("a_b"))
}

func randomRecords(t *rapid.T, image *Image) []Record {
	name := rapid.SampledFrom([]string{"a", "a.b", "a_b", "c"}).Draw(t, "topic")
	broker := rapid.Int32Range(1, 3).Draw(t, "broker")
	topic := image.Topic(name)
	switch action := rapid.IntRange(0, 6).Draw(t, "action"); {
	case action == 0:
		return []Record{&BrokerRecord{Broker: Broker{ID: broker, Fenced: rapid.Bool().Draw(t, "fenced")}}}
	case action == 1 && image.Broker(broker) != nil:
		return []Record{&RemoveBrokerRecord{ID: broker}}
	case action == 2:
		return []Record{&ConfigRecord{Resource: Resource{Type: kmsg.ConfigResourceTypeBroker}, Name: "k", Value: new(name)}}
	case topic == nil:
		return topicRecords(name, protocol.NewUUID(), int(broker))
	case action == 3:
		return []Record{&RemoveTopicRecord{ID: topic.ID}}
	case action == 4:
		return []Record{&ConfigRecord{Resource: TopicResource(name), Name: "k", Value: rapid.Ptr(rapid.Just("v"), true).Draw(t, "value")}}
	default:
		return []Record{partitionRecord(topic.ID, rapid.IntRange(0, len(topic.Partitions)).Draw(t, "index"), broker)}
	}
}

func TestImagesStayAsTheyWereAndDiffsAgreeWithSnapshots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		images, stored := []*Image{Empty()}, [][]byte{Encode(Empty().Records())}
		for range rapid.IntRange(1, 2*rememberedSteps).Draw(t, "steps") {
			last := images[len(images)-1]
			next := apply(t, last, randomRecords(t, last)...)
			images, stored = append(images, next), append(stored, Encode(next.Records()))
		}
		for at, image := range images {
			require.Equal(t, stored[at], Encode(image.Records()))
		}

		older, newer := rapid.SampledFrom(images).Draw(t, "older"), images[len(images)-1]
		records, err := Decode(stored[len(stored)-1])
		require.NoError(t, err)
		restored := apply(t, Empty(), records...)
		require.Equal(t, newer.loads, restored.loads)
		require.Equal(t, newer.PartitionCount(), restored.PartitionCount())
		require.Equal(t, Change{Old: newer, New: restored}, Diff(newer, restored))

		want := Diff(older, restored)
		want.New = newer
		require.Equal(t, want, Diff(older, newer))
	})
}

func TestDiffNamesWhatChanged(t *testing.T) {
	kept, configured, deleted, recreated := protocol.UUID{1}, protocol.UUID{2}, protocol.UUID{9}, protocol.UUID{3}
	older := apply(t, Empty(), slices.Concat(
		topicRecords("kept", kept, 2), topicRecords("configured", configured, 1), topicRecords("again", deleted, 1))...)
	newer := apply(t, older, slices.Concat([]Record{
		partitionRecord(kept, 0, 1, 2),
		&ConfigRecord{Resource: TopicResource("configured"), Name: "k", Value: new("v")},
		&RemoveTopicRecord{ID: deleted},
	}, topicRecords("again", recreated, 1))...)

	require.Equal(t, Change{
		Old: older, New: newer,
		Topics:  []protocol.UUID{deleted, configured, recreated},
		Configs: []Resource{TopicResource("configured")},
	}, Diff(older, newer))
	require.Same(t, older.Topic("kept").Partitions[1], newer.Topic("kept").Partitions[1])
	require.True(t, Diff(newer, apply(t, newer, &BrokerRecord{})).Brokers)
}

func TestOneImageMayBeExtendedAndReadConcurrently(t *testing.T) {
	image := apply(t, Empty(), topicRecords("t", protocol.UUID{1}, 1)...)
	var tasks sync.WaitGroup
	for n := range 4 {
		tasks.Go(func() {
			next, err := image.Apply(2, topicRecords(fmt.Sprint("u", n), protocol.NewUUID(), 1))
			if err != nil || next.TopicCount() != 2 || image.TopicCount() != 1 {
				t.Errorf("forks of one image interfere: %v", err)
			}
		})
	}
	tasks.Wait()
}

func imageWithTopics(t require.TestingT, count int) *Image {
	var records []Record
	for n := range count {
		records = append(records, topicRecords(fmt.Sprint("topic.", n), protocol.NewUUID(), 1)...)
	}
	return apply(t, Empty(), records...)
}

func TestCostOfAChangeBarelyGrowsWithTheCluster(t *testing.T) {
	bytesToAddATopic := func(image *Image) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range 20 {
			require.Len(t, Diff(image, apply(t, image, topicRecords("new.topic", protocol.NewUUID(), 1)...)).Topics, 1)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	small, large := bytesToAddATopic(imageWithTopics(t, 200)), bytesToAddATopic(imageWithTopics(t, 20_000))
	require.Less(t, large, 4*small, "a hundred times the topics")
}

func TestLookupsDoNotAllocate(t *testing.T) {
	image := imageWithTopics(t, 100)
	id := protocol.PartitionID{Topic: image.Topic("topic.7").ID}
	require.Zero(t, testing.AllocsPerRun(10, func() {
		if image.Topic("topic.7") == nil || image.Partition(id) == nil {
			t.Error("the topic is missing")
		}
	}))
}

func BenchmarkChangeOnePartitionOf100000(b *testing.B) {
	image := imageWithTopics(b, 100_000)
	record := partitionRecord(image.Topic("topic.7").ID, 0, 2, 1)
	for b.Loop() {
		Diff(image, apply(b, image, record))
	}
}
