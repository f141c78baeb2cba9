package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
)

const (
	pipelinedKey = 0
	aloneKey     = 12
)

type runFunc func(ctx context.Context, id int32, body []byte, reply *protocol.Reply) (Finish, error)

// scripted serves frames of key, version, id and body.
type scripted struct {
	run   runFunc
	frame []byte
}

func (h *scripted) Admit(head protocol.FrameHead) (Admission, error) {
	return Admission{Pipelined: head.Key == pipelinedKey}, nil
}
func (h *scripted) Weigh([]byte) (int, error) { return 0, nil }
func (h *scripted) AnswersAtLength() bool     { return bytes.HasPrefix(h.frame[8:], []byte("long")) }
func (h *scripted) Decode(frame []byte) error { h.frame = frame; return nil }
func (h *scripted) ClientID() string          { return "shop\n" }
func (h *scripted) Pause() time.Duration      { return 0 }
func (h *scripted) WaitsInRun() bool          { return bytes.HasPrefix(h.frame[8:], []byte("waits")) }
func (h *scripted) IsLoggedIn() bool          { return true }
func (h *scripted) Run(ctx context.Context, reply *protocol.Reply) (Finish, error) {
	return h.run(ctx, int32(binary.BigEndian.Uint32(h.frame[4:])), h.frame[8:], reply)
}

func answer(id int32, reply *protocol.Reply) error {
	return reply.Encode(id, &kmsg.HeartbeatResponse{})
}

func echo(_ context.Context, id int32, _ []byte, reply *protocol.Reply) (Finish, error) {
	return nil, answer(id, reply)
}

type fixture struct {
	t       *testing.T
	server  *Server
	logs    *observer.ObservedLogs
	network network.Network
	address string
}

func startOn(t *testing.T, on network.Network, run runFunc) *fixture {
	return startWith(t, on, ConnectionLimits{Total: 8, OfListener: 8, OfAddress: 8}, run)
}

func startWith(t *testing.T, on network.Network, limits ConnectionLimits, run runFunc) *fixture {
	core, logs := observer.New(zap.WarnLevel)
	listener, err := on.Listen("127.0.0.1:0")
	require.NoError(t, err)
	server := New(Options{
		NewHandler: func(Peer) (Handler, error) { return &scripted{run: run}, nil },
		Logger:     zap.New(core), BudgetBytes: 1 << 20, IdleTimeout: 10 * time.Minute,
		Connections: func(string, netip.Addr) ConnectionLimits { return limits },
	})
	server.Serve("PLAINTEXT", listener)
	t.Cleanup(server.Close)
	return &fixture{t, server, logs, on, listener.Addr().String()}
}

func start(t *testing.T, run runFunc) *fixture { return startOn(t, network.NewMemory().Host("a"), run) }

func (f *fixture) dial() net.Conn {
	conn, err := f.network.Dial(f.t.Context(), f.address)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	return conn
}

func frameOf(key int16, id int32, body []byte) []byte {
	frame := binary.BigEndian.AppendUint32(nil, uint32(8+len(body)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(key)<<16)
	return append(binary.BigEndian.AppendUint32(frame, uint32(id)), body...)
}

func write(t *testing.T, conn net.Conn, frames ...[]byte) {
	_, err := conn.Write(bytes.Join(frames, nil))
	require.NoError(t, err)
}

func readReply(t *testing.T, conn net.Conn) (id int32, body []byte) {
	var size int32
	require.NoError(t, binary.Read(conn, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(conn, frame)
	require.NoError(t, err)
	return int32(binary.BigEndian.Uint32(frame)), frame[4:]
}

func expectReplies(t *testing.T, conn net.Conn, ids ...int32) {
	for _, want := range ids {
		got, _ := readReply(t, conn)
		require.Equal(t, want, got)
	}
}

func expectClosed(t *testing.T, conn net.Conn) {
	rest, _ := io.ReadAll(conn)
	require.Empty(t, rest)
}

func TestAWaitingReplyHoldsBackLaterRepliesButNotLaterPipelinedRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var latest atomic.Int32
		replicated := make(chan struct{})
		f := start(t, func(_ context.Context, id int32, _ []byte, reply *protocol.Reply) (Finish, error) {
			latest.Store(id)
			switch id {
			case 1:
				return func(_ context.Context, reply *protocol.Reply) error { <-replicated; return answer(id, reply) }, nil
			case 3:
				return nil, nil // as with acks=0
			}
			return nil, answer(id, reply)
		})
		conn := f.dial()
		write(t, conn, frameOf(pipelinedKey, 1, nil), frameOf(pipelinedKey, 2, nil), frameOf(pipelinedKey, 3, nil), frameOf(aloneKey, 4, nil))
		synctest.Wait()
		require.EqualValues(t, 3, latest.Load())
		close(replicated)
		expectReplies(t, conn, 1, 2, 4)
	})
}

