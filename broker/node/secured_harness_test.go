package node

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wire"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	alicePassword = "alice-hunter2"
	withSASL      = "listeners=SASL_PLAINTEXT://lone:9092"
	withACLs      = "authorizer.class.name=" + config.StandardAuthorizer
)

// lone is a cluster of one on an in-memory network and disk, with the user alice.
type lone struct {
	*Node
	t    testing.TB
	logs *observer.ObservedLogs
}

func tryLone(t testing.TB, fs vfs.FS, settings ...string) (*lone, error) {
	var entries []config.Entry
	for _, setting := range append([]string{"listeners=PLAINTEXT://lone:9092", "log.dirs=data", "offsets.topic.num.partitions=1"}, settings...) {
		name, value, _ := strings.Cut(setting, "=")
		entries = append(entries, config.Entry{Name: name, Value: value, Origin: "the test"})
	}
	values, _, err := config.Load(entries)
	if err != nil {
		return nil, err
	}
	core, logs := observer.New(zap.DebugLevel)
	n, err := Start(t.Context(), Options{
		Settings: values, FS: fs, Network: network.NewMemory().Host("lone"), Logger: zap.New(core), Users: []auth.User{{Name: "alice", Password: alicePassword}},
	})
	if err == nil {
		t.Cleanup(func() { require.NoError(t, n.Close()) })
	}
	return &lone{n, t, logs}, err
}

func startLone(t testing.TB, settings ...string) *lone {
	l, err := tryLone(t, vfs.NewMem(), settings...)
	require.NoError(t, err)
	return l
}

func (l *lone) dialSocket() net.Conn {
	socket, err := l.Network.Dial(l.t.Context(), "lone:9092")
	require.NoError(l.t, err)
	l.t.Cleanup(func() { socket.Close() })
	return socket
}

func (l *lone) dial() *wire.Conn { return wire.NewConn(l.dialSocket(), "test") }

// logText returns everything that the node has logged, fields and all.
func (l *lone) logText() string {
	var text strings.Builder
	for _, entry := range l.logs.All() {
		line, err := zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()).EncodeEntry(entry.Entry, entry.Context)
		require.NoError(l.t, err)
		text.WriteString(line.String())
	}
	return text.String()
}

func answerTo[Response kmsg.Response](l *lone, conn *wire.Conn, request kmsg.Request) Response {
	l.t.Helper()
	response, err := conn.Do(l.t.Context(), request)
	require.NoError(l.t, err)
	return response.(Response)
}

// logIn returns the last answer of the exchange.
func (l *lone) logIn(conn *wire.Conn, mechanism sasl.Mechanism) (answer *kmsg.SASLAuthenticateResponse) {
	require.Zero(l.t, answerTo[*kmsg.SASLHandshakeResponse](l, conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}).ErrorCode)
	session, message, err := mechanism.Authenticate(l.t.Context(), "")
	for done := false; err == nil && !done; done, message, err = session.Challenge(answer.SASLAuthBytes) {
		if answer = answerTo[*kmsg.SASLAuthenticateResponse](l, conn, &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message}); answer.ErrorCode != 0 {
			return answer
		}
	}
	require.NoError(l.t, err)
	return answer
}

func isServed(ctx context.Context, conn *wire.Conn) bool {
	_, err := conn.Do(ctx, kmsg.NewPtrMetadataRequest())
	return err == nil
}
