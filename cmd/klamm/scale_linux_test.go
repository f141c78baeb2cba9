//go:build !race

package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wire"
)

func TestLargeSetUpsWorkWithin256MiB(t *testing.T) {
	if serveIfCapped() {
		return
	}
	const existing = 12_000
	b := startCapped(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(b.address), kgo.RequestTimeoutOverhead(time.Minute))
	require.NoError(t, err)
	defer client.Close()
	names := make([]string, 60_000)
	for i := range names {
		names[i] = fmt.Sprintf("%090d", i)
	}
	createAll(t, client, names[:existing])

	named := &kmsg.MetadataRequest{Version: 12}
	for i := range names {
		named.Topics = append(named.Topics, kmsg.MetadataRequestTopic{Topic: &names[i]})
	}
	described := ask[*kmsg.MetadataResponse](b, named).Topics
	require.Len(t, described, len(names))
	require.Len(t, described[existing-1].Partitions, 1)
	require.Equal(t, kerr.UnknownTopicOrPartition.Code, described[existing].ErrorCode)
	b.requireServing("a request that names 60,000 topics")

	b.askAtOnce(100, &kmsg.MetadataRequest{Version: 12})
	b.requireServing("100 clients that list the topics")

	settings := &kmsg.DescribeConfigsRequest{Version: 4}
	for _, name := range names[:existing] {
		settings.Resources = append(settings.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name})
	}
	require.NotEmpty(t, ask[*kmsg.DescribeConfigsResponse](b, settings).Resources[existing-1].Configs)
	b.requireServing("a description of every topic's settings")

	b.commitEverywhere(client, names[:existing])
	b.formClassicGroup(200, names[:200])
	b.askAtOnce(100, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{"large"}})
	b.requireServing("100 clients that describe a group of 200 members on 200 topics")
}

func ask[Response kmsg.Response](b *capped, request kmsg.Request) Response {
	response, err := wire.NewConn(b.dial(), "").Do(b.t.Context(), request)
	require.NoError(b.t, err)
	return response.(Response)
}

// askAtOnce requires a reply of over a megabyte for each client.
func (b *capped) askAtOnce(clients int, request kmsg.Request) {
	frame := kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)
	b.inParallel(clients, func(conn net.Conn) {
		var size int32
		_, err := conn.Write(frame)
		assert.NoError(b.t, err)
		assert.NoError(b.t, binary.Read(conn, binary.BigEndian, &size))
		assert.Greater(b.t, size, int32(1<<20))
		_, err = io.CopyN(io.Discard, conn, int64(size))
		assert.NoError(b.t, err)
	})
}

func createAll(t *testing.T, client *kgo.Client, names []string) {
	for some := range slices.Chunk(names, 4000) {
		request := kmsg.NewPtrCreateTopicsRequest()
		for _, name := range some {
			request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
		}
		response, err := request.RequestWith(t.Context(), client)
		require.NoError(t, err)
		require.Zero(t, response.Topics[len(some)-1].ErrorCode)
	}
}

// commitEverywhere makes one commit, and one transaction's list of partitions, of over a megabyte.
func (b *capped) commitEverywhere(client *kgo.Client, names []string) {
	t := b.t
	start := kmsg.NewPtrInitProducerIDRequest()
	start.TransactionalID, start.TransactionTimeoutMillis = new("wide"), 600_000
	producer, err := start.RequestWith(t.Context(), client)
	require.NoError(t, err)
	add := &kmsg.AddPartitionsToTxnRequest{TransactionalID: "wide", ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch}
	commit := &kmsg.OffsetCommitRequest{Version: 9, Group: "wide", Generation: -1}
	for _, name := range names {
		add.Topics = append(add.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: name, Partitions: []int32{0}})
		commit.Topics = append(commit.Topics, kmsg.OffsetCommitRequestTopic{Topic: name, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)})
	}
	added, err := add.RequestWith(t.Context(), client)
	require.NoError(t, err)
	require.Zero(t, added.Topics[0].Partitions[0].ErrorCode)

	_, err = (&kmsg.FindCoordinatorRequest{CoordinatorKey: "wide"}).RequestWith(t.Context(), client)
	require.NoError(t, err)
	require.Zero(t, ask[*kmsg.OffsetCommitResponse](b, commit).Topics[0].Partitions[0].ErrorCode)
}

// formClassicGroup has all members fetch their ids first, so that one rebalance gathers them.
func (b *capped) formClassicGroup(size int, topics []string) {
	join := kmsg.JoinGroupRequest{
		Version: 9, Group: "large", ProtocolType: "consumer", SessionTimeoutMillis: 120_000, RebalanceTimeoutMillis: 120_000,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)}},
	}
	leader := ask[*kmsg.JoinGroupResponse](b, &join).MemberID
	joinAs := func(id string) *kmsg.JoinGroupRequest {
		request := join
		request.MemberID = id
		return &request
	}
	require.Zero(b.t, ask[*kmsg.JoinGroupResponse](b, joinAs(leader)).ErrorCode)
	var others []string
	for range size - 1 {
		others = append(others, ask[*kmsg.JoinGroupResponse](b, &join).MemberID)
	}
	var joining sync.WaitGroup
	for _, id := range others {
		conn := wire.NewConn(b.dial(), "")
		joining.Go(func() {
			_, err := conn.Do(b.t.Context(), joinAs(id))
			assert.NoError(b.t, err)
		})
	}
	formed := ask[*kmsg.JoinGroupResponse](b, joinAs(leader))
	for formed.Generation == 1 { // the rebalance had not begun
		formed = ask[*kmsg.JoinGroupResponse](b, joinAs(leader))
	}
	joining.Wait()
	require.Len(b.t, formed.Members, size)
	synced := ask[*kmsg.SyncGroupResponse](b, &kmsg.SyncGroupRequest{
		Version: 4, Group: join.Group, MemberID: leader, Generation: formed.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: leader, MemberAssignment: []byte("plan")}},
	})
	require.Zero(b.t, synced.ErrorCode)
	require.Equal(b.t, "plan", string(synced.MemberAssignment))
}
