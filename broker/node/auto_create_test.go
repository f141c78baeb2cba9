package node

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wire"
)

func TestAnAutoCreatedTopicIsUnknownOnceMoreToAPromptQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLone(t)
		ask := func(conn *wire.Conn, topic string) error {
			request := &kmsg.MetadataRequest{Version: 6, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
			return kerr.ErrorForCode(answerTo[*kmsg.MetadataResponse](l, conn, request).Topics[0].ErrorCode)
		}
		conn := l.dial()
		require.ErrorIs(t, ask(conn, "prompt"), kerr.UnknownTopicOrPartition)
		require.NoError(t, ask(l.dial(), "prompt"), "another connection")
		require.ErrorIs(t, ask(conn, "prompt"), kerr.UnknownTopicOrPartition)
		require.NoError(t, ask(conn, "prompt"), "a client that polls")

		require.ErrorIs(t, ask(conn, "patient"), kerr.UnknownTopicOrPartition)
		time.Sleep(80 * time.Millisecond) // the least that Java's client backs off
		require.NoError(t, ask(conn, "patient"))
	})
}
