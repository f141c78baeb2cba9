package server

import (
	"context"
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
)

func TestConnectionsAreCountedByAddressAndListener(t *testing.T) {
	usual, favoured := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")
	c := connectionQuotas{byListener: map[string]int{}, byAddress: map[netip.Addr]int{}}
	enter := func(s *slot, ofAddress int) error {
		_, err := c.enter(s, ConnectionLimits{Total: 3, OfListener: 2, OfAddress: ofAddress})
		return err
	}
	first := &slot{listener: "A", address: usual}
	require.NoError(t, enter(first, 1))
	require.ErrorContains(t, enter(&slot{listener: "A", address: usual}, 1), "max.connections.per.ip")
	require.ErrorContains(t, enter(&slot{listener: "A", address: favoured}, 0), "max.connections.per.ip")
	require.NoError(t, enter(&slot{listener: "A", address: favoured}, 5))
	require.ErrorContains(t, enter(&slot{listener: "A", address: favoured}, 5), "the listener has 2 connections")
	require.NoError(t, enter(&slot{listener: "B", address: favoured}, 5))
	require.ErrorContains(t, enter(&slot{listener: "B", address: favoured}, 5), "the broker has 3 connections")
	c.leave(first)
	require.NotContains(t, c.byAddress, usual)
	require.NoError(t, enter(&slot{listener: "A", address: usual}, 1))
}

func TestOnlySilentConnectionsGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWith(t, network.NewMemory().Host("a"), ConnectionLimits{Total: 3, OfListener: 8, OfAddress: 8, SilentGiveWay: true}, echo)
		talk := func(conn net.Conn) net.Conn {
			write(t, conn, frameOf(aloneKey, 1, nil))
			expectReplies(t, conn, 1)
			return conn
		}
		first := talk(f.dial())
		older, newer := f.dial(), f.dial()
		talk(f.dial())
		expectClosed(t, older)
		talk(newer)
		expectClosed(t, f.dial())
		talk(first)
		require.Equal(t, 3, f.server.Connections())
		require.EqualValues(t, 1, f.server.RefusedConnections())
	})
}

func TestASlowRequestIsServedButATrickleIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, echo)
		frame, conn := frameOf(aloneKey, 1, make([]byte, 4<<20)), f.dial()
		for rest := frame; len(rest) > 0; time.Sleep(time.Second) {
			n := min(len(rest), 2*minBytesPerSecond)
			write(t, conn, rest[:n])
			rest = rest[n:]
		}
		expectReplies(t, conn, 1)

		write(t, conn, frame[:100])
		for range 3 {
			time.Sleep(stallTimeout / 2)
			_, _ = conn.Write([]byte{0}) // it fails once the connection is closed
		}
		require.Equal(t, 1, f.logs.Len())
		_, err := io.ReadAll(conn)
		require.NoError(t, err)
	})
}

type holding struct{ scripted }

func (*holding) Weigh([]byte) (int, error) { return 8 << 20, nil }
func (*holding) AnswersAtLength() bool     { return true }

func TestLargeRequestsRunInTurnUnlessOneWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := make(chan time.Time, 2)
		f := start(t, echo)
		f.server.options.NewHandler = func(Peer) (Handler, error) {
			return &holding{scripted{run: func(ctx context.Context, _ int32, _ []byte, _ *protocol.Reply) (Finish, error) {
				started <- time.Now()
				<-ctx.Done()
				return nil, nil
			}}}, nil
		}
		write(t, f.dial(), frameOf(aloneKey, 1, nil))
		write(t, f.dial(), frameOf(aloneKey, 2, nil))
		first := <-started
		require.Equal(t, hangupWatchDelay, (<-started).Sub(first))
	})
}

func TestAPipelinedRequestThatWaitsGivesUpItsMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replicated := make(chan struct{})
		f := start(t, func(ctx context.Context, id int32, _ []byte, reply *protocol.Reply) (Finish, error) {
			if id == 2 {
				close(replicated)
			}
			select {
			case <-replicated:
			case <-ctx.Done():
			}
			return nil, answer(id, reply)
		})
		overBudget := make([]byte, 2<<20)
		producer, follower := f.dial(), f.dial()
		write(t, producer, frameOf(pipelinedKey, 1, append([]byte("waits"), overBudget...)))
		synctest.Wait()
		write(t, follower, frameOf(aloneKey, 2, overBudget))
		expectReplies(t, follower, 2)
		expectReplies(t, producer, 1)
	})
}

func TestParkedMemoryIsBounded(t *testing.T) {
	const size = 1 << 20
	b := newBudget(size)
	first, second := lease{budget: b}, lease{budget: b}
	require.NoError(t, first.take(t.Context(), size))
	first.park()
	require.Equal(t, size, b.freeBytes)
	require.NoError(t, second.take(t.Context(), size))
	second.park()
	require.Equal(t, unbudgetedBytes, b.freeBytes)

	first.release()
	second.release()
	require.Equal(t, newBudget(size), b)
}
