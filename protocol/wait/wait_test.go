package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAWaitEndsByItsEventItsLimitOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began, signal := time.Now(), NewSignal()
		signal.Notify()
		signal.Notify()
		require.True(t, For(ctx, signal, Forever))
		require.False(t, For(ctx, signal, time.Second))
		require.NoError(t, Sleep(ctx, Forever), "a negative duration is no wait")
		require.Equal(t, time.Second, time.Since(began))

		turn := NewTurn()
		require.True(t, turn.TryTake())
		require.False(t, turn.TryTake())
		require.ErrorIs(t, turn.TakeWithin(ctx), context.DeadlineExceeded)
		require.ErrorIs(t, Sleep(ctx, time.Minute), context.DeadlineExceeded)
		require.Equal(t, time.Hour, time.Since(began))
	})
}

func TestInParallelKeepsItsLimitAndEveryError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, first, second := time.Now(), errors.New("first"), errors.New("second")
		err := InParallel([]error{nil, first, nil, nil, second}, 2, func(err error) error {
			time.Sleep(time.Second)
			return err
		})
		require.EqualError(t, err, "first\nsecond")
		require.Equal(t, 3*time.Second, time.Since(began))
		require.NoError(t, InParallel(nil, 2, func(err error) error { return first }))
	})
}
