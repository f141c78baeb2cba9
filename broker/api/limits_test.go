package api

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func TestARequestIsWeighedByItsEntries(t *testing.T) {
	weigh := func(limits Limits, request kmsg.Request, cutBytes int) (int, error) {
		frame := kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)[protocol.SizePrefixBytes:]
		conn := &connection{call: call{broker: &Services{Limits: limits}, route: routes[request.Key()]}}
		conn.call.header.Key, conn.call.header.Version = request.Key(), request.GetVersion()
		return conn.Weigh(frame[:len(frame)-cutBytes])
	}
	request := &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Partitions: make([]int32, 999)}}}
	bytes, err := weigh(Limits{elements: 1000}, request, 0)
	require.NoError(t, err)
	require.Equal(t, len(request.AppendTo(nil))+1000*bytesPerElement, bytes)
	_, err = weigh(Limits{elements: 999}, request, 0)
	require.ErrorContains(t, err, "1000 entries")
	_, err = weigh(Limits{elements: 1000}, request, 8)
	require.ErrorContains(t, err, "cannot be parsed")

	plan := &kmsg.SyncGroupRequest{GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
		{MemberAssignment: make([]byte, 1<<20)},
	}}
	bytes, err = weigh(Limits{elements: 1}, plan, 0)
	require.NoError(t, err, "bytes are not entries")
	require.Less(t, bytes, 2<<20)
}

func TestOffsetsAreAnsweredOnlySoOften(t *testing.T) {
	topic := kmsg.OffsetFetchRequestGroupTopic{Topic: "t", Partitions: []int32{0, 0, 0, 1}}
	request := &kmsg.OffsetFetchRequest{Groups: slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "all"}}, 100)}
	request.Groups = append(request.Groups, kmsg.OffsetFetchRequestGroup{
		Group: "some", Topics: []kmsg.OffsetFetchRequestGroupTopic{topic, {Topic: "t", Partitions: []int32{0, 0, 1}}},
	})
	routes[request.Key()].dropRepeats(request)
	require.Len(t, request.Groups, maxMentions+1)
	require.Equal(t, []kmsg.OffsetFetchRequestGroupTopic{topic, {Topic: "t", Partitions: []int32{0, 1}}},
		request.Groups[maxMentions].Topics)
}
