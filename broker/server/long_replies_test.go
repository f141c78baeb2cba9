package server

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// startListing answers the requests that ask for it with more than the budget, and counts those.
func startListing(t *testing.T) (f *fixture, built *atomic.Int32, replyBytes int64) {
	listing, built := &kmsg.SyncGroupResponse{MemberAssignment: make([]byte, 8<<20)}, new(atomic.Int32)
	return start(t, func(_ context.Context, id int32, body []byte, reply *protocol.Reply) (Finish, error) {
		if len(body) == 0 {
			return nil, answer(id, reply)
		}
		built.Add(1)
		return nil, reply.Encode(id, listing)
	}), built, int64(8 + len(listing.AppendTo(nil)))
}

func askForListing(t *testing.T, f *fixture) net.Conn {
	conn := f.dial()
	write(t, conn, frameOf(aloneKey, 1, []byte("long")))
	synctest.Wait()
	return conn
}

func TestLongRepliesAreBuiltOnlyAsOthersAreRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, built, replyBytes := startListing(t)
		slow, waiting := askForListing(t, f), askForListing(t, f)
		quick := f.dial()
		write(t, quick, frameOf(aloneKey, 2, nil))
		expectReplies(t, quick, 2)
		for left := replyBytes; left > 0; left -= 1 << 20 {
			if left > replyBytes/2 {
				require.EqualValues(t, 1, built.Load())
			}
			time.Sleep(replyStallTimeout / 2)
			_, err := io.CopyN(io.Discard, slow, min(left, 1<<20))
			require.NoError(t, err)
		}
		_, err := io.CopyN(io.Discard, waiting, replyBytes)
		require.NoError(t, err)
		require.Zero(t, f.logs.Len())
	})
}

func TestAnUnreadReplyGivesWayOnlyWhenItsMemoryIsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _, replyBytes := startListing(t)
		askForListing(t, f)
		time.Sleep(6 * replyStallTimeout)
		require.Zero(t, f.logs.Len())

		_, err := io.CopyN(io.Discard, askForListing(t, f), replyBytes)
		require.NoError(t, err)
		synctest.Wait()
		require.Equal(t, 1, f.logs.Len())
		require.Equal(t, errReplyStalled.Error(), f.logs.All()[0].ContextMap()["error"])
		require.Zero(t, f.server.longReplies.unsentBytes)
	})
}
