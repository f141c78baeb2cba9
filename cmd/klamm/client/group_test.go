package client

import (
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/doctor"
)

func testSeek(s shell) {
	topic, group := s.topic(2), uniqueName()+"\x1b[2J"
	s.fill(topic, 0, 10, 1, "-p", "0")
	s.fill(topic, 0, 4, 1, "-p", "1")
	s.fails(exitNotFound, "there is no group", "group", "seek", group, "--to", "start")
	committed := func(flags ...string) []int64 {
		s.ok(append([]string{"group", "seek", group}, flags...)...)
		offsets := decode[tools.Group](s, "group", "describe", group).Offsets
		return []int64{offsets[0].Committed, offsets[1].Committed}
	}
	require.Equal(s, []int64{6, 4}, committed("--topic", topic, "--to", "6"))
	require.Equal(s, []int64{6, 4}, committed("--to", "start", "--dry-run"))
	require.Equal(s, []int64{1, 0}, committed("--by", "-5"))
	require.Equal(s, []int64{10, 4}, committed("--by", "9223372036854775807"))
	require.Equal(s, []int64{10, 0}, committed("--to", "1d", "-p", "1"))
	require.Regexp(s, group[:16]+`\\x1b\[2J +classic +Empty +0 +4 +`+topic, s.ok("group", "list"))
	require.Regexp(s, topic+` +1 +0 +4 +4 +-`, s.ok("group", "describe", group))

	s.fails(exitFailure, "beyond the end", "group", "seek", group, "--to", "1772366400000")

	s.begin(uniqueName(), topic, "open", "open", "open")
	require.Equal(s, []int64{12, 2}, committed("--by", "2"))
	require.Equal(s, []int64{13, 3}, committed("--by", "1"), "a step forward never goes back")
	require.Equal(s, []int64{10, 4}, committed("--to", "end"), "the end is before an open transaction")

	s.fails(exitNotFound, "did you mean", "group", "delete", group, group[1:]) // One wrong name deletes nothing.
	s.ok("group", "delete", group, group)
	s.fails(exitNotFound, "there is no group", "group", "describe", group)
}

func testMembers(groupType string) func(shell) {
	return func(s shell) {
		topic, group := s.topic(1), uniqueName()
		s.fill(topic, 0, 10, 1)
		options := []kgo.Opt{kgo.ConsumerGroup(group), kgo.ClientID("app\a"), kgo.AutoCommitInterval(100 * time.Millisecond), kgo.GreedyAutoCommit(), kgo.HeartbeatInterval(200 * time.Millisecond)}
		if groupType == tools.ConsumerGroup {
			options = append(options, kgo.ServerSideBalancer())
		}
		leave := s.join(topic, options...)
		described := s.awaitGroup(group, func(g tools.Group) bool {
			return g.State == "Stable" && len(g.Offsets) == 1 && g.Offsets[0].Committed == 10
		})
		require.Equal(s, groupType, described.Type)
		require.Equal(s, map[string][]int32{topic: {0}}, described.Members[0].Assignment)
		require.Equal(s, tools.GroupOffset{Topic: topic, Committed: 10, EndOffset: 10, Member: described.Members[0].ID}, described.Offsets[0])
		require.Regexp(s, `#1 +app\\a +- +127.0.0.1 +`+topic+":0", s.ok("group", "describe", group))
		s.fails(exitFailure, "stop its consumers first", "group", "seek", group, "--to", "start")
		s.fails(exitFailure, "stop its consumers first", "group", "delete", group)
		require.Empty(s, s.examine(topic))

		leaveToo := s.join(topic, options...)
		s.awaitGroup(group, func(g tools.Group) bool { return g.State == "Stable" && len(g.Members) == 2 })
		idle := s.finding(doctor.IdleMembers, topic)
		require.Equal(s, group, idle.Group)
		require.Contains(s, idle.Evidence, "2 members for 1 partition")

		leave()
		leaveToo()
		s.awaitGroup(group, func(g tools.Group) bool { return len(g.Members) == 0 })
		s.ok("group", "seek", group, "--by", "-3")
		require.EqualValues(s, 3, decode[tools.Group](s, "group", "describe", group).Lag)
	}
}

func testShareGroup(s shell) {
	topic, group := s.topic(1), uniqueName()
	s.fill(topic, 0, 10, 1)
	leave := s.join(topic, kgo.ShareGroup(group))
	described := s.awaitGroup(group, func(g tools.Group) bool { return len(g.Members) == 1 && len(g.Members[0].Assignment) > 0 })
	require.Equal(s, tools.ShareGroup, described.Type)
	require.Equal(s, map[string][]int32{topic: {0}}, described.Members[0].Assignment)
	leave()
	s.awaitGroup(group, func(g tools.Group) bool { return len(g.Members) == 0 })
	s.ok("group", "seek", group, "--topic", topic, "--to", "4")
	require.EqualValues(s, 6, decode[tools.Group](s, "group", "describe", group).Lag)
	s.ok("group", "delete", group)
}
