package node

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/sample"
)

// These call the handler as the server does, but without its recovery from a panic.

func (l *lone) newHandler(listener string) server.Handler {
	handler, err := l.backend.NewHandler(server.Peer{Listener: listener, Local: &net.TCPAddr{}, Remote: &net.TCPAddr{}})
	require.NoError(l.t, err)
	return handler
}

// dispatch gives up on a request that waits. It reports whether the connection would stay open.
func dispatch(ctx context.Context, handler server.Handler, frame []byte) bool {
	if len(frame) < protocol.FrameHeadBytes-protocol.SizePrefixBytes {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	head := protocol.ParseFrameHead(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame[:4]...))
	if _, err := handler.Admit(head); err != nil {
		return false
	}
	if _, err := handler.Weigh(frame); err != nil || handler.Decode(append([]byte(nil), frame...)) != nil {
		return false
	}
	var reply protocol.Reply
	defer reply.Reset()
	finish, err := handler.Run(ctx, &reply)
	if finish != nil {
		err = finish(ctx, &reply)
	}
	return err == nil
}

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)[protocol.SizePrefixBytes:]
}

// fuzzedRequestsPerNode keeps a node from filling up, or staying without its topic.
const fuzzedRequestsPerNode = 2000

func FuzzRequests(f *testing.F) {
	// The topic's id differs from node to node, so this stands for it in frames.
	placeholder := [16]byte([]byte("the topic's uuid"))
	about := sample.Subject{Topic: orders, TopicID: placeholder, Group: "g", TransactionalID: "x", Batch: sampleBatch(1)}
	for _, served := range api.Served() {
		for version := served.MinVersion; version <= served.MaxVersion; version++ {
			request := sample.Request(kmsg.Key(served.Key), about)
			request.SetVersion(version)
			f.Add(frameOf(request))
		}
	}
	var l *lone
	uses := 0
	f.Cleanup(func() {
		if l != nil {
			require.NoError(f, l.Close())
		}
	})
	f.Fuzz(func(t *testing.T, frame []byte) {
		if uses++; l == nil || uses%fuzzedRequestsPerNode == 0 || l.Image().Broker(l.id) == nil {
			if l != nil {
				require.NoError(t, l.Close())
			}
			l = startFuzzed(t)
		}
		l.t = t
		if l.Image().Topic(orders) == nil {
			dispatch(t.Context(), l.loggedInHandler(), frameOf(sample.Request(kmsg.CreateTopics, about)))
		}
		if topic := l.Image().Topic(orders); topic != nil {
			frame = bytes.ReplaceAll(frame, placeholder[:], topic.ID[:])
		}
		dispatch(t.Context(), l.loggedInHandler(), frame)
		for _, entry := range l.logs.TakeAll() {
			if !strings.Contains(entry.Message, "has been unregistered") { // which a super user may ask for
				require.Less(t, entry.Level, zap.ErrorLevel, "%s %v", entry.Message, entry.ContextMap())
			}
		}
	})
}

// startFuzzed returns a node with every feature on and its coordinators' topics made. It outlives t.
func startFuzzed(t *testing.T) *lone {
	l := startLone(uncleaned{t}, withSASL, withACLs, "allow.everyone.if.no.acl.found=true", "super.users=User:alice", "delegation.token.secret.key=k")
	for _, name := range []string{protocol.OffsetsTopic, protocol.TransactionStateTopic, protocol.ShareStateTopic} {
		require.NoError(t, l.internalTopics.Ensure(t.Context(), name))
	}
	return l
}

type uncleaned struct{ testing.TB }

func (uncleaned) Cleanup(func()) {}

var aliceLogin = [][]byte{
	frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}),
	frameOf(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00alice\x00" + alicePassword)}),
}

func (l *lone) loggedInHandler() server.Handler {
	handler := l.newHandler("SASL_PLAINTEXT")
	for _, frame := range aliceLogin {
		require.True(l.t, dispatch(l.t.Context(), handler, frame))
	}
	return handler
}

func FuzzLogin(f *testing.F) {
	authenticate := func(message string) []byte {
		return frameOf(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(message)})
	}
	const first, final = "n,,n=alice,r=x", "c=biws,r=x,p=AAAA"
	f.Add(aliceLogin[0], aliceLogin[1], aliceLogin[0])
	f.Add(frameOf(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}), []byte("alice\x00alice\x00wrong"), frameOf(kmsg.NewPtrMetadataRequest()))
	f.Add(frameOf(&kmsg.SASLHandshakeRequest{Mechanism: "SCRAM-SHA-256"}), []byte(first), []byte(final))
	f.Add(frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-512"}), authenticate(first+",tokenauth=true"), authenticate(final))
	l := startLone(f, withSASL, "delegation.token.secret.key=k")
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		l.t = t
		defer l.logs.TakeAll()
		ended, cancel := context.WithCancel(t.Context())
		cancel() // which skips the delay after a failure
		handler := l.newHandler("SASL_PLAINTEXT")
		_ = dispatch(ended, handler, a) && dispatch(ended, handler, b) && dispatch(ended, handler, c)
		if handler.IsLoggedIn() {
			require.Contains(t, string(b)+string(c), alicePassword)
		}
	})
}
