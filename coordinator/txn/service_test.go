package txn

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func TestMarkersGoToEachLeader(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.moveLeader(orders1, 2)
		producer := f.commit(f.begin(orders1, orders0))
		require.Equal(t, Producer{100, 1}, producer)
		require.ElementsMatch(t, []string{
			"orders-0 on 1: 100/1 commit=true v2 coordinator=1", "orders-1 on 2: 100/1 commit=true v2 coordinator=1",
		}, f.written())
		require.Equal(t, "CompleteCommit", f.state())

		require.NoError(t, f.add(producer, orders0))
		_, err := f.End(t.Context(), testID, producer, false, Explicit)
		require.NoError(t, err)
		require.Equal(t, []string{"orders-0 on 1: 100/1 commit=false v0 coordinator=1"}, f.written())
	})
}

func TestNoMarkerOrReplyBeforeTheDecisionIsReplicated(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		producer := f.begin(orders0)
		f.log.Hold()
		_, err := f.End(t.Context(), testID, producer, true, V2)
		require.ErrorIs(t, err, kerr.CoordinatorNotAvailable)
		require.Empty(t, f.written())

		f.failOver(f.log.Committed())
		require.Equal(t, "Ongoing", f.state())
		_, err = f.End(t.Context(), testID, producer, false, V2)
		require.NoError(t, err)
		require.Equal(t, []string{"orders-0 on 1: 100/1 commit=false v2 coordinator=2"}, f.written())
	})
}

func TestTheNextCoordinatorFinishesTheMarkers(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.refuseMarkers(kerr.NotEnoughReplicas)
		first := f.begin(orders0)
		second := f.commit(first)
		time.Sleep(time.Hour)
		require.Equal(t, "PrepareCommit", f.state(), "a decision does not time out")

		f.Resign(0, f.epoch)
		f.refuseMarkers(nil)
		time.Sleep(time.Minute)
		require.Empty(t, f.written())
		f.failOver(f.log)
		require.Equal(t, []string{"orders-0 on 1: 100/1 commit=true v2 coordinator=2"}, f.written())
		require.Equal(t, second, f.commit(first), "a retry gets the recorded outcome")
		require.Empty(t, f.written())
	})
}

func TestMarkersFollowANewLeaderAtOnce(t *testing.T) {
	for name, failure := range map[string]func(context.Context) error{
		"refused":     func(context.Context) error { return kerr.NotLeaderForPartition },
		"unreachable": func(context.Context) error { return io.EOF },
		"silent":      func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		inBubble(t, func(t *testing.T, f *fixture) {
			f.moveLeader(orders1, 2)
			f.answerWith(func(ctx context.Context, brokerID int32) error {
				if brokerID == 2 {
					return failure(ctx)
				}
				return nil
			})
			f.commit(f.begin(orders0, orders1))
			time.Sleep(10 * time.Second)
			require.Len(t, f.written(), 1, name)
			f.cluster.Apply(&metadata.BrokerRecord{Broker: metadata.Broker{ID: 2, Fenced: true}})
			f.moveLeader(orders1, -1)
			require.Empty(t, f.written(), name)
			f.moveLeader(orders1, 3)
			require.Equal(t, []string{"orders-1 on 3: 100/1 commit=true v2 coordinator=1"}, f.written(), name)
			require.Equal(t, "CompleteCommit", f.state(), name)
		})
	}
}

func TestADeletedTopicNeedsNoMarker(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.refuseMarkers(kerr.UnknownTopicOrPartition)
		f.commit(f.begin(orders0))
		require.Equal(t, "PrepareCommit", f.state())
		f.cluster.DeleteTopic("orders")
		require.Equal(t, "CompleteCommit", f.state())
	})
}

func TestCompletionOutlastsAFailingLog(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.answerWith(func(context.Context, int32) error { f.log.FailAppends(kerr.NotEnoughReplicas); return nil })
		f.commit(f.begin(orders0))
		time.Sleep(time.Minute)
		require.Equal(t, "PrepareCommit", f.state())
		f.log.FailAppends(nil)
		time.Sleep(maxRetryBackoff)
		require.Equal(t, "CompleteCommit", f.state())
		require.Len(t, f.written(), 1)
	})
}

