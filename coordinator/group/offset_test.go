package group

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

const week = 7 * 24 * time.Hour

func shortRetention(o *Options) {
	o.OffsetsRetention, o.RetentionCheckInterval = time.Hour, time.Minute
}

func TestACommitRoundTrips(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		assert.Equal(t, kmsg.OffsetFetchResponseTopicPartition{Offset: -1, LeaderEpoch: -1, Metadata: new("")}, f.fetchOne("orders", true))
		request := commitRequest(10, "", 42)
		request.Topics[0].TopicID = f.cluster.Image.Topic("orders").ID
		partition := &request.Topics[0].Partitions[0]
		partition.LeaderEpoch, partition.Metadata = 3, new(strings.Repeat("é", 4096))
		f.expect(nil, f.commitWith(request))
		f.failOver()
		assert.Equal(t, kmsg.OffsetFetchResponseTopicPartition{Offset: 42, LeaderEpoch: 3, Metadata: partition.Metadata}, f.fetchOne("orders", true))
		f.expectState(stateEmpty, 0)

		partition.Metadata = new(strings.Repeat("x", 4097))
		f.expect(kerr.OffsetMetadataTooLarge, f.commitWith(request))
		f.log.FailAppends(kerr.NotEnoughReplicas)
		f.expect(kerr.CoordinatorNotAvailable, f.commitWith(commitRequest(8, "orders", 43)))
		f.expectOffset("orders", 42)
	})
}

func TestCommitsThatAreRefused(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.expect(kerr.UnknownTopicOrPartition, f.commitWith(commitRequest(9, "missing", 1)))
		f.expect(kerr.UnknownTopicID, f.commitWith(commitRequest(10, "", 1)))
		request := commitRequest(8, "orders", 1)
		denied := Client{MayRead: func(string) bool { return false }}
		f.expect(kerr.TopicAuthorizationFailed, f.OffsetCommit(t.Context(), denied, request).Topics[0].Partitions[0].ErrorCode)
		request.Generation = 1
		f.expect(kerr.IllegalGeneration, f.commitWith(request))
		request.Version = 9
		f.expect(kerr.GroupIDNotFound, f.commitWith(request))
		request.Topics[0].Partitions[0].Partition = 6
		f.expect(kerr.UnknownTopicOrPartition, f.commitWith(request))
		assert.Empty(t, f.list())
	})
}

func TestTheShapesOfOffsetFetch(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.commit("orders", 1)
		f.commit("refunds", 2)
		assert.Len(t, f.OffsetFetch(t.Context(), testClient, &kmsg.OffsetFetchRequest{Version: 2, Group: testGroup}).Topics, 2)
		assert.Empty(t, f.OffsetFetch(t.Context(), testClient, &kmsg.OffsetFetchRequest{Version: 2, Group: testGroup, Topics: []kmsg.OffsetFetchRequestTopic{}}).Topics)

		orders, refunds := f.cluster.Image.Topic("orders").ID, f.cluster.Image.Topic("refunds").ID
		limited := Client{MayDescribe: func(topic string) bool { return topic == "orders" }}
		groups := f.OffsetFetch(t.Context(), limited, &kmsg.OffsetFetchRequest{Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{
			{Group: testGroup},
			{Group: testGroup, Topics: []kmsg.OffsetFetchRequestGroupTopic{{TopicID: refunds, Partitions: []int32{0}}, {Partitions: []int32{0}}}},
		}}).Groups
		require.Len(t, groups[0].Topics, 1)
		assert.EqualValues(t, orders, groups[0].Topics[0].TopicID)
		f.expect(kerr.TopicAuthorizationFailed, groups[1].Topics[0].Partitions[0].ErrorCode)
		f.expect(kerr.UnknownTopicID, groups[1].Topics[1].Partitions[0].ErrorCode)

		f.Resign(0, 1)
		request := &kmsg.OffsetFetchRequest{Version: 1, Group: testGroup, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0}}}}
		f.expect(kerr.NotCoordinator, f.OffsetFetch(t.Context(), testClient, request).Topics[0].Partitions[0].ErrorCode)
		request.Version = 2
		f.expect(kerr.NotCoordinator, f.OffsetFetch(t.Context(), testClient, request).ErrorCode)
	})
}

