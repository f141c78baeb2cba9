package controller

import (
	"cmp"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	sessionTimeout    = 4 * time.Second
	rebalanceInterval = time.Minute
)

var clusterDefaults = metadata.Resource{Type: kmsg.ConfigResourceTypeBroker}

type testPolicy struct{}

func (testPolicy) DefaultPartitions() int32 { return 2 }
func (testPolicy) DefaultReplicas() int16   { return 1 }

func (testPolicy) ValidateConfigs(_ metadata.Resource, configs map[string]string) error {
	if _, found := configs["unknown"]; found {
		return kerr.InvalidConfig
	}
	return nil
}

func (testPolicy) IsListConfig(_ metadata.Resource, name string) bool {
	return name == "cleanup.policy"
}

func (testPolicy) ListConfigDefault(*metadata.Image, metadata.Resource, string) string {
	return "delete"
}

func setting(image *metadata.Image, topic, name string) string {
	return cmp.Or(image.Configs(metadata.TopicResource(topic))[name], image.Configs(clusterDefaults)[name])
}

func (testPolicy) MinISR(image *metadata.Image, topic string) int {
	size, _ := strconv.Atoi(cmp.Or(setting(image, topic, minISRSetting), "1"))
	return size
}

func (testPolicy) UncleanElection(image *metadata.Image, topic string) bool {
	return setting(image, topic, uncleanElectionSetting) == "true"
}

// cluster plays the shell: it commits each decision through the stored format.
type cluster struct {
	t       require.TestingT
	options Options
	c       *Controller
	image   *metadata.Image
	now     time.Time
	logs    *observer.ObservedLogs
	racks   map[int32]string
	disks   map[int32]protocol.UUID
}

// newCluster starts brokers 1 to count.
func newCluster(t require.TestingT, count int32, racks ...string) *cluster {
	core, logs := observer.New(zap.InfoLevel)
	k := &cluster{
		t: t, image: metadata.Empty(), now: time.Unix(1000, 0), logs: logs,
		racks: map[int32]string{}, disks: map[int32]protocol.UUID{},
		options: Options{Policy: testPolicy{}, Logger: zap.New(core), SessionTimeout: sessionTimeout, LeaderRebalanceInterval: rebalanceInterval},
	}
	k.failOver()
	for at, rack := range racks {
		k.racks[int32(at+1)] = rack
	}
	for id := range count {
		k.start(id+1, crashed)
	}
	return k
}

func (k *cluster) failOver() { k.c = New(k.options) }

func (k *cluster) commit(records []metadata.Record) {
	if len(records) == 0 {
		return
	}
	decoded, err := metadata.Decode(metadata.Encode(records))
	require.NoError(k.t, err)
	k.image, err = k.image.Apply(k.image.Index()+1, decoded)
	require.NoError(k.t, err)
}

func handle[R kmsg.Response](k *cluster, req kmsg.Request) R {
	records, resp, err := k.c.Handle(k.image, k.now, req)
	require.NoError(k.t, err)
	k.commit(records)
	return resp.(R)
}

// history is how a broker's previous process ended.
type history int

const (
	crashed history = iota
	stoppedCleanly
	wiped
)

func (k *cluster) registration(id int32, past history) Registration {
	if past == wiped || k.disks[id].IsZero() {
		k.disks[id] = protocol.NewUUID()
	}
	r := Registration{NodeID: id, Incarnation: protocol.NewUUID(), Directories: []protocol.UUID{k.disks[id]}, Rack: k.racks[id], CleanShutdownEpoch: -1}
	if broker := k.image.Broker(id); broker != nil && past == stoppedCleanly {
		r.CleanShutdownEpoch = broker.Epoch
	}
	return r
}

func (k *cluster) register(r Registration) (int64, error) {
	records, epoch, err := k.c.Register(k.image, k.now, r)
	k.commit(records)
	return epoch, err
}

func (k *cluster) start(id int32, past history) {
	_, err := k.register(k.registration(id, past))
	require.NoError(k.t, err)
	k.heartbeat(Heartbeat{NodeID: id})
}

// heartbeat comes from the registered process, by default with the latest metadata.
func (k *cluster) heartbeat(h Heartbeat) HeartbeatReply {
	h.Epoch, h.AppliedIndex = k.image.Broker(h.NodeID).Epoch, cmp.Or(h.AppliedIndex, k.image.Index())
	records, reply, err := k.c.Heartbeat(k.image, k.now, h)
	require.NoError(k.t, err)
	k.commit(records)
	return reply
}

func (k *cluster) kill(ids ...int32) {
	for _, id := range ids {
		k.commit(k.c.SuspectDead(k.image, k.now, id, k.image.Broker(id).Epoch))
	}
}

