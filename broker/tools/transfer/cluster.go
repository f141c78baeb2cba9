package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	retryPause = 100 * time.Millisecond

	latest   = -1
	earliest = -2
	// lastStable is latest as a read_committed consumer sees it. It is never sent.
	lastStable = math.MinInt64
)

// cluster is the requests that are put to a source and to a target alike.
type cluster struct {
	client *kgo.Client
	admin  *kadm.Client
}

func newCluster(client *kgo.Client) cluster { return cluster{client, kadm.NewClient(client)} }

// passing marks a failure that may go away by itself, though it has no retriable code.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

// unanswered marks the error of a request as passing, unless it is the cluster's refusal.
func unanswered(err error) error {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok {
		err = shards.Errs[0].Err
	}
	if _, isRefusal := errors.AsType[*kerr.Error](err); err == nil || isRefusal {
		return err
	}
	return passing{err}
}

func isPassing(err error) bool {
	_, ok := errors.AsType[passing](err)
	return ok || kerr.IsRetriable(err)
}

// refusal turns a response's code into an error, in the broker's words if it has any.
func refusal(code int16, message *string) error {
	kind := kerr.TypedErrorForCode(code)
	switch {
	case kind == nil:
		return nil
	case message == nil || *message == "":
		return kind
	}
	return protocol.Errorf(kind, "%s", *message)
}

func (c cluster) patience() time.Duration { return c.client.OptValue(kgo.RetryTimeout).(time.Duration) }

// retry repeats an attempt whose failure is passing, for the client's kgo.RetryTimeout after the first.
func (c cluster) retry(ctx context.Context, attempt func() error) error {
	err := attempt()
	for deadline := time.Now().Add(c.patience()); isPassing(err) && time.Now().Before(deadline); err = attempt() {
		if err := wait.Sleep(ctx, retryPause); err != nil {
			return err
		}
	}
	return err
}

// layout is a cluster's topics, and who leads their partitions.
type layout struct {
	clusterID string
	brokers   int
	topics    map[string]*kmsg.MetadataResponseTopic
	leaders   map[protocol.TopicPartition]int32 // lacks the partitions that have none
}

// layout asks a broker, never the client's cache.
func (c cluster) layout(ctx context.Context) (l layout, err error) {
	var reply *kmsg.MetadataResponse
	if err := c.retry(ctx, func() error {
		reply, err = kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.client)
		return unanswered(err)
	}); err != nil {
		return l, err
	}
	l = layout{
		clusterID: *cmp.Or(reply.ClusterID, new("")), brokers: len(reply.Brokers),
		topics: map[string]*kmsg.MetadataResponseTopic{}, leaders: map[protocol.TopicPartition]int32{},
	}
	for i, t := range reply.Topics {
		if t.Topic == nil {
			continue
		}
		l.topics[*t.Topic] = &reply.Topics[i]
		for _, p := range t.Partitions {
			if p.Leader >= 0 {
				l.leaders[protocol.TopicPartition{Topic: *t.Topic, Partition: p.Partition}] = p.Leader
			}
		}
	}
	return l, nil
}

func noLeader(tp protocol.TopicPartition) error {
	return fmt.Errorf("partition %v: %w", tp, kerr.LeaderNotAvailable)
}

func partitionsOf(name string, count int32) []protocol.TopicPartition {
	all := make([]protocol.TopicPartition, count)
	for i := range all {
		all[i] = protocol.TopicPartition{Topic: name, Partition: int32(i)}
	}
	return all
}

// listOffsets makes one attempt to learn an offset of each partition.
func (c cluster) listOffsets(ctx context.Context, timestamp int64, wanted []protocol.TopicPartition) (offsets, error) {
	request, places := kmsg.NewPtrListOffsetsRequest(), map[string]int{}
	if timestamp == lastStable {
		timestamp, request.IsolationLevel = latest, 1
	}
	for _, tp := range wanted {
		if _, ok := places[tp.Topic]; !ok {
			places[tp.Topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: tp.Topic})
		}
		p, t := kmsg.NewListOffsetsRequestTopicPartition(), &request.Topics[places[tp.Topic]]
		p.Partition, p.Timestamp = tp.Partition, timestamp
		t.Partitions = append(t.Partitions, p)
	}
	found := offsets{}
	if len(wanted) == 0 {
		return found, nil
	}
	for _, shard := range c.client.RequestSharded(ctx, request) {
		if shard.Err != nil {
			return nil, unanswered(shard.Err)
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				tp := protocol.TopicPartition{Topic: t.Topic, Partition: p.Partition}
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return nil, fmt.Errorf("offsets of %v: %w", tp, err)
				}
				found[tp] = p.Offset
			}
		}
	}
	for _, tp := range wanted {
		if _, ok := found[tp]; !ok {
			return nil, noLeader(tp)
		}
	}
	return found, nil
}

// settings is a topic's or a group's, by whether it has them of its own.
type settings struct{ own, inherited map[string]string }

func (c cluster) settings(
	ctx context.Context, kind kmsg.ConfigResourceType, names []string,
) (all map[string]settings, err error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range names {
		request.Resources = append(request.Resources,
			kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name})
	}
	if all = map[string]settings{}; len(names) == 0 {
		return all, nil
	}
	return all, c.retry(ctx, func() error {
		reply, err := request.RequestWith(ctx, c.client)
		if err != nil {
			return unanswered(err)
		}
		for _, r := range reply.Resources {
			if err := refusal(r.ErrorCode, r.ErrorMessage); err != nil {
				return fmt.Errorf("settings of %q: %w", r.ResourceName, err)
			}
			all[r.ResourceName] = sortSettings(r.Configs)
		}
		return nil
	})
}

func sortSettings(described []kmsg.DescribeConfigsResponseResourceConfig) settings {
	s := settings{map[string]string{}, map[string]string{}}
	for _, config := range described {
		switch {
		case config.Value == nil:
		case config.Source == kmsg.ConfigSourceDynamicTopicConfig, config.Source == kmsg.ConfigSourceGroupConfig:
			s.own[config.Name] = *config.Value
		default:
			s.inherited[config.Name] = *config.Value
		}
	}
	return s
}

// serves reports whether the cluster has an API.
func (c cluster) serves(ctx context.Context, key kmsg.Key) (ok bool, err error) {
	err = c.retry(ctx, func() error {
		request := &kmsg.ApiVersionsRequest{ClientSoftwareName: "klamm", ClientSoftwareVersion: "1", NodeID: -1}
		reply, err := request.RequestWith(ctx, c.client)
		if err != nil {
			return unanswered(err)
		}
		for _, api := range reply.ApiKeys {
			ok = ok || api.ApiKey == key.Int16()
		}
		return kerr.ErrorForCode(reply.ErrorCode)
	})
	return ok, err
}
