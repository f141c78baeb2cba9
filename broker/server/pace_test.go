package server

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
)

func TestAConnectionIsBusyOnlyWhileItsRequestsKeepComing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pace
		for range 10 {
			require.False(t, p.count(), "a client's first burst")
		}
		for range 1000 {
			require.True(t, p.count())
			<-time.After(50 * time.Millisecond)
		}
		<-time.After(2 * time.Second)
		for range 100 {
			require.False(t, p.count())
			<-time.After(200 * time.Millisecond)
		}
	})
}

func TestAQuietConnectionsRepliesKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, func(_ context.Context, id int32, _ []byte, _ *protocol.Reply) (Finish, error) {
			return func(_ context.Context, reply *protocol.Reply) error {
				<-time.After(time.Duration(4-id) * time.Minute / 2)
				return answer(id, reply)
			}, nil
		})
		conn := f.dial()
		for id := range int32(4) {
			write(t, conn, frameOf(pipelinedKey, id, nil))
			<-time.After(10 * time.Second)
		}
		expectReplies(t, conn, 0, 1, 2, 3)
	})
}
