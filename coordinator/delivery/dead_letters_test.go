package delivery

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

// fakeQueue is a dead-letter topic that takes 10 ms for a write of up to three letters.
type fakeQueue struct {
	mu       sync.Mutex
	isDown   bool
	attempts int
	letters  []string // "offset x deliveries cause"
	offsets  map[int64]bool
}

func (f *fixture) addDeadLetterQueue() *fakeQueue {
	q := &fakeQueue{offsets: map[int64]bool{}}
	f.settings.HasDeadLetterTopic, f.options.WriteDeadLetters = true, q.write
	return q
}

func (q *fakeQueue) setDown(isDown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isDown = isDown
}

func (q *fakeQueue) write(_ context.Context, dead DeadRecords) (end int64, err error) {
	time.Sleep(10 * time.Millisecond)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.attempts++; q.isDown {
		return 0, kerr.NotEnoughReplicas
	}
	room := 3
	for _, run := range dead.Runs {
		for offset := run.First; offset <= run.Last && room > 0; offset, room = offset+1, room-1 {
			cause := map[Cause]string{Rejected: "rejected", DeliveryLimitReached: "limit"}[run.Cause]
			q.letters = append(q.letters, fmt.Sprintf("%dx%d %s", offset, run.DeliveryCount, cause))
			q.offsets[offset], end = true, offset+1
		}
	}
	return end, nil
}

func (f *fixture) storedStart() int64 {
	synctest.Wait()
	items := []share.Item{{PartitionID: protocol.PartitionID{Topic: f.topic}}}
	f.options.State.Summarize(f.t.Context(), "g", items)
	require.NoError(f.t, items[0].Err)
	return items[0].StartOffset
}

func (f *fixture) waitingDeadLetters() (total int64) {
	f.WaitingDeadLetters(func(_ string, _ protocol.PartitionID, records int64) { total += records })
	return total
}

func TestRecordsThatAreGivenUpGetALetter(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		q := f.addDeadLetterQueue()
		f.settings.DeliveryLimit = 2
		f.log.produce(7)
		a := f.member("a")
		a.fetch(10)
		a.ack(0, 6, ackAccept, ackReject, ackGap, ackRelease, ackRelease, ackRelease, ackRelease)
		require.Equal(t, "3-6x2", a.fetch(10))
		a.ack(3, 4, ackReject, ackRelease)
		pass(lockDuration / 2)
		a.ack(6, 6, ackRenew)
		pass(lockDuration/2 + time.Second) // for 5
		a.disconnect()                     // for 6
		pass(time.Second)
		require.Equal(t, []string{"1x1 rejected", "3x2 rejected", "4x2 limit", "5x2 limit", "6x2 limit"}, q.letters)
		require.EqualValues(t, 7, f.storedStart())
		require.Empty(t, f.groups, "the group is let go once its letters are written")
	})
}

func TestARecordGivenUpDuringAWriteGetsItsOwnLetter(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		q := f.addDeadLetterQueue()
		f.log.produce(3)
		a := f.member("a")
		a.fetch(10)
		require.NoError(t, a.tryAck(acks(0, 0, ackReject), acks(2, 2, ackReject)))
		pass(time.Millisecond)
		a.ack(1, 1, ackReject)
		pass(time.Second)
		require.Equal(t, []string{"0x1 rejected", "2x1 rejected", "1x1 rejected"}, q.letters)
	})
}

func TestNoLetterIsWrittenBeforeTheRejectionIsStored(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		q := f.addDeadLetterQueue()
		f.log.produce(1)
		a := f.member("a")
		a.fetch(10)
		f.stateLog.Hold()
		require.Equal(t, kerr.CoordinatorNotAvailable, a.tryAck(acks(0, 0, ackReject)))
		require.Zero(t, q.attempts)
	})
}

func TestRecordsWaitForAQueueThatIsDown(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		q := f.addDeadLetterQueue()
		q.setDown(true)
		f.settings.MaxLocks = 4
		f.log.produce(4, 1)
		a := f.member("a")
		a.fetch(1)
		a.ack(0, 3, ackReject)
		pass(10 * time.Minute)
		require.Empty(t, a.fetch(10), "the limit on locks bounds what waits")
		require.Less(t, q.attempts, 70)
		require.EqualValues(t, 4, f.waitingDeadLetters())

		f.failOverState()
		f.elect(1)
		require.Empty(t, a.fetch(10))
		require.Zero(t, f.storedStart())
		a.disconnect()
		pass(time.Minute)
		q.setDown(false)
		pass(maxDeadLetterBackoff + time.Second)
		require.Equal(t, []string{"0x1 rejected", "1x1 rejected", "2x1 rejected", "3x1 rejected"}, q.letters)
		require.EqualValues(t, 4, f.storedStart())
		require.Empty(t, f.groups)
	})
}

func TestRetentionDoesNotTakeAWaitingRecordsLetter(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		q := f.addDeadLetterQueue()
		q.setDown(true)
		f.log.produce(3, 1)
		a := f.member("a")
		a.fetch(1)
		a.ack(0, 2, ackRelease, ackReject, ackRelease)
		f.log.start, f.log.batches = 3, f.log.batches[1:]
		require.Equal(t, "3-3x1", a.fetch(10))
		q.setDown(false)
		pass(time.Second)
		require.Equal(t, []string{"1x1 rejected"}, q.letters)
		require.EqualValues(t, 3, f.storedStart())
	})
}

func TestWaitingEndsWhenTheOperatorSaysSo(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"the topic is unset":    func(f *fixture) { f.settings.HasDeadLetterTopic = false },
		"the offsets are reset": func(f *fixture) { f.setStart(5, 1) },
	} {
		scenario(t, func(t *testing.T, f *fixture) {
			f.addDeadLetterQueue().setDown(true)
			f.log.produce(1)
			a := f.member("a")
			a.fetch(1)
			a.ack(0, 0, ackReject)
			a.disconnect()
			pass(time.Minute)
			require.NotEmpty(t, f.groups, name)
			end(f)
			pass(2 * maxDeadLetterBackoff)
			require.Empty(t, f.groups, name)
			require.EqualValues(t, 1, f.storedStart(), name)
		})
	}
}