func TestRequestsAreHeldWhileMarkersLand(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		const replication = 3 * time.Millisecond
		f.answerWith(func(context.Context, int32) error { time.Sleep(replication); return nil })
		producer, start := f.begin(orders0), time.Now()
		for range 10 {
			producer = f.commit(producer)
			require.NoError(t, f.add(producer, orders0))
		}
		require.Equal(t, 10*replication, time.Since(start))

		f.refuseMarkers(kerr.NotEnoughReplicas)
		producer, start = f.commit(producer), time.Now()
		require.ErrorIs(t, f.add(producer, orders0), kerr.ConcurrentTransactions)
		require.Equal(t, maxMarkerWait, time.Since(start))
	})
}

func TestALoneBrokerEndsOnlyAfterItsMarkers(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.cluster.Apply(&metadata.BrokerRecord{Broker: metadata.Broker{ID: 1}})
		f.answerWith(func(context.Context, int32) error { time.Sleep(time.Millisecond); return nil })
		f.commit(f.begin(orders0))
		require.Len(t, f.written(), 1)
	})
}

func TestANewProducerAbortsAndFencesTheOld(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		zombie := f.begin(orders0)
		successor := f.begin(orders1)
		require.Equal(t, Producer{100, 2}, successor)
		require.Equal(t, []string{"orders-0 on 1: 100/1 commit=false v2 coordinator=1"}, f.written())

		records := len(f.log.Batches())
		_, initErr := f.InitProducer(t.Context(), testID, zombie, testTimeoutMs)
		_, endErr := f.End(t.Context(), testID, zombie, true, V2)
		_, oldEndErr := f.End(t.Context(), testID, zombie, false, Explicit)
		for _, err := range []error{initErr, endErr, oldEndErr, f.add(zombie, orders0)} {
			require.ErrorIs(t, err, kerr.ProducerFenced)
		}
		require.Len(t, f.log.Batches(), records)
	})
}

func TestARetriedEpochBumpSurvivesAFailover(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		first := f.init(NoProducer)
		second := f.init(first)
		f.failOver(f.log)
		require.Equal(t, second, f.init(first))
	})
}

func TestTimeoutAbortsEvenAcrossAFailover(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		producer := f.begin(orders0)
		time.Sleep(50 * time.Second)
		producer = f.commit(producer)
		require.NoError(t, f.add(producer, orders0))
		f.written()

		time.Sleep(30 * time.Second)
		require.NoError(t, f.add(producer, orders1))
		f.failOver(f.log)
		time.Sleep(30*time.Second - time.Millisecond)
		require.Equal(t, "Ongoing", f.state())
		time.Sleep(time.Millisecond)
		require.Equal(t, "CompleteAbort", f.state())
		require.Len(t, f.written(), 2)
		require.ErrorIs(t, f.add(producer, orders0), kerr.ProducerFenced)
		require.Equal(t, Producer{100, 2}, f.init(producer), "the producer can carry on")
	})
}

func TestIdleIDsExpire(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		producer := f.init(NoProducer)
		time.Sleep(idExpiration - time.Second)
		require.Equal(t, "Empty", f.state())
		time.Sleep(time.Hour)
		f.failOver(f.log)
		require.Equal(t, "TRANSACTIONAL_ID_NOT_FOUND", f.state())
		require.ErrorIs(t, f.add(producer, orders0), kerr.InvalidProducerIDMapping)
		require.Equal(t, Producer{200, 0}, f.init(producer))

		f.refuseMarkers(kerr.NotEnoughReplicas)
		f.options.IDExpiration = time.Minute
		f.commit(f.begin(orders0))
		time.Sleep(2 * time.Hour)
		require.Equal(t, "PrepareCommit", f.state(), "an unfinished transaction never expires")
	})
}

