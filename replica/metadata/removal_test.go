package metadata

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
)

func TestRemovalsOutliveASnapshotAndAreBounded(t *testing.T) {
	apply := func(image *Image, records ...Record) *Image {
		decoded, err := Decode(Encode(records))
		require.NoError(t, err)
		image, err = image.Apply(image.Index()+1, decoded)
		require.NoError(t, err)
		return image
	}
	moved, deleted := protocol.PartitionID{Topic: protocol.NewUUID()}, protocol.PartitionID{Topic: protocol.NewUUID()}
	image := apply(Empty(),
		&TopicRecord{Name: "moved", ID: moved.Topic}, &PartitionRecord{ID: moved, State: Partition{Replicas: []int32{1, 2}}},
		&TopicRecord{Name: "deleted", ID: deleted.Topic})
	image = apply(image, &PartitionRecord{ID: moved, State: Partition{Replicas: []int32{2}}}, &RemoveTopicRecord{ID: deleted.Topic})
	require.Empty(t, apply(Empty(), image.Records()...).RemovedAfter(0), "the first release could not read them")

	image = apply(image, &LevelRecord{Level: Level2})
	require.Empty(t, image.RemovedAfter(2))
	removals := apply(Empty(), image.Records()...).RemovedAfter(0)
	require.True(t, removals.Covers(moved, 1) && removals.Covers(deleted, 7))
	require.False(t, removals.Covers(moved, 2) || removals.Covers(protocol.PartitionID{Topic: protocol.NewUUID()}, 1))

	many := new(RemovalsRecord)
	for broker := range int32(2 * rememberedRemovals) {
		many.Removals = append(many.Removals, Removal{moved, 10 + broker})
	}
	image = apply(image, many)
	require.Len(t, image.RemovedAfter(0), 2*rememberedRemovals+2)
	removals = apply(image, &ProducerIDsRecord{Next: 1}).RemovedAfter(0)
	require.Len(t, removals, rememberedRemovals)
	require.True(t, removals[many.Removals[len(many.Removals)-1]])
}