func (k *cluster) tickAfter(d time.Duration) {
	k.now = k.now.Add(d)
	k.commit(k.c.Tick(k.image, k.now))
}

type newTopic = kmsg.CreateTopicsRequestTopic

func placed(name string, partitions int32, replicas int16) newTopic {
	return newTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
}

func assigned(name string, replicas ...[]int32) newTopic {
	topic := placed(name, -1, -1)
	for index, brokers := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(index), Replicas: brokers})
	}
	return topic
}

func configured(topic newTopic, name string, value *string) newTopic {
	topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	return topic
}

func (k *cluster) tryCreate(topics ...newTopic) []kmsg.CreateTopicsResponseTopic {
	return handle[*kmsg.CreateTopicsResponse](k, &kmsg.CreateTopicsRequest{Topics: topics}).Topics
}

func (k *cluster) create(topic newTopic) *metadata.Topic {
	require.NoError(k.t, kerr.ErrorForCode(k.tryCreate(topic)[0].ErrorCode))
	return k.image.Topic(topic.Topic)
}

// The helpers below act on partition 0 of topic "t".

func (k *cluster) createT(minISR int, replicas ...int32) {
	k.create(configured(assigned("t", replicas), minISRSetting, new(strconv.Itoa(minISR))))
}

func (k *cluster) id() protocol.PartitionID {
	return protocol.PartitionID{Topic: k.image.Topic("t").ID}
}

func (k *cluster) state() *metadata.Partition { return k.image.Partition(k.id()) }

func ids(ids ...int32) []int32 { return ids }

func (k *cluster) expect(leader int32, isr, elr, lastKnown []int32) {
	p := k.state()
	require.Equal(k.t, []any{leader, isr, elr, lastKnown}, []any{p.Leader, p.ISR, p.ELR, p.LastKnownELR})
}

// proposal is what the current leader would send with current metadata.
func (k *cluster) proposal(isr ...int32) *kmsg.AlterPartitionRequest {
	p := k.state()
	proposal := kmsg.AlterPartitionRequestTopicPartition{LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch}
	for _, id := range isr {
		member := kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: id, BrokerEpoch: anyBrokerEpoch}
		if broker := k.image.Broker(id); broker != nil {
			member.BrokerEpoch = broker.Epoch
		}
		proposal.NewEpochISR = append(proposal.NewEpochISR, member)
	}
	return &kmsg.AlterPartitionRequest{
		Version: 3, BrokerID: p.Leader, BrokerEpoch: k.image.Broker(p.Leader).Epoch,
		Topics: []kmsg.AlterPartitionRequestTopic{{TopicID: k.id().Topic, Partitions: []kmsg.AlterPartitionRequestTopicPartition{proposal}}},
	}
}

func (k *cluster) send(req *kmsg.AlterPartitionRequest) error {
	resp := handle[*kmsg.AlterPartitionResponse](k, req)
	if resp.ErrorCode != 0 {
		return kerr.ErrorForCode(resp.ErrorCode)
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func (k *cluster) setISR(isr ...int32) { require.NoError(k.t, k.send(k.proposal(isr...))) }

func (k *cluster) report(brokerID, leaderEpoch int32, end int64) {
	require.Contains(k.t, k.heartbeat(Heartbeat{NodeID: brokerID}).WantLogEnds, k.id())
	reply := k.heartbeat(Heartbeat{NodeID: brokerID, LogEnds: []LogEnd{{PartitionID: k.id(), LeaderEpoch: leaderEpoch, End: end}}})
	require.Empty(k.t, reply.WantLogEnds)
}

func (k *cluster) reassign(mayResize bool, replicas []int32) error {
	resp := handle[*kmsg.AlterPartitionAssignmentsResponse](k, &kmsg.AlterPartitionAssignmentsRequest{
		Version: 1, AllowReplicationFactorChange: mayResize,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: "t", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}},
		}},
	})
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func (k *cluster) electT(electionType int8) error {
	resp := handle[*kmsg.ElectLeadersResponse](k, &kmsg.ElectLeadersRequest{
		ElectionType: electionType, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: ids(0)}},
	})
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func (k *cluster) alter(r metadata.Resource, ops ...configOp) error {
	resp := handle[*kmsg.IncrementalAlterConfigsResponse](k, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: r.Type, ResourceName: r.Name, Configs: ops}},
	})
	return kerr.ErrorForCode(resp.Resources[0].ErrorCode)
}

func set(name, value string) configOp { return configOp{Name: name, Value: &value} }

func (k *cluster) uncleanElections() int { return k.logs.FilterMessageSnippet("out-of-sync").Len() }
