package fetch

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
)

var testTopicID = protocol.UUID{1}

// requestFor asks for partitions from offset 0, as a consumer.
func requestFor(sessionID, epoch int32, partitions ...int32) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.SessionID, request.SessionEpoch = 18, sessionID, epoch
	topic := kmsg.FetchRequestTopic{TopicID: testTopicID}
	for _, index := range partitions {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.PartitionMaxBytes = index, 1<<20
		topic.Partitions = append(topic.Partitions, partition)
	}
	request.Topics = []kmsg.FetchRequestTopic{topic}
	return request
}

// use makes one request's use of the cache, and returns the session's id.
func use(c *sessionCache, request *kmsg.FetchRequest) (int32, error) {
	s, err := c.checkOut(request)
	if err != nil {
		return 0, err
	}
	c.checkIn(s)
	return s.id, nil
}

func open(t *testing.T, c *sessionCache, sender int32) int32 {
	request := requestFor(0, openingEpoch, 0)
	request.ReplicaState.ID = sender
	id, err := use(c, request)
	require.NoError(t, err)
	return id
}

func TestSessionEpochs(t *testing.T) {
	c := newSessionCache(10)
	id := open(t, &c, replica.Consumer)
	_, err := use(&c, requestFor(id+1, 1))
	assert.ErrorIs(t, err, kerr.FetchSessionIDNotFound)
	_, err = use(&c, requestFor(id, 2))
	assert.ErrorIs(t, err, kerr.InvalidFetchSessionEpoch)
	byName := requestFor(id, 1)
	byName.Version = 12
	_, err = use(&c, byName)
	assert.ErrorIs(t, err, kerr.FetchSessionTopicIDError)

	held, err := c.checkOut(requestFor(id, 1))
	require.NoError(t, err)
	_, err = use(&c, requestFor(id, 2))
	assert.ErrorIs(t, err, kerr.InvalidFetchSessionEpoch, "one request at a time")
	c.checkIn(held)

	held.nextEpoch = math.MaxInt32
	_, err = use(&c, requestFor(id, math.MaxInt32))
	require.NoError(t, err)
	_, err = use(&c, requestFor(id, 1))
	assert.NoError(t, err, "the epoch wraps")
}

func TestSessionEnds(t *testing.T) {
	forgetAll := func(id int32) *kmsg.FetchRequest {
		request := requestFor(id, 1)
		request.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{TopicID: testTopicID, Partitions: []int32{0}}}
		return request
	}
	for name, last := range map[string]func(int32) *kmsg.FetchRequest{
		"when closed":           func(id int32) *kmsg.FetchRequest { return requestFor(id, closingEpoch, 0) },
		"when it becomes empty": forgetAll,
	} {
		c := newSessionCache(10)
		id, err := use(&c, last(open(t, &c, replica.Consumer)))
		require.NoError(t, err, name)
		assert.Zero(t, id, name)
		assert.Empty(t, c.byID, name)
		assert.Zero(t, c.partitions, name)
	}
}

func TestWhoGetsASlotInAFullCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newSessionCache(1)
		require.NotZero(t, open(t, &c, replica.Consumer))
		assert.Zero(t, open(t, &c, replica.Consumer))
		assert.NotZero(t, open(t, &c, 2), "a follower takes a consumer's")
		assert.Zero(t, open(t, &c, 3))
		time.Sleep(abandonedAfter + time.Second)
		assert.NotZero(t, open(t, &c, replica.Consumer), "anyone takes an abandoned one")
		assert.Equal(t, 1, c.partitions)
	})
}

func TestAbandonedSessionsEndThoughTheCacheHasRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newSessionCache(10)
		abandoned, waiting := open(t, &c, replica.Consumer), open(t, &c, replica.Consumer)
		_, err := c.checkOut(requestFor(waiting, 1))
		require.NoError(t, err)
		time.Sleep(abandonedAfter + time.Second)
		open(t, &c, replica.Consumer)
		assert.NotContains(t, c.byID, abandoned)
		assert.Contains(t, c.byID, waiting)
	})
}
