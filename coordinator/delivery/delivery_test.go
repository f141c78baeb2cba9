package delivery

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
)

func TestAcquireModes(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(4, 4, 4, 4, 4, 4)
		a, b := f.member("a"), f.member("b")
		require.Equal(t, "0-7x1", a.fetch(5))
		require.Equal(t, "8-12x1", b.fetchExactly(5))
		request := a.request(100)
		request.BatchSize = 4
		require.Equal(t, "13-15x1 16-19x1 20-23x1", f.describe(a.send(request)))
		require.Empty(t, b.fetch(100))
	})
}

func TestAcceptReleaseAndReject(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(2, 2, 2)
		a, b := f.member("a"), f.member("b")
		require.Equal(t, "0-5x1", a.fetch(10))
		a.ack(0, 5, ackRelease, ackAccept, ackReject, ackGap, ackRelease, ackRelease)
		f.log.produce(1)
		require.Equal(t, "0-0x2 4-5x2 6-6x1", b.fetch(10))
	})
}

func TestAFaultyAcknowledgementChangesNothing(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(3, 3)
		a, b := f.member("a"), f.member("b")
		require.Equal(t, "0-2x1 3-5x1", a.fetch(1)+" "+b.fetch(1))
		good := acks(0, 0, ackAccept)
		for name, test := range map[string]struct {
			batch ackBatch
			want  error
		}{
			"another member's": {acks(2, 3, ackAccept), kerr.InvalidRecordState},
			"twice":            {acks(0, 1, ackAccept), kerr.InvalidRecordState},
			"never delivered":  {acks(1, math.MaxInt64, ackAccept), kerr.InvalidRequest},
			"backwards":        {acks(2, 1, ackAccept), kerr.InvalidRequest},
			"out of order":     {acks(-1, 1, ackAccept), kerr.InvalidRequest},
			"no type":          {acks(1, 2), kerr.InvalidRequest},
			"too many types":   {acks(1, 2, 1, 1, 1), kerr.InvalidRequest},
			"unknown type":     {acks(1, 2, 5), kerr.InvalidRequest},
		} {
			require.Equal(t, test.want, a.tryAck(good, test.batch), name)
		}
		undeclared := a.ackRequest(acks(0, 2, ackRenew))
		undeclared.IsRenewAck = false
		require.Equal(t, kerr.InvalidRequest, a.sendAck(undeclared))
		a.ack(0, 2, ackAccept)
		a.ack(0, 2, ackAccept)
	})
}

func TestLocksRunOutUnlessRenewed(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(4)
		a, b := f.member("a"), f.member("b")
		began := time.Now()
		require.Equal(t, "0-3x1", a.fetch(10))
		pass(lockDuration / 2)
		a.ack(2, 3, ackRenew)

		waiting := b.request(10)
		waiting.MaxWaitMillis = 60_000
		require.Equal(t, "0-1x2", f.describe(b.send(waiting)))
		require.Equal(t, lockDuration, time.Since(began))
		require.Equal(t, kerr.InvalidRecordState, a.tryAck(acks(0, 1, ackAccept)))

		f.settings.MayRenew = false
		require.Equal(t, kerr.InvalidRecordState, a.tryAck(acks(2, 3, ackRenew)))
		pass(lockDuration / 2)
		require.Equal(t, "2-3x2", b.fetch(10))
	})
}

func TestFailingRecordsAreIsolatedAndThenGivenUp(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(4)
		a := f.member("a")
		for _, want := range []string{"0-3x1", "0-3x2", "0-3x3"} {
			require.Equal(t, want, a.fetch(10))
			a.ack(0, 3, ackRelease)
		}
		f.log.produce(1)
		require.Equal(t, "0-1x4", a.fetch(10))
		require.Equal(t, "2-3x4", a.fetch(10))
		a.ack(0, 3, ackRelease, ackRelease, ackAccept, ackAccept)
		require.Equal(t, "0-0x5", a.fetch(10))
		a.ack(0, 0, ackRelease)
		require.Equal(t, "1-1x5", a.fetch(10))
		pass(lockDuration)
		require.Equal(t, "4-4x1", a.fetch(10))
	})
}

func TestRedeliveryHalvesTheRangeThatWasFirstAcquired(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(slices.Repeat([]int{1}, 200)...)
		a := f.member("a")
		for _, want := range []string{"0-199x1", "0-199x2", "0-199x3"} {
			require.Equal(t, want, a.fetch(500))
			a.ack(0, 199, ackRelease)
		}
		require.Equal(t, "0-99x4", a.fetch(500))
		require.Equal(t, "100-199x4", a.fetch(500))
	})
}

func TestRangesComeBackWholeAndApart(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(1, 1, 1, 1, 1, 1)
		a := f.member("a")
		require.Equal(t, "0-2x1 3-5x1", a.fetch(3)+" "+a.fetch(3))
		a.ack(0, 5, ackRelease)
		require.Equal(t, "0-2x2 3-5x2", a.fetch(10))
		a.ack(0, 5, ackRelease)
		require.Equal(t, "0-2x3", a.fetch(1))
		require.Equal(t, "3-4x3", a.fetchExactly(2))
	})
}

func TestTheFirstUnfinishedRecordBoundsTheWindow(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.settings.MaxLocks = 5
		f.log.produce(3, 3, 3)
		f.log.append(batchOf(record.NoProducer, 2*maxOvershoot, 0))
		a := f.member("a")
		require.Equal(t, "0-5x1", a.fetch(100))
		a.ack(1, 5, ackAccept)
		require.Empty(t, a.fetch(100))
		a.ack(0, 0, ackAccept)
		require.Equal(t, "6-10x1", a.fetchExactly(100))
		a.ack(6, 10, ackAccept)
		require.Equal(t, "11-10015x1", a.fetch(100))
	})
}

