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

func TestAutoCreationGoesByTheBrokersOwnSettings(t *testing.T) {
	withRoles(t, brokersAndAController(3), nil, func(t *testing.T, c *cluster) {
		c.stop(1)
		c.settings = []string{"num.partitions=4", "default.replication.factor=2"}
		c.start(1)
		for id, want := range map[int32][2]int{1: {4, 2}, 2: {1, 3}} {
			name := "through-" + hostOf(id)
			ask[kmsg.Response](c, id, &kmsg.MetadataRequest{Version: 3, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}})
			partitions := c.nodes[id].Image().Topic(name).Partitions
			require.Equal(t, want, [2]int{len(partitions), len(partitions[0].Replicas)})
		}
	})
}
