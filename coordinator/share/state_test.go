package share

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

func drawBatches(t *rapid.T) (batches []StateBatch) {
	next := int64(0)
	for range rapid.IntRange(0, 6).Draw(t, "count") {
		first := next + rapid.Int64Range(0, 3).Draw(t, "gap")
		next = first + rapid.Int64Range(1, 5).Draw(t, "size")
		state := rapid.SampledFrom([]RecordState{Available, Acknowledged, Archived}).Draw(t, "status")
		batches = append(batches, StateBatch{first, next - 1, state, rapid.Int16Range(0, 3).Draw(t, "deliveries")})
	}
	return batches
}

func byOffset(start int64, lists ...[]StateBatch) map[int64]StateBatch {
	offsets := map[int64]StateBatch{}
	for _, batches := range lists {
		for _, r := range batches {
			for offset := max(start, r.First); offset <= r.Last; offset++ {
				one := StateBatch{State: r.State, DeliveryCount: r.DeliveryCount}
				if known, found := offsets[offset]; !found || compareProgress(one, known) > 0 {
					offsets[offset] = one
				}
			}
		}
	}
	return offsets
}

func TestMergeKeepsTheFurthestAccountOfEachRecordInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, start := drawBatches(t), drawBatches(t), rapid.Int64Range(0, 10).Draw(t, "start")
		merged := merge(a, b, start)
		require.True(t, areWellFormed(merged))
		require.Equal(t, byOffset(start, a, b), byOffset(0, merged))
		require.Equal(t, merged, merge(b, a, start))
		require.Equal(t, merged, merge(merged, a, start))
		for offset, r := range byOffset(start, a) {
			require.True(t, !r.State.IsTerminal() || byOffset(0, merged)[offset].State.IsTerminal())
		}
	})
}

type fixture struct {
	*Service
	client   *Client
	t        *testing.T
	cluster  *coordinatortest.Cluster
	log      *coordinatortest.Log
	epoch    int32
	id       protocol.PartitionID
	sendErrs int // how many more requests are lost
}

func scenario(t *testing.T, script func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Service: New(nil, nil, 0), t: t, cluster: coordinatortest.NewCluster(t), log: &coordinatortest.Log{}}
		defer f.Close()
		f.cluster.OnChange = f.ImageChanged
		f.cluster.SetTopic(protocol.ShareStateTopic, 1)
		f.id.Topic = f.cluster.SetTopic("orders", 2)
		f.client = &Client{Image: f.Image, EnsureTopic: func(context.Context) error { return nil }, Send: f.send}
		f.Lead(0, 0, f.log)
		script(t, f)
	})
}

func (f *fixture) send(ctx context.Context, _ int32, request kmsg.Request) (kmsg.Response, error) {
	if f.sendErrs > 0 {
		f.sendErrs--
		return nil, errors.New("connection refused")
	}
	return f.Handle(ctx, request)
}

func (f *fixture) call(method func(*Client, context.Context, string, []Item), state State) (State, error) {
	items := []Item{{PartitionID: f.id, State: state}}
	method(f.client, f.t.Context(), "g", items)
	return items[0].State, items[0].Err
}

func (f *fixture) must(method func(*Client, context.Context, string, []Item), state State) State {
	f.t.Helper()
	result, err := f.call(method, state)
	require.NoError(f.t, err)
	return result
}

func (f *fixture) refuses(want error, method func(*Client, context.Context, string, []Item), state State) {
	f.t.Helper()
	_, err := f.call(method, state)
	require.ErrorIs(f.t, err, want)
}

func (f *fixture) failOver() {
	log, err := f.log.Committed().Compacted()
	require.NoError(f.t, err)
	f.log, f.epoch = log, f.epoch+1
	f.Lead(0, f.epoch, log)
}

