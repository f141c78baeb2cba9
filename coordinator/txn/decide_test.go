package txn

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// TestAnyRequestsKeepTheInvariants sends requests from every producer that ever
// existed, in any order, as retries, zombies and delays would.
func TestAnyRequestsKeepTheInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		state := unknownTransaction
		if rapid.Bool().Draw(t, "nearExhaustion") {
			state.producer = Producer{0, lastUsableEpoch - 2}
		}
		known := []Producer{state.producer}
		var step int64
		now := func() moment { step++; return moment{nowMs: step, spareID: step} }
		anyProducer := func(t *rapid.T) Producer { return known[max(0, len(known)-1-rapid.IntRange(0, 3).Draw(t, "age"))] }

		store := func(next *transaction, err error) {
			if next == nil {
				return
			}
			require.True(t, err == nil || errors.Is(err, errCompleting), "a refused request changed something")
			id, stored, decodeErr := decode(encode(testID, *next))
			require.NoError(t, decodeErr)
			require.Equal(t, testID, id)
			require.Equal(t, *next, stored)
			if state.isCompleting() {
				require.True(t, next.isAtRest() && next.state != empty && next.commits() == state.commits(), "a decision is final")
			}
			if state.state == ongoing {
				require.False(t, next.isAtRest(), "an open transaction ends only through markers")
				require.Subset(t, next.partitions, state.partitions)
			}
			require.True(t, next.producer.ID > state.producer.ID || next.producer.Epoch >= state.producer.Epoch, "epochs never go back")
			require.LessOrEqual(t, next.completedProducer().Epoch, int16(lastUsableEpoch))
			if state = *next; state.completedProducer() != known[len(known)-1] {
				known = append(known, state.completedProducer())
			}
		}
		// fromClient also holds that only the current producer can change a transaction.
		fromClient := func(from Producer, next *transaction, err error) {
			require.True(t, next == nil || from == state.producer)
			store(next, err)
		}
		t.Repeat(map[string]func(*rapid.T){
			"start": func(*rapid.T) { store(state.initialize(NoProducer, 1, now())) },
			"bump": func(t *rapid.T) {
				from, before := anyProducer(t), state
				store(state.initialize(from, 1, now()))
				if before.exists() && from != NoProducer && from != before.producer {
					require.Equal(t, before.producer, state.producer)
				}
			},
			"add": func(t *rapid.T) {
				from, tp := anyProducer(t), rapid.SampledFrom([]protocol.TopicPartition{orders0, orders1, {Topic: "audit"}}).Draw(t, "partition")
				next, err := state.add(from, []protocol.TopicPartition{tp}, V2, now())
				fromClient(from, next, err)
				require.True(t, err != nil || state.includes(tp))
			},
			"end": func(t *rapid.T) {
				from, commit, end := anyProducer(t), rapid.Bool().Draw(t, "commit"), transaction.endExplicit
				if rapid.Bool().Draw(t, "v2") {
					end = transaction.endV2
				}
				next, err := end(state, from, commit, now())
				fromClient(from, next, err)
				require.True(t, err != nil || state.commits() == commit && state.state != ongoing)
			},
			"timeout": func(*rapid.T) { store(state.timeOut(state, now())) },
			"markers": func(*rapid.T) {
				if state.isCompleting() {
					store(state.complete(now()), nil)
				}
			},
		})
	})
}

func TestRecordsFromALaterReleaseAreRefused(t *testing.T) {
	state := unknownTransaction
	state.producer = Producer{1, 1}
	for _, edit := range []func(coordinator.Record){
		func(r coordinator.Record) { r.Key[1]++ },
		func(r coordinator.Record) { r.Value[1]++ },
	} {
		r := encode(testID, state)
		edit(r)
		_, _, err := decode(r)
		require.ErrorContains(t, err, "later release")
	}
}

func FuzzDecode(f *testing.F) {
	open := transaction{producer: Producer{1, 1}, state: kmsg.TransactionStateOngoing, partitions: []protocol.TopicPartition{orders0, orders1}}
	r := encode(testID, open)
	f.Add(r.Key, r.Value)
	f.Fuzz(func(t *testing.T, key, value []byte) {
		id, decoded, err := decode(coordinator.Record{Key: key, Value: value})
		if err != nil || !decoded.exists() {
			return
		}
		_, again, err := decode(encode(id, decoded))
		require.NoError(t, err)
		require.Equal(t, decoded, again)
	})
}
