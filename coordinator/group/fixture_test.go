package group

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	testGroup        = "readers"
	sessionTimeout   = 10 * time.Second
	rebalanceTimeout = 60 * time.Second
)

var testClient = Client{ID: "client", Host: "/127.0.0.1"}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	require.TestingT
	coordinatortest.T
	Context() context.Context
}

// fixture is a service on a fake clock that leads the only partition of
// __consumer_offsets. The topic "orders" has 6 partitions and "refunds" has 2.
type fixture struct {
	*Service
	t       tester
	cluster *coordinatortest.Cluster
	log     *coordinatortest.Log
	epoch   int32
}

func newFixture(t tester, tweaks ...func(*Options)) *fixture {
	options := defaultOptions()
	for _, tweak := range tweaks {
		tweak(&options)
	}
	f := &fixture{Service: New(options), t: t, cluster: coordinatortest.NewCluster(t), log: &coordinatortest.Log{}}
	f.cluster.OnChange = f.ImageChanged
	f.cluster.SetTopic(protocol.OffsetsTopic, 1)
	f.cluster.SetTopic("orders", 6)
	f.cluster.SetTopic("refunds", 2)
	f.Lead(0, 0, f.log)
	synctest.Wait()
	return f
}

func scenario(t *testing.T, script func(*testing.T, *fixture), tweaks ...func(*Options)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, tweaks...)
		defer f.Close()
		script(t, f)
	})
}

// failOver loads a new shard from what compaction leaves of the committed log.
func (f *fixture) failOver() {
	f.t.Helper()
	log, err := f.log.Committed().Compacted()
	require.NoError(f.t, err)
	f.log = log
	f.reload()
}

// reload loads a new shard from the log as it is.
func (f *fixture) reload() {
	f.epoch++
	f.Lead(0, f.epoch, f.log)
	synctest.Wait()
}

func (f *fixture) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// expect checks an error code.
func (f *fixture) expect(want error, code int16) {
	f.t.Helper()
	require.Equal(f.t, want, kerr.ErrorForCode(code))
}

// inFlight is a request that may have to wait.
type inFlight[T any] struct {
	t      tester
	answer chan T
}

func send[T any](f *fixture, call func() T) inFlight[T] {
	request := inFlight[T]{f.t, make(chan T, 1)}
	go func() { request.answer <- call() }()
	synctest.Wait()
	return request
}

func (r inFlight[T]) done() T {
	r.t.Helper()
	synctest.Wait()
	require.NotEmpty(r.t, r.answer, "the request is still waiting")
	return <-r.answer
}

func (r inFlight[T]) waiting() {
	r.t.Helper()
	synctest.Wait()
	require.Empty(r.t, r.answer, "the request was answered")
}

// classicClient scripts one member of the classic protocol.
type classicClient struct {
	f          *fixture
	request    *kmsg.JoinGroupRequest
	generation int32
}

func subscriptionBytes(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Version: 1, Topics: topics}).AppendTo(nil)
}

// classic returns a consumer of "orders" that has not joined.
func (f *fixture) classic(protocols ...string) *classicClient {
	request := kmsg.NewPtrJoinGroupRequest()
	request.Version, request.Group, request.ProtocolType = 9, testGroup, consumerProtocolType
	request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = int32(sessionTimeout.Milliseconds()), int32(rebalanceTimeout.Milliseconds())
	if len(protocols) == 0 {
		protocols = []string{"range"}
	}
	for _, name := range protocols {
		request.Protocols = append(request.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscriptionBytes("orders")})
	}
	return &classicClient{f: f, request: request}
}

func (f *fixture) static(instanceID string, protocols ...string) *classicClient {
	c := f.classic(protocols...)
	c.request.InstanceID = &instanceID
	return c
}

func (c *classicClient) id() string { return c.request.MemberID }

// joinOnce sends one JoinGroup, and remembers the id and generation that it brings.
func (c *classicClient) joinOnce() inFlight[*kmsg.JoinGroupResponse] {
	request := *c.request
	return send(c.f, func() *kmsg.JoinGroupResponse {
		response := c.f.JoinGroup(c.f.t.Context(), testClient, &request)
		if response.ErrorCode == 0 || response.ErrorCode == kerr.MemberIDRequired.Code {
			c.request.MemberID, c.generation = response.MemberID, response.Generation
		}
		return response
	})
}

// join fetches a member id first, if the client needs one.
func (c *classicClient) join() inFlight[*kmsg.JoinGroupResponse] {
	c.f.t.Helper()
	if c.id() == "" && c.request.InstanceID == nil && c.request.Version >= 4 {
		c.f.expect(kerr.MemberIDRequired, c.joinOnce().done().ErrorCode)
	}
	return c.joinOnce()
}

func (c *classicClient) sync(assignments map[string][]byte) inFlight[*kmsg.SyncGroupResponse] {
	request := &kmsg.SyncGroupRequest{Version: 4, Group: testGroup, Generation: c.generation, MemberID: c.id(), InstanceID: c.request.InstanceID}
	for id, assignment := range assignments {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: assignment})
	}
	return send(c.f, func() *kmsg.SyncGroupResponse { return c.f.SyncGroup(c.f.t.Context(), testClient, request) })
}

