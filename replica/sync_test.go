package replica

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

// syncBeforeAck turns the setting on for brokers that have no replica yet.
func (s *stage) syncBeforeAck(ids ...int32) {
	for _, id := range ids {
		s.broker(id).options.TopicSettings = func(image *metadata.Image, topic string) TopicSettings {
			settings := testSettings(image, topic)
			settings.Log.SyncBeforeAck = true
			return settings
		}
	}
}

// stallSyncs holds up every sync of a broker until release is called.
func (b *testBroker) stallSyncs() (release func()) {
	released := make(chan struct{})
	b.setFault(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			<-released
		}
		return nil
	})
	return func() {
		close(released)
		synctest.Wait()
	}
}

func writeAcksAll(t *testing.T, p *Partition, header record.Header, value string) Appended {
	appended, err := p.Append(AppendRequest{Batch: batchOf(header, value), RequireMinISR: true, LeaderEpoch: unknown})
	require.NoError(t, err)
	return appended
}

func TestOnlyAcksAllWaitsForTheLeadersSync(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.syncBeforeAck(1)
		leader := s.elect(1)
		write(t, leader, "creates the files")
		release := s.broker(1).stallSyncs()
		write(t, leader, "acks=1")
		assert.EqualValues(t, 2, leader.log().Offsets().HighWatermark)

		answer := awaiting(t.Context(), leader, writeAcksAll(t, leader, record.NoProducer, "acks=all"))
		assert.True(t, isWaiting(answer))
		assert.EqualValues(t, 2, leader.log().Offsets().HighWatermark, "consumers do not see it yet")

		release()
		assert.NoError(t, <-answer)
		assert.EqualValues(t, 3, leader.log().Offsets().HighWatermark)
	})
}

func TestARetryWithAcksAllSyncsItsOriginal(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.syncBeforeAck(1)
		leader, producer := s.elect(1), record.Header{ProducerID: 7}
		_, err := leader.Append(AppendRequest{Batch: batchOf(producer, "a"), LeaderEpoch: unknown})
		require.NoError(t, err)

		release := s.broker(1).stallSyncs()
		answer := make(chan error, 1)
		go func() { answer <- leader.AwaitCommit(t.Context(), writeAcksAll(t, leader, producer, "a")) }()
		assert.True(t, isWaiting(answer))
		release()
		assert.NoError(t, <-answer)
	})
}

func TestAFollowerElectedBeforeItsSyncCommitsAfterIt(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.syncBeforeAck(2)
		writeAcksAll(t, s.elect(1, 2), record.NoProducer, "a")
		synctest.Wait() // until its own fetcher, which would sync, is stuck dialing
		s.fetch(2)
		release := s.broker(2).stallSyncs()
		leader := s.elect(2, 1)
		s.fetch(1)
		synctest.Wait()
		assert.Zero(t, leader.log().Offsets().HighWatermark)

		release()
		assert.EqualValues(t, 1, leader.log().Offsets().HighWatermark)
	})
}
