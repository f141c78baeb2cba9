package metadata

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol/codec"
)

func TestLevelOnlyRisesAndOutlivesSnapshots(t *testing.T) {
	require.Equal(t, Level1, Empty().Level())
	raised := apply(t, Empty(), &LevelRecord{Level: Level2})
	records, err := Decode(Encode(raised.Records()))
	require.NoError(t, err)
	require.Equal(t, Level2, apply(t, Empty(), records...).Level())

	for _, level := range []Level{0, Level1, Level2, TopLevel + 1} {
		_, err := raised.Apply(2, []Record{&LevelRecord{Level: level}})
		require.Error(t, err, "level %d", level)
	}
	_, err = Decode(Encode([]Record{&LevelRecord{Level: TopLevel + 1}}))
	require.ErrorIs(t, err, ErrNewerFormat)
}

func TestLevel1IsWrittenAsTheFirstReleaseWroteIt(t *testing.T) {
	require.Equal(t, storedEveryKind, hex.EncodeToString(Encode(everyKind())))
	for _, record := range apply(t, Empty(), everyKind()[:5]...).Records() {
		require.LessOrEqual(t, record.kind(), kindQuota)
		require.Zero(t, versionOf(record))
	}
	for k, info := range kinds {
		if k > 0 {
			require.EqualValues(t, k, info.blank().kind())
			require.Equal(t, kind(k) <= kindQuota, info.levels[0] == Level1, "kind %d", k)
			require.NotContains(t, info.levels[1:], Level1, "kind %d", k)
			require.True(t, slices.IsSorted(info.levels), "kind %d", k)
		}
	}
}

// grownRecord is ProducerIDsRecord as a later release might extend it.
type grownRecord struct {
	ProducerIDsRecord
	Owner string
}

func (r *grownRecord) version() int16 {
	if r.Owner != "" {
		return 1
	}
	return 0
}

func (r *grownRecord) fields(c *codec.Codec, version int16) {
	if r.ProducerIDsRecord.fields(c, 0); version >= 1 {
		codec.String(c, &r.Owner)
	}
}

func TestANewFieldWaitsForItsLevel(t *testing.T) {
	plain, owned := &grownRecord{ProducerIDsRecord{Next: 5}, ""}, &grownRecord{ProducerIDsRecord{Next: 6}, "o"}
	require.Equal(t, Encode([]Record{&plain.ProducerIDsRecord}), Encode([]Record{plain}))
	_, err := Decode(Encode([]Record{owned}))
	require.ErrorIs(t, err, ErrNewerFormat)

	defer func(info kindInfo) { kinds[kindProducerIDs] = info }(kinds[kindProducerIDs])
	kinds[kindProducerIDs] = versions[grownRecord](Level1, Level2)
	records, err := Decode(Encode([]Record{plain, owned}))
	require.NoError(t, err)
	require.Equal(t, []Record{plain, owned}, records)

	_, err = apply(t, Empty(), plain).Apply(2, []Record{owned})
	require.ErrorContains(t, err, "it needs metadata level 2, and the cluster is at 1")
	require.EqualValues(t, 6, apply(t, Empty(), &LevelRecord{Level: Level2}, owned).NextProducerID())
}
