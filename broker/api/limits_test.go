package api

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEntriesAreCountedAtEveryDepth(t *testing.T) {
	request := &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Partitions: make([]int32, 9)}}}
	limits := Limits{elements: 10}
	require.NoError(t, limits.checkElements(request, 100))
	request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{})
	require.ErrorContains(t, limits.checkElements(request, 100), "11 entries")
	require.NoError(t, limits.checkElements(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: make([]byte, 99)}, 100), "bytes are not entries")
}

func TestOffsetsAreAnsweredOnlySoOften(t *testing.T) {
	topic := kmsg.OffsetFetchRequestGroupTopic{Topic: "t", Partitions: []int32{0, 0, 0, 1}}
	request := &kmsg.OffsetFetchRequest{Groups: slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "all"}}, 100)}
	request.Groups = append(request.Groups, kmsg.OffsetFetchRequestGroup{Group: "some", Topics: []kmsg.OffsetFetchRequestGroupTopic{topic, {Topic: "t", Partitions: []int32{0, 0, 1}}}})
	dropRepeats(request)
	require.Len(t, request.Groups, maxMentions+1)
	require.Equal(t, []kmsg.OffsetFetchRequestGroupTopic{topic, {Topic: "t", Partitions: []int32{0, 1}}}, request.Groups[maxMentions].Topics)
}
