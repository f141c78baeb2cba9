package conformance

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("fetch sessions",
		suite.Wire("lists every partition without a session", fetchesWithoutSession, kmsg.Fetch).From(7),
		suite.Wire("sends only what changed", sendsOnlyChanges, kmsg.Fetch).From(7),
		suite.Wire("adds and forgets partitions", editsSession, kmsg.Fetch).From(7),
		suite.Wire("takes turns under a byte limit", takesTurns, kmsg.Fetch).From(7),
		suite.Wire("checks the id and epoch", checksSession, kmsg.Fetch).From(7),
		suite.Wire("repeats errors", repeatsErrors, kmsg.Fetch).From(7),
		suite.Wire("refuses a switch between names and ids", refusesIDSwitch),
	)
}

// session is the client's side of a fetch session on one topic.
type session struct {
	t         *suite.T
	topic     suite.Topic
	id, epoch int32
}

func openSession(t *suite.T, topic suite.Topic, req *kmsg.FetchRequest) *session {
	req.SessionEpoch = 0
	s := &session{t: t, topic: topic, id: suite.Do(t, req).SessionID}
	if s.id == 0 {
		t.Missing("the broker opens no fetch session")
	}
	t.Cleanup(func() { suite.Do(t.Dial(), s.at(-1)) })
	return s
}

// at returns a request in the session that adds or moves the given partitions.
func (s *session) at(epoch int32, moved ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	req := suite.Fetch(s.topic, 0, 0)
	req.SessionID, req.SessionEpoch, req.Topics[0].Partitions = s.id, epoch, moved
	if len(moved) == 0 {
		req.Topics = nil
	}
	return req
}

func (s *session) next(moved ...kmsg.FetchRequestTopicPartition) *kmsg.FetchRequest {
	s.epoch++
	return s.at(s.epoch, moved...)
}

// listed returns the partitions in a reply; with onlyData, those that have records.
func listed(resp *kmsg.FetchResponse, onlyData bool) []int32 {
	var partitions []int32
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if !onlyData || len(p.RecordBatches) > 0 {
				partitions = append(partitions, p.Partition)
			}
		}
	}
	return partitions
}

func fetchesWithoutSession(t *suite.T) {
	resp := suite.OK(t, fetchFirst(t.Topic(3), 3))
	require.Zero(t, resp.SessionID)
	require.Equal(t, []int32{0, 1, 2}, listed(resp, false))
}

func sendsOnlyChanges(t *suite.T) {
	topic := t.Topic(3)
	s := openSession(t, topic, fetchFirst(topic, 3))
	require.Empty(t, suite.OK(t, s.next()).Topics)

	pending := suite.Send(t.Dial(), waiting(s.next(), 1, foreverMs))
	t.Append(topic, 1, suite.NewBatch("a"))
	require.Equal(t, []int32{1}, listed(pending.OK(), false))
	// Until the client moves on, it gets the same records again.
	require.Equal(t, []int32{1}, listed(suite.OK(t, s.next()), true))
	require.Empty(t, suite.OK(t, s.next(suite.FetchPartition(1, 1))).Topics)
}

func editsSession(t *suite.T) {
	topic := t.Topic(2)
	s := openSession(t, topic, fetchFirst(topic, 1))
	require.Equal(t, []int32{1}, listed(suite.OK(t, s.next(suite.FetchPartition(1, 0))), false))

	forget := func(partition int32) *kmsg.FetchRequest {
		req := s.next()
		req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: []int32{partition}}}
		return req
	}
	t.Append(topic, 0, suite.NewBatch("a"))
	require.Empty(t, suite.OK(t, forget(0)).Topics)
	// A session ends with its last partition.
	require.Zero(t, suite.OK(t, forget(1)).SessionID)
	suite.Fails(t, s.next(), kerr.FetchSessionIDNotFound)
}

func takesTurns(t *suite.T) {
	topic := t.Topic(3)
	s := openSession(t, topic, fetchFirst(topic, 3))
	for p := range int32(3) {
		t.Append(topic, p, suite.NewBatch("a"))
	}
	for turn := range int32(5) {
		req := s.next()
		req.MaxBytes = 1
		require.Equal(t, []int32{turn % 3}, listed(suite.OK(t, req), true))
	}
}

func checksSession(t *suite.T) {
	topic := t.Topic(1)
	s := openSession(t, topic, fetchFirst(topic, 1))
	suite.Fails(t, s.at(2), kerr.InvalidFetchSessionEpoch)
	suite.OK(t, s.next())
	suite.Fails(t, s.at(1), kerr.InvalidFetchSessionEpoch)

	// Epoch 0 replaces the session, and -1 closes it.
	replacement := openSession(t, topic, s.at(0, suite.FetchPartition(0, 0)))
	suite.Fails(t, s.next(), kerr.FetchSessionIDNotFound)
	require.Zero(t, suite.OK(t, replacement.at(-1, suite.FetchPartition(0, 0))).SessionID)
	suite.Fails(t, replacement.next(suite.FetchPartition(0, 0)), kerr.FetchSessionIDNotFound)
}

func repeatsErrors(t *suite.T) {
	topic := t.Topic(2)
	s := openSession(t, topic, fetchFirst(topic, 2))
	suite.Fails(t, s.next(suite.FetchPartition(1, 9)), kerr.OffsetOutOfRange)
	suite.Fails(t, s.next(), kerr.OffsetOutOfRange)
	require.Equal(t, []int32{1}, listed(suite.OK(t, s.next(suite.FetchPartition(1, 0))), false))
	suite.Fails(t, s.next(suite.FetchPartition(5, 0)), kerr.UnknownTopicOrPartition)
	suite.Fails(t, s.next(), kerr.UnknownTopicOrPartition)
}

func refusesIDSwitch(t *suite.T) {
	if t.Version(kmsg.Fetch) < firstFetchByID {
		t.Missing("Fetch v%d is not advertised", firstFetchByID)
	}
	topic := t.Topic(1)
	s := openSession(t, topic, fetchFirst(topic, 1))
	suite.SendAt(t, firstFetchByID-1, s.next()).Fails(kerr.FetchSessionTopicIDError)
}