func TestByteLimits(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(1, 1, 1, 1)
		a, size := f.member("a"), int32(len(f.log.batches[0]))
		fetch := func(minBytes, maxBytes int32) (string, time.Duration) {
			request, began := a.request(100), time.Now()
			request.MinBytes, request.MaxBytes = minBytes, maxBytes
			return f.describe(a.send(request)), time.Since(began)
		}
		for _, test := range []struct {
			minBytes, maxBytes int32
			want               string
			wait               time.Duration
		}{{0, 1, "0-0x1", 0}, {2 * size, 3*size - 1, "1-2x1", 0}, {size + 1, 1 << 20, "3-3x1", 100 * time.Millisecond}} {
			got, waited := fetch(test.minBytes, test.maxBytes)
			require.Equal(t, []any{test.want, test.wait}, []any{got, waited})
		}
	})
}

func TestAWaitingFetchWakesOnAppend(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		time.AfterFunc(10*time.Millisecond, func() { f.log.produce(1) })
		began := time.Now()
		require.Equal(t, "0-0x1", f.member("a").fetch(10))
		require.Equal(t, 10*time.Millisecond, time.Since(began))
	})
}

func TestPartitionsTakeTurnsAtTheLimit(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.logs[0].produce(1, 1, 1)
		f.logs[1].produce(2, 2, 2)
		a := f.member("a")
		var got []string
		for turn := range 4 {
			request := a.request(1)
			request.Topics[0].Partitions = []kmsg.ShareFetchRequestTopicPartition{{Partition: 0}, {Partition: 1}}
			if turn == 0 {
				request.MaxWaitMillis, request.MinBytes = 1, 1<<20 // until both have loaded
			}
			got = append(got, f.describe(a.send(request)))
		}
		require.Equal(t, []string{"0-0x1", "0-1x1", "1-1x1", "2-3x1"}, got)
	})
}

func TestTheStartIsChosenOnceForAllLeaders(t *testing.T) {
	for startAt, want := range map[time.Duration]string{0: "2-2x1", 90 * time.Minute: "1-2x1", time.Minute: "2-2x1"} {
		scenario(t, func(t *testing.T, f *fixture) {
			for range 2 {
				f.log.produce(1)
				pass(time.Hour)
			}
			if f.startAt = time.Now().Add(-startAt).UnixMilli(); startAt == 0 {
				f.startAt = Latest
			}
			a := f.member("a")
			a.fetch(10)
			f.log.produce(1)
			f.startAt = Latest
			f.elect(1)
			require.Equal(t, want, a.fetch(10))
		})
	}
}

func TestRecordsThatTheLogLostArePassedOver(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(2, 2, 2, 2, 2)
		a := f.member("a")
		require.Equal(t, "0-5x1", a.fetch(6))
		a.ack(1, 5, ackRelease)
		f.log.start, f.log.batches = 3, slices.Delete(f.log.batches, 2, 4)[1:] // retention, and compaction of 4 to 7
		require.Equal(t, "3-3x2 8-9x1", a.fetch(10))
		a.ack(0, 3, ackAccept)
	})
}

func TestIsolationLevels(t *testing.T) {
	for committedOnly, want := range map[bool]string{true: "2-7x1", false: "0-7x1"} {
		scenario(t, func(t *testing.T, f *fixture) {
			f.settings.CommittedOnly = committedOnly
			transactional := record.Header{ProducerID: 7, Transactional: true}
			f.log.append(batchOf(transactional, 2, 1))
			f.log.produce(2)
			f.log.append(record.NewMarkerBatch(record.Marker{ProducerID: 7}, 0))
			f.log.append(batchOf(transactional, 2, 1))
			f.log.append(record.NewMarkerBatch(record.Marker{ProducerID: 7, Commit: true}, 0))
			f.log.aborted = []AbortedTransaction{{ProducerID: 7}}
			require.Equal(t, want, f.member("a").fetch(10))
		})
	}
}

func TestANewLeaderOffersWhatWasNotConfirmed(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(6)
		a := f.member("a")
		a.fetch(10)
		a.ack(1, 3, ackAccept, ackRelease, ackReject)

		f.stateLog.Hold()
		outcome := make(chan error, 1)
		go func() { outcome <- a.tryAck(acks(4, 4, ackAccept)) }()
		synctest.Wait()
		require.Empty(t, outcome, "it is not confirmed before it is replicated")
		f.elect(2)
		require.Equal(t, kerr.NotLeaderForPartition, <-outcome)
		require.Equal(t, "NOT_LEADER_FOR_PARTITION", a.fetch(10))
		require.Empty(t, f.log.watchers)

		f.failOverState()
		f.elect(1)
		require.Equal(t, "0-0x1 2-2x2 4-5x1", a.fetch(10))
	})
}

func TestAcknowledgementsRideOutACoordinatorFailover(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(2)
		a := f.member("a")
		a.fetch(10)
		f.stateLog.Hold()
		time.AfterFunc(time.Second, f.failOverState)
		a.ack(0, 0, ackAccept)

		f.stateLog.Hold()
		require.Equal(t, kerr.CoordinatorNotAvailable, a.tryAck(acks(1, 1, ackAccept)))
		require.Empty(t, a.fetch(10))
		f.failOverState()
		pass(time.Second)
		require.Equal(t, "1-1x1", a.fetch(10))
	})
}

func TestAlteredOffsetsReachALeaderThatStillHasASession(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(3)
		hung := f.member("hung")
		hung.fetch(10)
		hung.ack(0, 2, ackAccept)
		f.setStart(5, 1)
		a := f.member("a")
		a.fetch(0)
		synctest.Wait()
		require.Equal(t, "1-2x1", a.fetch(10))
	})
}
