package client

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/doctor"
)

func testStreamsGroup(s shell) {
	wide, narrow, group, client := s.topic(2), uniqueName(), uniqueName(), s.client()
	s.fill(wide, 0, 10, 1, "-p", "1")
	s.ok("group", "seek", group, "--topic", wide, "--to", "4")
	s.ok("group", "alter", group, "--setting", "streams.initial.rebalance.delay.ms=0", "--setting", "streams.assignment.interval.ms=0")
	none := []kmsg.TaskIDs{}
	join := &kmsg.StreamsGroupHeartbeatRequest{
		Group: group, MemberID: "thread", ProcessID: new("process"), ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		UserEndpoint: &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "app", Port: 80},
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{
			SubtopologyID: "0", SourceTopics: []string{wide, narrow}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: group + "-changelog"}},
		}}},
	}
	coordinator := client.Broker(int(kadm.NewClient(client).FindGroupCoordinators(s.Context(), group)[group].NodeID))
	joinUntil := func(subtopologies int) {
		s.eventually(func(t *assert.CollectT) {
			joined, err := join.RequestWith(s.Context(), coordinator)
			require.NoError(t, err)
			require.Zero(t, joined.ErrorCode)
			require.Len(t, joined.ActiveTasks, subtopologies)
		})
	}

	joinUntil(0)
	require.Regexp(s, narrow+` +source +missing`, s.ok("group", "describe", group))
	require.Equal(s, []string{`the source topic "` + narrow + `" is missing`}, s.examine(wide)[doctor.UnreadyTopology].Evidence)

	s.ok("topic", "create", narrow, "--partitions", "1")
	joinUntil(1)
	described := s.awaitGroup(group, func(g tools.Group) bool { return g.State == "Stable" })
	require.Equal(s, tools.StreamsGroup, described.Type)
	require.Equal(s, map[string][]int32{wide: {0, 1}, narrow: {0}}, described.Members[0].Assignment)
	require.EqualValues(s, 6, described.Lag)
	require.Regexp(s, `#1 +process +app:80 +0_0 0_1 +-`, s.ok("group", "describe", group))
	require.NotContains(s, s.examine(wide), doctor.UnreadyTopology)
	s.fails(exitFailure, "stop its consumers first", "group", "seek", group, "--to", "start")
}