// beginAtLastEpoch opens a transaction that cannot end without a new producer id.
func (f *fixture) beginAtLastEpoch() Producer {
	t := unknownTransaction
	t.producer, t.timeoutMs = Producer{7, lastUsableEpoch}, testTimeoutMs
	require.NoError(f.t, f.runtime.Do(f.t.Context(), 0, func(s *shard, op *coordinator.Op) error { return s.store(op, testID, t) }))
	require.NoError(f.t, f.add(t.producer, orders0))
	return t.producer
}

func TestEpochExhaustion(t *testing.T) {
	aborted := []string{"orders-0 on 1: 7/32767 commit=false v2 coordinator=1"}
	inBubble(t, func(t *testing.T, f *fixture) {
		last := f.beginAtLastEpoch()
		require.Equal(t, Producer{100, 0}, f.commit(last))
		require.Equal(t, []string{"orders-0 on 1: 7/32767 commit=true v2 coordinator=1"}, f.written())
		f.failOver(f.log)
		require.Equal(t, Producer{100, 0}, f.commit(last), "a retry")
		require.NoError(t, f.add(Producer{100, 0}, orders0))
	})
	inBubble(t, func(t *testing.T, f *fixture) {
		last := f.beginAtLastEpoch()
		time.Sleep(time.Minute)
		require.Equal(t, aborted, f.written())
		require.Equal(t, Producer{100, 0}, f.init(last))
	})
	inBubble(t, func(t *testing.T, f *fixture) {
		f.beginAtLastEpoch()
		require.Equal(t, Producer{100, 1}, f.init(NoProducer))
		require.Equal(t, aborted, f.written())
	})
	inBubble(t, func(t *testing.T, f *fixture) {
		last := f.beginAtLastEpoch()
		_, err := f.End(t.Context(), testID, last, true, Explicit)
		require.NoError(t, err)
		for range 3 {
			require.Equal(t, Producer{100, 0}, f.init(last))
		}
	})
}

func TestWhateverOpensCanEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.failOver(&coordinatortest.Log{Limit: 400})
		producer := f.beginAtLastEpoch()
		var err error
		for index := int32(0); err == nil; index++ {
			err = f.add(producer, protocol.TopicPartition{Topic: "orders", Partition: index})
		}
		require.ErrorIs(t, err, kerr.UnknownServerError)
		f.commit(producer)
		require.Equal(t, "CompleteCommit", f.state())
	})
}

func TestInvalidArguments(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		for _, c := range []struct {
			id        string
			timeoutMs int32
			want      error
		}{
			{"", 0, kerr.InvalidRequest},
			{strings.Repeat("x", math.MaxInt16+1), 1, kerr.InvalidRequest},
			{"x", 0, kerr.InvalidTransactionTimeout},
			{"x", 900_001, kerr.InvalidTransactionTimeout},
		} {
			_, err := f.InitProducer(t.Context(), c.id, NoProducer, c.timeoutMs)
			require.ErrorIs(t, err, c.want)
		}
		require.Empty(t, f.log.Batches())
	})
}

func TestAddOrVerifyTrustsOnlyAClearAnswer(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		e := AddPartitionsRequest{TransactionalID: testID, Producer: f.begin(orders0), Partitions: []protocol.TopicPartition{orders0, orders1}, VerifyOnly: true}
		refusals := f.AddOrVerify(t.Context(), e)
		require.NoError(t, refusals[orders0])
		require.ErrorIs(t, refusals[orders1], kerr.TransactionAbortable)

		f.moveLeader(protocol.TopicPartition{Topic: protocol.TransactionStateTopic}, 2)
		for want, response := range map[error]*kmsg.AddPartitionsToTxnResponse{
			kerr.NetworkException:        nil,
			kerr.CoordinatorNotAvailable: {},
			kerr.InvalidTxnState:         {ErrorCode: kerr.ClusterAuthorizationFailed.Code},
		} {
			f.options.Send = func(context.Context, int32, kmsg.Request) (kmsg.Response, error) {
				if response == nil {
					return nil, errors.New("connection refused")
				}
				return response, nil
			}
			require.ErrorIs(t, f.AddOrVerify(t.Context(), e)[orders0], want)
		}
	})
}