func TestOffsetFetchPutsRefusedTopicsLast(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		unknown, hidden, known := protocol.NewUUID(), f.cluster.Image.Topic("refunds").ID, f.cluster.Image.Topic("orders").ID
		asked := kmsg.OffsetFetchRequestGroup{Group: testGroup, MemberEpoch: -1}
		for _, id := range []protocol.UUID{unknown, hidden, known} {
			asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{TopicID: id, Partitions: []int32{0}})
		}
		client := Client{MayDescribe: func(topic string) bool { return topic != "refunds" }}
		request := &kmsg.OffsetFetchRequest{Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{asked}}
		var order []protocol.UUID
		for _, topic := range f.OffsetFetch(t.Context(), client, request).Groups[0].Topics {
			order = append(order, topic.TopicID)
		}
		assert.Equal(t, []protocol.UUID{known, unknown, hidden}, order)
	})
}

func TestARecreatedTopicInheritsNoOffsets(t *testing.T) {
	for name, recreate := range map[string]func(*fixture, func()){
		"while loaded":       func(_ *fixture, do func()) { do() },
		"while not loaded":   func(f *fixture, do func()) { f.Resign(0, 1); do(); f.reload() },
		"while appends fail": func(f *fixture, do func()) { f.log.FailAppends(kerr.NotEnoughReplicas); do() },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, f *fixture) {
				f.commit("orders", 1)
				withRetention := commitRequest(2, "refunds", 1)
				withRetention.RetentionTimeMillis = week.Milliseconds()
				f.expect(nil, f.commitWith(withRetention))
				recreate(f, func() {
					for _, topic := range []string{"orders", "refunds"} {
						f.cluster.DeleteTopic(topic)
						f.cluster.SetTopic(topic, 1)
					}
				})
				f.expectOffset("orders", -1)
				f.expectOffset("refunds", -1)
				if f.log.FailAppends(nil); name == "while appends fail" {
					f.pass(f.options.RetentionCheckInterval)
				}
				f.expectNothingStored()
			})
		})
	}
}

func TestOffsetsOfAGroupExpireOnlyOnceNobodyReadsThem(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a := f.classic()
		a.lead(0, 1, 2, 3, 4, 5)
		a.commit("orders", 1)
		a.commit("refunds", 2)
		f.keepAlive(61*time.Minute, a)
		f.expectOffset("refunds", -1)
		a.leave()
		f.pass(30 * time.Minute)
		f.failOver()
		f.pass(29 * time.Minute)
		f.expectOffset("orders", 1)
		f.pass(2 * time.Minute)
		f.expectOffset("orders", -1)
		assert.Empty(t, f.list())
		f.expectNothingStored()
	}, shortRetention)
}

func TestOffsetsWithoutMembersExpireOneByOne(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		commit := func(topic string, retentionMs int64) {
			request := commitRequest(4, topic, 1)
			request.RetentionTimeMillis = retentionMs
			f.expect(nil, f.commitWith(request))
		}
		f.cluster.SetTopic("kept", 1)
		commit("orders", -1)
		commit("refunds", 5*60*1000)
		commit("kept", math.MaxInt64)
		f.failOver()
		f.pass(5 * time.Minute)
		f.expectOffset("refunds", -1)
		f.expectOffset("orders", 1)
		f.pass(time.Hour)
		f.expectOffset("orders", -1)
		f.expectOffset("kept", 1)
	}, shortRetention)
}

func (f *fixture) deleteOffset(topic string) int16 {
	response := f.OffsetDelete(f.t.Context(), testClient, &kmsg.OffsetDeleteRequest{
		Group: testGroup, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}},
	})
	if response.ErrorCode != 0 {
		return response.ErrorCode
	}
	return response.Topics[0].Partitions[0].ErrorCode
}

func TestOffsetDeleteSparesWhatIsRead(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		f.expect(kerr.GroupIDNotFound, f.deleteOffset("orders"))
		f.commit("orders", 1)
		f.commit("refunds", 2)
		a := f.classic()
		f.form(a)
		f.expect(kerr.GroupSubscribedToTopic, f.deleteOffset("orders"))
		f.expect(kerr.UnknownTopicOrPartition, f.deleteOffset("missing"))
		f.expect(nil, f.deleteOffset("refunds"))
		f.expectOffset("orders", 1)
		f.expectOffset("refunds", -1)

		a.request.Protocols[0].Metadata = []byte("unreadable")
		f.form(a)
		f.expect(kerr.GroupSubscribedToTopic, f.deleteOffset("refunds"))
		a.leave()
		worker := f.classic()
		worker.request.ProtocolType = "connect"
		f.form(worker)
		f.expect(kerr.NonEmptyGroup, f.deleteOffset("orders"))
	})
}

