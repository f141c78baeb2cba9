package storage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/storage/vfs"
)

func TestConsumersShareOneCheckUntilItIsOld(t *testing.T) {
	inBubble(t, func(f *fixture) {
		const batches, perRead = 3000, 1000
		f.putMany(batches)
		isVerified := func(offset int64, isolation Isolation) bool {
			most := 0
			f.hook = func(op vfs.Op) error { most = max(most, op.Bytes); return nil }
			read, err := f.Read(offset, ReadOptions{MaxBytes: perRead * putBytes, Isolation: isolation})
			require.NoError(f, err)
			read.Region.Release()
			f.hook = nil
			return most >= perRead*putBytes
		}
		time.Sleep(time.Minute)
		require.False(f, isVerified(0, ToHighWatermark), "it was written a minute ago")
		require.True(f, isVerified(0, ToEnd), "for a follower")

		time.Sleep(lastingValidityMs * time.Millisecond)
		for _, isFirst := range []bool{true, false} {
			require.Equal(f, isFirst, isVerified(0, ToHighWatermark))
			require.Equal(f, isFirst, isVerified(batches-perRead, ToLastStable))
			time.Sleep(time.Minute)
		}

		f.edit(segmentPath(0), flip(500*putBytes+70))
		time.Sleep(lastingValidityMs * time.Millisecond)
		_, err := f.Read(0, ReadOptions{MaxBytes: perRead * putBytes, Isolation: ToHighWatermark})
		require.ErrorContains(f, err, "fails its checksum")
	})
}
