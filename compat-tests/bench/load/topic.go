package load

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is a topic, and where its partitions are led.
type Topic struct {
	Name string
	// Leaders maps a broker's address to the partitions that it leads.
	Leaders map[string][]int32

	bootstrap            string
	partitions, replicas int
}

// CreateTopic returns once each partition has a leader and all its replicas are in sync. A topic
// with several replicas needs two in sync.
func CreateTopic(ctx context.Context, bootstrap, name string, partitions, replicas int, settings map[string]string) (*Topic, error) {
	t, err := RequestTopic(ctx, bootstrap, name, partitions, replicas, settings)
	if err != nil {
		return nil, err
	}
	return t, t.AwaitInSync(ctx)
}

// RequestTopic is CreateTopic without the AwaitInSync, which must come before the topic is used.
func RequestTopic(ctx context.Context, bootstrap, name string, partitions, replicas int, settings map[string]string) (*Topic, error) {
	t := &Topic{Name: name, bootstrap: bootstrap, partitions: partitions, replicas: replicas}
	return t, t.create(ctx, kmsg.CreateTopicsRequestTopic{
		NumPartitions: int32(partitions), ReplicationFactor: int16(replicas), Configs: topicConfigs(settings),
	})
}

func topicConfigs(settings map[string]string) (configs []kmsg.CreateTopicsRequestTopicConfig) {
	for name, value := range settings {
		configs = append(configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return configs
}

// CreateTopicOn creates one partition on the given brokers, led by the first.
func CreateTopicOn(ctx context.Context, bootstrap, name string, brokers []int32) (*Topic, error) {
	t := &Topic{Name: name, bootstrap: bootstrap, partitions: 1, replicas: len(brokers)}
	err := t.create(ctx, kmsg.CreateTopicsRequestTopic{
		NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: brokers}},
	})
	if err != nil {
		return nil, err
	}
	return t, t.AwaitInSync(ctx)
}

func (t *Topic) create(ctx context.Context, topic kmsg.CreateTopicsRequestTopic) error {
	topic.Topic = t.Name
	if t.replicas > 1 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: "min.insync.replicas", Value: new("2")})
	}
	response, err := ask[*kmsg.CreateTopicsResponse](ctx, t.bootstrap,
		&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("create %s: %w", t.Name, err)
	}
	return nil
}

// retry is for attempts that name all the partitions. It pauses longer the more there are, so that
// asking does not slow the broker that is setting them up.
func (t *Topic) retry(ctx context.Context, attempt func() error) error {
	return retryEvery(ctx, max(retryPause, time.Duration(t.partitions)*100*time.Microsecond), attempt)
}

// AwaitInSync waits until every replica is in sync, and finds the leaders again.
func (t *Topic) AwaitInSync(ctx context.Context) error {
	return t.retry(ctx, func() error { return t.locate(ctx, t.replicas) })
}

// CheckInSync fails unless every replica is in sync now.
func (t *Topic) CheckInSync(ctx context.Context) error { return t.locate(ctx, t.replicas) }

func (t *Topic) locate(ctx context.Context, minInSync int) error {
	response, err := ask[*kmsg.MetadataResponse](ctx, t.bootstrap,
		&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &t.Name}}})
	if err != nil {
		return err
	}
	addresses := map[int32]string{}
	for _, broker := range response.Brokers {
		addresses[broker.NodeID] = fmt.Sprintf("%s:%d", broker.Host, broker.Port)
	}
	topic, leaders := response.Topics[0], map[string][]int32{}
	if topic.ErrorCode != 0 || len(topic.Partitions) != t.partitions {
		return cmp.Or(kerr.ErrorForCode(topic.ErrorCode), errNotYet)
	}
	for _, p := range topic.Partitions {
		address := addresses[p.Leader]
		if address == "" || len(p.ISR) < minInSync {
			return fmt.Errorf("%w: %s-%d has leader %d, with %v in sync", errNotYet, t.Name, p.Partition, p.Leader, p.ISR)
		}
		leaders[address] = append(leaders[address], p.Partition)
	}
	t.Leaders = leaders
	return nil
}

// soleLeader is for topics that one broker leads.
func (t *Topic) soleLeader() (address string) {
	for address = range t.Leaders {
	}
	return address
}

// Delete does not wait for the files to go.
func (t *Topic) Delete(ctx context.Context) error {
	response, err := ask[*kmsg.DeleteTopicsResponse](ctx, t.bootstrap,
		&kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: requestTimeoutMs, TopicNames: []string{t.Name}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// AwaitBrokers waits until the broker at address answers, and lists so many brokers.
func AwaitBrokers(ctx context.Context, address string, count int) error {
	return retry(ctx, func() error {
		response, err := ask[*kmsg.MetadataResponse](ctx, address, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{}})
		if err != nil || len(response.Brokers) < count {
			return fmt.Errorf("%w: %s does not list %d brokers", errNotYet, address, count)
		}
		return nil
	})
}
