package replica

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
)

// putTopics gives a session one partition of each of so many topics, with every field in use.
func putTopics(s *fetchSession, first, count int) (ids []protocol.PartitionID) {
	for n := range count {
		var id protocol.PartitionID
		binary.BigEndian.PutUint32(id.Topic[:], uint32(first+n))
		s.put(&partitionFetchState{partition: &Partition{id: id}}, position{end: 9, FollowerState: FollowerState{1, 2, 3, true}})
		ids = append(ids, id)
	}
	return ids
}

// send plays a leader that holds the given partitions, and answers with a session id.
func send(t *testing.T, s *fetchSession, held map[protocol.UUID]bool, sessionID int32) {
	request := s.nextRequest(1<<20, 7)
	require.LessOrEqual(t, len(request.AppendTo(nil)), protocol.PeerListBytes)
	for _, topic := range request.Topics {
		held[topic.TopicID] = true
	}
	for _, topic := range request.ForgottenTopics {
		delete(held, topic.TopicID)
	}
	s.answered(sessionID)
}

func TestLargeSessionIsToldInRequestsThatFit(t *testing.T) {
	s, held := newFetchSession(1), map[protocol.UUID]bool{}
	first := putTopics(&s, 0, 3500)
	for s.hasUnsent() {
		send(t, &s, held, 1)
	}
	assert.Len(t, held, 3500)

	for _, id := range first {
		s.remove(id)
	}
	putTopics(&s, 3500, 3000)
	for s.hasUnsent() {
		send(t, &s, held, 1)
	}
	assert.Len(t, held, 3000)
	assert.False(t, held[first[0].Topic])
}

func TestPartitionsTakeTurnsAtALeaderThatKeepsNoSession(t *testing.T) {
	s, asked := newFetchSession(1), map[protocol.UUID]bool{}
	putTopics(&s, 0, 3*maxPartitionsPerFetch)
	for range 3 {
		send(t, &s, asked, 0)
	}
	assert.Len(t, asked, 3*maxPartitionsPerFetch)
}