func (c *classicClient) heartbeat() int16 {
	request := &kmsg.HeartbeatRequest{Version: 4, Group: testGroup, Generation: c.generation, MemberID: c.id(), InstanceID: c.request.InstanceID}
	return c.f.Heartbeat(c.f.t.Context(), testClient, request).ErrorCode
}

func (c *classicClient) leave() int16 {
	return c.f.LeaveGroup(c.f.t.Context(), testClient, &kmsg.LeaveGroupRequest{Version: 2, Group: testGroup, MemberID: c.id()}).ErrorCode
}

func (c *classicClient) commit(topic string, offset int64) int16 {
	request := commitRequest(8, topic, offset)
	request.MemberID, request.InstanceID, request.Generation = c.id(), c.request.InstanceID, c.generation
	return c.f.commitWith(request)
}

// keepAlive lets time pass while members heartbeat.
func (f *fixture) keepAlive(d time.Duration, members ...*classicClient) {
	for ; d > 0; d -= sessionTimeout / 2 {
		for _, m := range members {
			m.heartbeat()
		}
		f.pass(min(d, sessionTimeout/2))
	}
}

// gather has new members join. The first leads, and nobody has synced.
func (f *fixture) gather(members ...*classicClient) {
	f.t.Helper()
	f.expect(nil, members[0].join().done().ErrorCode)
	if len(members) > 1 {
		for _, m := range members[1:] {
			m.join().waiting()
		}
		f.expect(nil, members[0].join().done().ErrorCode)
	}
}

// form makes a stable group in which member i is assigned partition i of "orders".
func (f *fixture) form(members ...*classicClient) {
	f.t.Helper()
	f.gather(members...)
	assignments := map[string][]byte{}
	for i, m := range members {
		assignments[m.id()] = assignmentBytes(int32(i))
	}
	for _, m := range members {
		f.expect(nil, m.sync(assignments).done().ErrorCode)
	}
}

func assignmentBytes(partitions ...int32) []byte {
	topics := []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: partitions}}
	return (&kmsg.ConsumerMemberAssignment{Version: 1, Topics: topics}).AppendTo(nil)
}

func (f *fixture) describe() kmsg.DescribeGroupsResponseGroup {
	return f.DescribeGroups(f.t.Context(), testClient, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{testGroup}}).Groups[0]
}

func (f *fixture) expectState(state string, members int) {
	f.t.Helper()
	described := f.describe()
	require.Equal(f.t, state, described.State)
	require.Len(f.t, described.Members, members)
}

func (f *fixture) list() []kmsg.ListGroupsResponseGroup {
	return f.ListGroups(f.t.Context(), testClient, &kmsg.ListGroupsRequest{Version: 5}).Groups
}

func (f *fixture) deleteGroup() int16 {
	return f.DeleteGroups(f.t.Context(), testClient, &kmsg.DeleteGroupsRequest{Groups: []string{testGroup}}).Groups[0].ErrorCode
}

// commitRequest commits partition 0 from outside the group.
func commitRequest(version int16, topic string, offset int64) *kmsg.OffsetCommitRequest {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Version, request.Group = version, testGroup
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}}
	return request
}

func (f *fixture) commitWith(request *kmsg.OffsetCommitRequest) int16 {
	return f.OffsetCommit(f.t.Context(), testClient, request).Topics[0].Partitions[0].ErrorCode
}

func (f *fixture) commit(topic string, offset int64) {
	f.t.Helper()
	f.expect(nil, f.commitWith(commitRequest(8, topic, offset)))
}

func (f *fixture) fetchOne(topic string, requireStable bool) kmsg.OffsetFetchResponseTopicPartition {
	f.t.Helper()
	response := f.OffsetFetch(f.t.Context(), testClient, &kmsg.OffsetFetchRequest{
		Version: 7, Group: testGroup, RequireStable: requireStable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	})
	f.expect(nil, response.ErrorCode)
	return response.Topics[0].Partitions[0]
}

func (f *fixture) expectOffset(topic string, offset int64) {
	f.t.Helper()
	require.Equal(f.t, offset, f.fetchOne(topic, false).Offset)
}

// expectNothingStored checks that every record has a tombstone.
func (f *fixture) expectNothingStored() {
	f.t.Helper()
	synctest.Wait()
	log, err := f.log.Compacted()
	require.NoError(f.t, err)
	require.Empty(f.t, log.Batches())
}

// defaultOptions returns the options of a broker without settings.
func defaultOptions() Options {
	return Options{
		MinSessionTimeout:      6 * time.Second,
		MaxSessionTimeout:      30 * time.Minute,
		MaxSize:                math.MaxInt32,
		OffsetsRetention:       7 * 24 * time.Hour,
		RetentionCheckInterval: 10 * time.Minute,
		MetadataMaxBytes:       4096,
		Consumer:               defaultConsumerOptions(),
	}
}

func defaultConsumerOptions() ConsumerOptions {
	return ConsumerOptions{
		MaxSize:              math.MaxInt32,
		Assignors:            []string{"uniform", "range"},
		Upgrade:              true,
		Downgrade:            true,
		RegexRefreshInterval: 10 * time.Minute,
		Timing: func(*metadata.Image, string) ConsumerTiming {
			return ConsumerTiming{SessionTimeout: 45 * time.Second, HeartbeatInterval: 5 * time.Second, AssignmentInterval: time.Second}
		},
	}
}
