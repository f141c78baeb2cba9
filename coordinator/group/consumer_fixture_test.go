package group

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func assignEvery(interval time.Duration) func(*Options) {
	return func(o *Options) {
		o.Consumer.Timing = func(*metadata.Image, string) ConsumerTiming {
			return ConsumerTiming{SessionTimeout: sessionTimeout, HeartbeatInterval: time.Second, AssignmentInterval: interval}
		}
	}
}

var assignAtOnce = assignEvery(0)

// consumer scripts one member of the consumer protocol. It starts reading what it
// is assigned at once, and stops only on release.
type consumer struct {
	f          *fixture
	client     Client
	id         string
	instanceID *string
	topics     []string
	pattern    string
	assignor   *string

	epoch           int32
	assigned, owned ownedPartitions
	// isKnown is set while the coordinator has heard all that the member has to say.
	isKnown bool
}

func (f *fixture) consumer(id string, topics ...string) *consumer {
	return &consumer{f: f, client: testClient, id: id, topics: topics, owned: ownedPartitions{}}
}

func (c *consumer) request() *consumerRequest {
	r := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	r.Version, r.Group, r.MemberID, r.MemberEpoch, r.InstanceID = 1, testGroup, c.id, c.epoch, c.instanceID
	if c.isKnown {
		return r
	}
	r.RebalanceTimeoutMillis, r.ServerAssignor = int32(rebalanceTimeout.Milliseconds()), c.assignor
	r.SubscribedTopicNames, r.SubscribedTopicRegex = append([]string{}, c.topics...), new(c.pattern)
	r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for topic, partitions := range byTopic(slices.SortedFunc(maps.Keys(c.owned), metadata.ComparePartitionIDs)) {
		r.Topics = append(r.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic, Partitions: partitions})
	}
	return r
}

func (c *consumer) send(r *consumerRequest) *consumerResponse {
	return c.f.ConsumerGroupHeartbeat(c.f.t.Context(), c.client, r)
}

func (c *consumer) heartbeat() int16 {
	response := c.send(c.request())
	if c.isKnown = response.ErrorCode == 0; !c.isKnown {
		return response.ErrorCode
	}
	c.id, c.epoch = *response.MemberID, response.MemberEpoch
	if response.Assignment != nil {
		c.assigned = ownedPartitions{}
		for _, t := range response.Assignment.Topics {
			for _, partition := range t.Partitions {
				p := protocol.PartitionID{Topic: t.TopicID, Partition: partition}
				c.isKnown = c.isKnown && c.owned[p]
				c.assigned[p], c.owned[p] = true, true
			}
		}
	}
	return 0
}

// loseAnswer sends a heartbeat whose answer never arrives.
func (c *consumer) loseAnswer() {
	c.send(c.request())
	c.isKnown = false
}

// release stops reading what is no longer assigned.
func (c *consumer) release() {
	if !maps.Equal(c.owned, c.assigned) {
		c.owned, c.isKnown = ownedPartitions{}, false
		maps.Copy(c.owned, c.assigned)
	}
}

// reset gives everything up, to join again.
func (c *consumer) reset() {
	c.epoch, c.assigned, c.owned, c.isKnown = 0, nil, ownedPartitions{}, false
}

func (c *consumer) leave(epoch int32) int16 {
	c.reset()
	r := c.request()
	r.MemberEpoch = epoch
	return c.send(r).ErrorCode
}

func (c *consumer) subscribe(pattern string, topics ...string) {
	c.pattern, c.topics, c.isKnown = pattern, topics, false
}

func (c *consumer) commit(topic string, partition, epoch int32) int16 {
	request := commitRequest(9, topic, 1)
	request.MemberID, request.Generation, request.Topics[0].Partitions[0].Partition = c.id, epoch, partition
	return c.f.commitWith(request)
}

// expectAssigned compares with names such as "orders-0".
func (c *consumer) expectAssigned(want ...string) {
	c.f.t.Helper()
	var got []string
	for p := range c.assigned {
		got = append(got, fmt.Sprintf("%s-%d", c.f.cluster.Image.TopicByID(p.Topic).Name, p.Partition))
	}
	require.ElementsMatch(c.f.t, want, got)
}

// reconcile lets members take the steps of one change.
func (f *fixture) reconcile(members ...*consumer) {
	f.t.Helper()
	for range 4 {
		for _, m := range members {
			f.expect(nil, m.heartbeat())
			m.release()
		}
	}
}

func (f *fixture) describeConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	return f.ConsumerGroupDescribe(f.t.Context(), testClient, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{testGroup}}).Groups[0]
}

func (f *fixture) expectConsumers(state string, members int) {
	f.t.Helper()
	described := f.describeConsumers()
	require.Equal(f.t, state, described.State)
	require.Len(f.t, described.Members, members)
}

// step takes a classic member of a consumer group through a join and a sync, and
// returns the partitions of "orders" that it is given.
func (c *classicClient) step(owned ...int32) []int32 {
	c.f.t.Helper()
	c.report(owned)
	c.f.expect(nil, c.join().done().ErrorCode)
	response := c.sync(nil).done()
	c.f.expect(nil, response.ErrorCode)
	return c.f.partitionsIn(response.MemberAssignment)
}

func (c *classicClient) report(owned []int32) {
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{"orders"}}
	subscription.OwnedPartitions = []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "orders", Partitions: owned}}
	c.request.Protocols[0].Metadata = subscription.AppendTo(nil)
}

func (f *fixture) partitionsIn(data []byte) []int32 {
	var assignment kmsg.ConsumerMemberAssignment
	require.NoError(f.t, assignment.ReadFrom(data))
	if len(assignment.Topics) == 0 {
		return nil
	}
	return assignment.Topics[0].Partitions
}
