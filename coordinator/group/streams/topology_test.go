package streams

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/codec"
)

func topologyOf(subtopologies ...Subtopology) *Topology {
	return NewTopology(&kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: subtopologies})
}

// joinOfTwo rekeys two topics and joins them. The reader has the lowest id, so sizes take a second pass.
func joinOfTwo(leftSize, rightSize int32) *Topology {
	return topologyOf(
		Subtopology{SubtopologyID: "3", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "joined"}}},
		Subtopology{SubtopologyID: "1", SourceTopics: []string{"narrow"}, RepartitionSinkTopics: []string{"left"}},
		Subtopology{SubtopologyID: "2", SourceTopics: []string{"wide"}, RepartitionSinkTopics: []string{"right"}},
		Subtopology{
			SubtopologyID:           "0",
			RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "left", NumPartitions: leftSize}, {Topic: "right", NumPartitions: rightSize}},
			CopartitionGroups:       []copartitionGroup{{RepartitionSourceTopics: []int16{0, 1}}},
			StateChangelogTopics:    []kmsg.TopicInfo{{Topic: "window"}},
			RepartitionSinkTopics:   []string{"joined"},
		})
}

func TestInternalTopicsTakeTheirSizesFromUpstream(t *testing.T) {
	topics := map[string]int32{"narrow": 2, "wide": 5}
	configure := func(topology *Topology) *Configured {
		require.NoError(t, topology.Check())
		configured, err := topology.Configure(func(topic string) int32 { return topics[topic] })
		require.NoError(t, err)
		return configured
	}
	require.EqualValues(t, IncorrectlyPartitionedTopics, configure(joinOfTwo(3, 4)).Obstacle.StatusCode)
	require.Equal(t, []kmsg.TopicInfo{
		{Topic: "joined", NumPartitions: 7}, {Topic: "left", NumPartitions: 7},
		{Topic: "right", NumPartitions: 7}, {Topic: "window", NumPartitions: 7},
	}, configure(joinOfTwo(7, 0)).Missing)

	for _, topic := range configure(joinOfTwo(0, 0)).Missing {
		topics[topic.Topic] = topic.NumPartitions
	}
	require.Equal(t, map[string]int32{"0": 5, "1": 2, "2": 5, "3": 5}, configure(joinOfTwo(0, 0)).Tasks)

	topics["window"] = 4
	require.Equal(t, "The internal topic window has 4 partitions, and the topology needs 5.", configure(joinOfTwo(0, 0)).Obstacle.StatusDetail)

	topics["wide"] = MaxTasks
	_, err := joinOfTwo(0, 0).Configure(func(topic string) int32 { return topics[topic] })
	require.ErrorIs(t, err, kerr.StreamsInvalidTopology)
}

func TestWhatTasksReadIsBounded(t *testing.T) {
	topics := strings.Fields("a a b c d e f g h i j k")
	require.Equal(t, topics[1:], topologyOf(Subtopology{SourceTopics: topics}).Inputs(""))
	_, err := topologyOf(Subtopology{SourceTopics: topics}).Configure(func(string) int32 { return MaxTasks })
	require.ErrorContains(t, err, "read 1100000 partitions")
}

func TestMalformedTopologiesAreRefused(t *testing.T) {
	for says, topology := range map[string]*Topology{
		"two subtopologies": topologyOf(Subtopology{}, Subtopology{}),
		"the limit is":      topologyOf(make([]Subtopology, MaxSubtopologies+1)...),
		"asks for -1":       joinOfTwo(-1, 0),
		"does not read":     topologyOf(Subtopology{CopartitionGroups: []copartitionGroup{{SourceTopics: []int16{0}}}}),
		"names topics":      topologyOf(Subtopology{SourceTopics: make([]string, maxMentions+1)}),
		"id has 256 bytes":  topologyOf(Subtopology{SubtopologyID: strings.Repeat("0", maxIDBytes+1)}),
		"is negative":       {Epoch: -1},
	} {
		require.ErrorIs(t, topology.Check(), kerr.StreamsInvalidTopology)
		require.ErrorContains(t, topology.Check(), says)
	}
}

// Whatever passes Check can be configured and assigned, and is stored as it was.
func FuzzTopology(f *testing.F) {
	f.Add(codec.Value(0, joinOfTwo(3, 0).Fields), int32(3))
	f.Fuzz(func(t *testing.T, value []byte, partitions int32) {
		var topology, again Topology
		if codec.ReadValue(value, 0, topology.Fields) != nil || topology.Check() != nil {
			return
		}
		require.NoError(t, codec.ReadValue(codec.Value(0, topology.Fields), 0, again.Fields))
		require.True(t, topology.Equal(&again))
		if configured, err := topology.Configure(func(string) int32 { return partitions & 7 }); err == nil {
			Assign(&topology, configured.Tasks, []Member{{ProcessID: "a"}, {ProcessID: "b"}}, 1)
		}
	})
}
