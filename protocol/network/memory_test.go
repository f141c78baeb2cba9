package network

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// connected runs a test with a stream from host "a" to host "b".
func connected(t *testing.T, test func(t *testing.T, m *Memory, a, b net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory()
		listener, err := m.Host("b").Listen(":9092")
		require.NoError(t, err)
		a, err := m.Host("a").Dial(t.Context(), "b:9092")
		require.NoError(t, err)
		b, err := listener.Accept()
		require.NoError(t, err)
		require.Equal(t, a.LocalAddr(), b.RemoteAddr())
		test(t, m, a, b)
	})
}

func write(t *testing.T, c net.Conn, text string) {
	_, err := io.WriteString(c, text)
	require.NoError(t, err)
}

func read(c net.Conn) (string, error) {
	if err := c.SetReadDeadline(time.Now().Add(time.Second)); err != nil {
		return "", err
	}
	buffer := make([]byte, 100)
	n, err := c.Read(buffer)
	return string(buffer[:n]), err
}

func requireRead(t *testing.T, c net.Conn, want string, wantErr error) {
	t.Helper()
	got, err := read(c)
	require.ErrorIs(t, err, wantErr)
	require.Equal(t, want, got)
}

func TestStreamCarriesMoreThanItsBufferAndThenEnds(t *testing.T) {
	connected(t, func(t *testing.T, _ *Memory, a, b net.Conn) {
		sent := make([]byte, 3*pipeBytes+1)
		rand.Read(sent)
		go func() {
			defer a.Close()
			_, _ = a.Write(sent) // the reader sees any failure
		}()
		received, err := io.ReadAll(b)
		require.NoError(t, err)
		require.True(t, bytes.Equal(sent, received))
		_, err = b.Write([]byte("late"))
		require.ErrorIs(t, err, syscall.EPIPE)
		_, err = a.Read(make([]byte, 1))
		require.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestDeadlines(t *testing.T) {
	connected(t, func(t *testing.T, _ *Memory, a, b net.Conn) {
		began := time.Now()
		requireRead(t, b, "", os.ErrDeadlineExceeded)
		require.Equal(t, time.Second, time.Since(began))

		require.NoError(t, a.SetWriteDeadline(time.Now().Add(time.Second)))
		n, err := a.Write(make([]byte, 2*pipeBytes))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.True(t, os.IsTimeout(err))
		require.Equal(t, pipeBytes, n)

		time.AfterFunc(time.Second, func() { _ = a.SetDeadline(time.Unix(1, 0)) }) // the Read sees any failure
		_, err = a.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	})
}

func TestCutHoldsBytesAndTheCloseUntilHealed(t *testing.T) {
	connected(t, func(t *testing.T, m *Memory, a, b net.Conn) {
		m.CutOneWay("a", "b")
		write(t, a, "held")
		write(t, b, "passes")
		requireRead(t, a, "passes", nil)
		a.Close()
		requireRead(t, b, "", os.ErrDeadlineExceeded)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := m.Host("a").Dial(ctx, "b:1")
		require.ErrorIs(t, err, context.DeadlineExceeded, "a refusal crossed the cut")

		m.Heal("b", "a")
		requireRead(t, b, "held", nil)
		requireRead(t, b, "", io.EOF)
	})
}

func TestKillClosesEverythingAndSilencesTheDead(t *testing.T) {
	connected(t, func(t *testing.T, m *Memory, a, _ net.Conn) {
		dead := m.Host("b")
		_, err := dead.Listen("b:9092")
		require.ErrorIs(t, err, syscall.EADDRINUSE)

		m.Kill("b")
		requireRead(t, a, "", io.EOF)
		_, err = m.Host("a").Dial(t.Context(), "b:9092")
		require.True(t, IsRefused(err))

		_, err = m.Host("b").Listen("b:9092")
		require.NoError(t, err)
		_, err = dead.Dial(t.Context(), "b:9092")
		require.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestDropConnsLeavesTheListener(t *testing.T) {
	connected(t, func(t *testing.T, m *Memory, a, _ net.Conn) {
		m.DropConns("b")
		requireRead(t, a, "", io.EOF)
		_, err := m.Host("a").Dial(t.Context(), "b:9092")
		require.NoError(t, err)
	})
}

func TestFreePortsAndRefusalsOnBothNetworks(t *testing.T) {
	for _, n := range []Network{TCP{}, NewMemory().Host("a")} {
		listener, err := n.Listen("127.0.0.1:0")
		require.NoError(t, err)
		conn, err := n.Dial(t.Context(), listener.Addr().String())
		require.NoError(t, err)
		conn.Close()
		require.NoError(t, listener.Close())
		_, err = listener.Accept()
		require.ErrorIs(t, err, net.ErrClosed)
		_, err = n.Dial(t.Context(), listener.Addr().String())
		require.True(t, IsRefused(err), "%v", err)
	}
}

func TestDelayedWritesArriveInOrderAndBeforeTheEnd(t *testing.T) {
	connected(t, func(t *testing.T, m *Memory, a, b net.Conn) {
		delays := []time.Duration{100 * time.Millisecond, 1500 * time.Millisecond, 0}
		m.SetDelay(func(string, string) (delay time.Duration) {
			delay, delays = delays[0], delays[1:]
			return delay
		})
		began := time.Now()
		write(t, a, "one")
		write(t, a, "two")
		write(t, a, "three")
		m.Kill("a")

		requireRead(t, b, "one", nil)
		require.Equal(t, 100*time.Millisecond, time.Since(began))
		requireRead(t, b, "", os.ErrDeadlineExceeded)
		requireRead(t, b, "twothree", nil)
		require.Equal(t, 1500*time.Millisecond, time.Since(began))
		requireRead(t, b, "", io.EOF)
	})
}

func TestHealOneWayLeavesTheOtherDirectionCut(t *testing.T) {
	connected(t, func(t *testing.T, m *Memory, a, b net.Conn) {
		m.Cut("a", "b")
		write(t, a, "there")
		write(t, b, "back")
		m.HealOneWay("a", "b")
		requireRead(t, b, "there", nil)
		requireRead(t, a, "", os.ErrDeadlineExceeded)
	})
}
