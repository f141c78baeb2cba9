package metadata

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
)

func TestSeedIsReadFromTheFirstReleaseAndWrittenAsTheLevelAllows(t *testing.T) {
	id := protocol.UUID{1}
	released := &ConfigRecord{Resource: Resource{Type: 100, Name: "t"}, Name: "topic.id", Value: new(id.String())}
	snapshot := func(image *Image) []Record {
		records, err := Decode(Encode(image.Records()))
		require.NoError(t, err)
		require.True(t, apply(t, Empty(), records...).Seed().HasFirstRecords(id))
		return records
	}
	unseeded := apply(t, Empty(), topicRecords("t", id, 1)...)
	seeded := apply(t, unseeded, released)
	require.False(t, unseeded.Seed().HasFirstRecords(id))
	require.Nil(t, seeded.Configs(released.Resource))
	require.Contains(t, snapshot(seeded), released)

	raised := apply(t, seeded, &LevelRecord{Level: Level2})
	require.Contains(t, snapshot(raised), &SeedRecord{Topics: []protocol.UUID{id}})
	require.NotContains(t, snapshot(raised), released)

	// What is said of a deleted topic, late or in an old snapshot, holds for no other.
	other := protocol.UUID{2}
	again := apply(t, apply(t, raised, &RemoveTopicRecord{ID: id}), topicRecords("t", other, 1)...)
	again = apply(t, again, released, &SeedRecord{Topics: []protocol.UUID{id}})
	require.False(t, again.Seed().HasFirstRecords(id) || again.Seed().HasFirstRecords(other))
}

func TestASnapshotKeepsWhichACLsAreTheSeeds(t *testing.T) {
	seeds, byHand := ACL{ResourceType: 2, ResourceName: "a"}, ACL{ResourceType: 2, ResourceName: "b"}
	image := apply(t, Empty(), &LevelRecord{Level: Level2},
		&ACLRecord{ACL: seeds}, &ACLRecord{ACL: byHand}, &SeedRecord{ACLs: []ACL{seeds}})
	records, err := Decode(Encode(image.Records()))
	require.NoError(t, err)
	require.Equal(t, []ACL{seeds}, apply(t, Empty(), records...).Seed().ACLs())
	require.Empty(t, apply(t, image, &ACLRecord{ACL: seeds, Remove: true}, &ACLRecord{ACL: seeds}).Seed().ACLs())
}
