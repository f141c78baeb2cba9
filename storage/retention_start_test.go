package storage

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRetentionFirstRunsSoonAfterTheStart(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.putMany(3)
		f.SetHighWatermark(3)
		time.Sleep(30*time.Second - time.Millisecond)
		require.Zero(f, f.Offsets().Start)
		time.Sleep(time.Millisecond)
		synctest.Wait()
		require.EqualValues(f, 3, f.Offsets().Start)
	}, live, func(f *fixture) { f.cfg.RetentionMs = 1000 })
}