func TestStateSurvivesCompactionAndLateWrites(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.must((*Client).Initialize, State{StartOffset: NoStartOffset})
		require.Equal(t, State{StartOffset: NoStartOffset}, f.must((*Client).Read, State{}))
		early := State{StartOffset: 3, Batches: []StateBatch{{3, 9, Available, 1}}}
		f.must((*Client).Write, early)
		f.must((*Client).Write, State{StartOffset: 5, Batches: []StateBatch{{7, 8, Acknowledged, 2}}})
		f.must((*Client).Write, early)
		f.must((*Client).Initialize, State{StartOffset: 0})

		f.failOver()
		require.Equal(t, State{StartOffset: 5, Batches: []StateBatch{{5, 6, Available, 1}, {7, 8, Acknowledged, 2}, {9, 9, Available, 1}}},
			f.must((*Client).Read, State{LeaderEpoch: 4}))
		require.Equal(t, State{LeaderEpoch: 4, StartOffset: 5, DeliveryCompleteCount: 2}, f.must((*Client).Summarize, State{}))
	})
}

func TestOnlyTheLatestReaderOfTheLatestStateWrites(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		f.refuses(kerr.InvalidRequest, (*Client).Read, State{})
		f.must((*Client).Initialize, State{})
		f.must((*Client).Read, State{LeaderEpoch: 2})
		f.failOver()
		f.refuses(kerr.FencedLeaderEpoch, (*Client).Read, State{LeaderEpoch: 1})
		f.refuses(kerr.FencedLeaderEpoch, (*Client).Write, State{LeaderEpoch: 1})
		f.refuses(kerr.InvalidRequest, (*Client).Write, State{LeaderEpoch: 2, Batches: []StateBatch{{0, 1, Acquired, 1}}})

		f.must((*Client).Delete, State{})
		f.must((*Client).Initialize, State{})
		f.refuses(kerr.FencedStateEpoch, (*Client).Write, State{LeaderEpoch: 2})

		f.must((*Client).Initialize, State{StateEpoch: 3})
		f.must((*Client).Read, State{LeaderEpoch: 2})
		f.refuses(kerr.FencedStateEpoch, (*Client).Write, State{LeaderEpoch: 2})
		f.refuses(kerr.FencedStateEpoch, (*Client).Initialize, State{StateEpoch: 2})
	})
}

func TestClientRetriesUntilItsTimeIsUp(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.sendErrs = 10
		f.must((*Client).Initialize, State{})

		f.log.Hold()
		began := time.Now()
		f.refuses(kerr.CoordinatorNotAvailable, (*Client).Initialize, State{StateEpoch: 1})
		require.Equal(t, callTimeout, time.Since(began))
	})
}

func TestStateGoesWithItsTopic(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.must((*Client).Initialize, State{})
		f.cluster.Apply(&metadata.RemoveTopicRecord{ID: f.id.Topic})
		time.Sleep(time.Second)
		f.refuses(kerr.UnknownTopicOrPartition, (*Client).Summarize, State{})
		f.failOver()
		require.Empty(t, f.log.Batches())
	})
}

// The layout is that of Kafka's ShareSnapshotKey and ShareSnapshotValue.
func TestStoredForm(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.must((*Client).Initialize, State{StateEpoch: 1})
		f.must((*Client).Read, State{LeaderEpoch: 2})
		f.must((*Client).Write, State{StateEpoch: 1, LeaderEpoch: 2, StartOffset: 3, Batches: []StateBatch{{4, 5, Acknowledged, 6}}})
		const createdAndWritten = "\x00\x00\x00\xdc\x6a\xcf\xac\x00"
		require.NoError(t, f.log.Batches()[2].Each(func(r *record.Record) error {
			require.Equal(t, "\x00\x00\x00\x01g"+string(f.id.Topic[:])+"\x00\x00\x00\x00", string(r.Key))
			require.Equal(t, "\x00\x00"+"\x00\x00\x00\x02"+"\x00\x00\x00\x01"+"\x00\x00\x00\x02"+"\x00\x00\x00\x00\x00\x00\x00\x03"+
				createdAndWritten+createdAndWritten+
				"\x02"+"\x00\x00\x00\x00\x00\x00\x00\x04"+"\x00\x00\x00\x00\x00\x00\x00\x05"+"\x02\x00\x06\x00"+
				"\x01\x00\x04\x00\x00\x00\x02", string(r.Value))
			return nil
		}))
	})
	unknown := coordinator.Entry{Record: coordinator.Record{Key: []byte{0, 9}}}
	require.ErrorContains(t, new(shard).Apply(unknown), "unknown to this release")
}