func txnRequest(producerID, offset int64) *kmsg.TxnOffsetCommitRequest {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.Version, request.Group, request.ProducerID = 5, testGroup, producerID
	request.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}}
	return request
}

func (f *fixture) txnCommit(request *kmsg.TxnOffsetCommitRequest, verify VerifyFunc) int16 {
	return f.TxnOffsetCommit(f.t.Context(), testClient, request, verify).Topics[0].Partitions[0].ErrorCode
}

func (f *fixture) endTxn(producerID int64, commit bool) {
	require.NoError(f.t, f.WriteMarker(f.t.Context(), 0, record.Marker{ProducerID: producerID, Commit: commit}, false))
}

func TestTransactionalOffsetsWaitForTheirMarker(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		f.commit("orders", 1)
		f.expect(nil, f.txnCommit(txnRequest(7, 2), nil))
		f.failOver()
		f.pass(2 * time.Hour)
		f.expectOffset("orders", 1)
		f.expect(kerr.UnstableOffsetCommit, f.fetchOne("orders", true).ErrorCode)
		f.endTxn(7, false)
		f.endTxn(7, true)
		f.expect(nil, f.fetchOne("orders", true).ErrorCode)
		f.expectOffset("orders", 1)
		f.expect(nil, f.txnCommit(txnRequest(7, 3), nil))
		f.endTxn(7, true)
		f.expectOffset("orders", 3)
	}, shortRetention)
}

func TestTheLaterRecordWinsWhateverTheOrderOfMarkers(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		f.txnCommit(txnRequest(7, 1), nil)
		f.txnCommit(txnRequest(8, 2), nil)
		f.endTxn(8, true)
		f.endTxn(7, true)
		f.expectOffset("orders", 2)
		f.txnCommit(txnRequest(7, 3), nil)
		f.commit("orders", 4)
		f.endTxn(7, true)
		f.reload()
		f.expectOffset("orders", 4)
		f.txnCommit(txnRequest(7, 5), nil)
		f.expect(nil, f.deleteOffset("orders"))
		f.endTxn(7, true)
		f.expectOffset("orders", -1)
	})
}

func TestTransactionalCommitsAreFenced(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		a := f.classic()
		f.form(a)
		f.expect(nil, f.txnCommit(txnRequest(7, 1), nil))
		f.endTxn(7, true)
		zombie := txnRequest(7, 2)
		zombie.MemberID, zombie.Generation = a.id(), a.generation-1
		f.expect(kerr.IllegalGeneration, f.txnCommit(zombie, nil))
		f.expect(kerr.InvalidProducerEpoch, f.txnCommit(txnRequest(7, 2), func(context.Context, int32) (coordinator.Permit, error) {
			return coordinator.Permit{}, kerr.InvalidProducerEpoch
		}))
		f.expect(nil, f.fetchOne("orders", true).ErrorCode)
		f.expectOffset("orders", 1)
	})
}

func TestRecordsOfALaterReleaseAreRefused(t *testing.T) {
	s := newShard(new(defaultOptions()))
	for _, r := range []coordinator.Record{{Key: []byte{0, 99}}, {Key: classicKey("g"), Value: []byte{0, 5}}} {
		assert.ErrorContains(t, s.Apply(coordinator.Entry{Record: r}), "run the release that wrote")
	}
}

// FuzzApply checks that no record in the log can crash a load.
func FuzzApply(f *testing.F) {
	engine := target.New(&consumerFormat, "g")
	current := currentAssignment{assigned: partitionEpochs{{}: 1}}
	for _, r := range []coordinator.Record{
		offsetRecord("g", protocol.TopicPartition{}, storedOffset{}),
		newClassicGroup(nil, "g").record(&coordinator.Op{}, []*classicMember{{id: "m"}}),
		memberRecord("g", "m", memberMetadata{topics: []string{"t"}, classic: &classicMetadata{protocols: protocolList{{name: "range"}}}}),
		currentAssignmentRecord("g", "m", current),
		engine.MemberRecord("m", current.assigned.sorted()),
		patternRecord("g", "t.*", resolvedPattern{topics: []string{"t"}}),
		engine.Bump(2),
	} {
		f.Add(r.Key, r.Value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		s, entry := newShard(new(defaultOptions())), coordinator.Entry{Record: coordinator.Record{Key: key, Value: value}, ProducerID: coordinator.NoProducer}
		if s.Apply(entry) == nil {
			entry.Value = nil
			require.NoError(t, s.Apply(entry))
			require.Empty(t, s.offsets.groups)
		}
	})
}