func TestAFailureClosesOnlyItsConnectionAfterEarlierReplies(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error": func() error { return errors.New("bad request") },
		"panic": func() error { panic("bug") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := start(t, func(_ context.Context, id int32, _ []byte, _ *protocol.Reply) (Finish, error) {
					if id == 2 {
						return nil, fail()
					}
					return func(_ context.Context, reply *protocol.Reply) error {
						<-time.After(time.Second)
						return answer(id, reply)
					}, nil
				})
				bad, good := f.dial(), f.dial()
				write(t, bad, frameOf(pipelinedKey, 1, nil), frameOf(pipelinedKey, 2, nil))
				expectReplies(t, bad, 1)
				expectClosed(t, bad)
				write(t, good, frameOf(pipelinedKey, 5, nil))
				expectReplies(t, good, 5)

				require.Equal(t, 1, f.logs.Len())
				fields := f.logs.All()[0].ContextMap()
				require.Equal(t, "Produce(0)", fields["api"])
				require.Equal(t, "shop\n", fields["client_id"])
			})
		})
	}
}

func TestBadOpeningsAreNamed(t *testing.T) {
	for opening, want := range map[string]string{
		"GET / HTTP/1.1\r\n":                   "HTTP",
		"\x16\x03\x01\x02\x00\x01\x00\x01":     "TLS",
		"\xff\xff\xff\xff\x00\x00\x00\x00":     "cannot have -1 bytes",
		"\x05\x00\x00\x00\x00\x00\x00\x03part": "next to nothing for 30s",
	} {
		synctest.Test(t, func(t *testing.T) {
			f := start(t, echo)
			conn := f.dial()
			write(t, conn, []byte(opening))
			expectClosed(t, conn)
			require.Contains(t, f.logs.All()[0].ContextMap()["error"], want)
		})
	}
}

func TestAFalseSizeTakesNoBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, echo)
		write(t, f.dial(), []byte("\x05\x00\x00\x00\x00\x00\x00\x03"))
		synctest.Wait()
		require.Equal(t, 1<<20, f.server.budget.freeBytes)
		require.Nil(t, f.server.budget.overdrawn)
	})
}

func TestFramesLargerThanTheBudgetAllArriveWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := make([]byte, 5<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(body)
		f := start(t, func(_ context.Context, id int32, got []byte, reply *protocol.Reply) (Finish, error) {
			if !bytes.Equal(body, got) {
				return nil, errors.New("damaged")
			}
			return nil, answer(id, reply)
		})
		var clients sync.WaitGroup
		for id := range int32(6) {
			conn := f.dial()
			clients.Go(func() {
				write(t, conn, frameOf(pipelinedKey, id, body), frameOf(aloneKey, id, body))
				expectReplies(t, conn, id, id)
			})
		}
		clients.Wait()
		synctest.Wait()
		require.Equal(t, 1<<20, f.server.budget.freeBytes)
	})
}

func TestAWaitingRequestEndsWhenItsClientLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		f := start(t, func(ctx context.Context, _ int32, _ []byte, _ *protocol.Reply) (Finish, error) {
			<-ctx.Done()
			close(ended)
			return nil, nil
		})
		conn, began := f.dial(), time.Now()
		write(t, conn, frameOf(aloneKey, 1, nil))
		conn.Close()
		<-ended
		require.Equal(t, hangupWatchDelay, time.Since(began))
	})
}

func TestRequestsSentDuringALongWaitAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, func(_ context.Context, id int32, _ []byte, reply *protocol.Reply) (Finish, error) {
			<-time.After(time.Hour)
			return nil, answer(id, reply)
		})
		conn := f.dial()
		write(t, conn, frameOf(aloneKey, 1, nil))
		<-time.After(time.Minute)
		write(t, conn, frameOf(aloneKey, 2, make([]byte, 3*readBufferBytes)), frameOf(aloneKey, 3, nil))
		expectReplies(t, conn, 1, 2, 3)

		idleSince := time.Now()
		expectClosed(t, conn)
		require.Equal(t, 10*time.Minute+600*time.Millisecond, time.Since(idleSince), "the idle timeout, and its slack")
		require.Zero(t, f.logs.Len())
	})
}

func TestConnectionsBeyondTheLimitAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, echo)
		first := f.dial()
		for range 7 {
			f.dial()
		}
		began := time.Now()
		expectClosed(t, f.dial())
		require.Zero(t, time.Since(began))
		first.Close()
		synctest.Wait()
		conn := f.dial()
		write(t, conn, frameOf(aloneKey, 1, nil))
		expectReplies(t, conn, 1)
	})
}

// meteredFile counts the bytes that pass through this process's memory.
type meteredFile struct {
	*os.File
	copiedBytes atomic.Int64
	offered     *os.File // to sendfile
}

func (m *meteredFile) SyscallConn() (syscall.RawConn, error) { return m.offered.SyscallConn() }

func (m *meteredFile) ReadAt(p []byte, position int64) (int, error) {
	m.copiedBytes.Add(int64(len(p)))
	return m.File.ReadAt(p, position)
}
func (m *meteredFile) Use(fn func(io.ReaderAt) error) error { return fn(m) }
func (m *meteredFile) Release()                             {}

func TestLargeRegionsAreSplicedAndSmallOnesGathered(t *testing.T) {
	content := make([]byte, 9<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	path := filepath.Join(t.TempDir(), "segment")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	sizes := []int{100, 8 << 20, 0, minSendfileBytes - 1, minSendfileBytes}

	for name, on := range map[string]network.Network{"tcp": network.TCP{}, "refused": network.TCP{}, "memory": network.NewMemory().Host("a")} {
		file, err := os.Open(path)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, file.Close()) })
		source := &meteredFile{File: file, offered: file}
		if name == "refused" { // for a directory, sendfile gives EINVAL
			source.offered, err = os.Open(filepath.Dir(path))
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, source.offered.Close()) })
		}
		f := startOn(t, on, func(_ context.Context, id int32, _ []byte, reply *protocol.Reply) (Finish, error) {
			response := &kmsg.FetchResponse{Version: 11, Topics: make([]kmsg.FetchResponseTopic, 1)}
			var regions []protocol.Region
			for i, size := range sizes {
				response.Topics[0].Partitions = append(response.Topics[0].Partitions, kmsg.NewFetchResponseTopicPartition())
				regions = append(regions, protocol.Region{Source: source, Position: int64(i * 1001), Size: size})
			}
			return nil, reply.EncodeFetch(id, response, regions)
		})
		conn := f.dial()
		write(t, conn, frameOf(aloneKey, 1, nil))
		_, body := readReply(t, conn)
		response := kmsg.FetchResponse{Version: 11}
		require.NoError(t, response.ReadFrom(body))
		wantCopied := 0
		for i, size := range sizes {
			require.True(t, bytes.Equal(content[i*1001:][:size], response.Topics[0].Partitions[i].RecordBatches), "%s region %d", name, i)
			if size < minSendfileBytes || name != "tcp" || !hasSendfile {
				wantCopied += size
			}
		}
		require.EqualValues(t, wantCopied, source.copiedBytes.Load(), name)
	}
}
