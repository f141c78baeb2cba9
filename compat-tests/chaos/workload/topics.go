package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

const (
	plainTopic    = "plain"
	maxPartitions = 6
	// adminTimeoutMs keeps a request to a node that is cut off from holding its worker for long.
	adminTimeoutMs = 5000
)

type topic struct {
	name  string
	label string // its name in the history
	id    [16]byte
	// partitions counts those that are known to exist.
	partitions atomic.Int32
	// starts holds, by partition, the highest log start that was asked for.
	starts [maxPartitions]atomic.Int64
}

func (t *topic) partition(number int32) history.Partition {
	return history.Partition{Topic: t.label, Number: number}
}

func names(topics []*topic) (names []string) {
	for _, t := range topics {
		names = append(names, t.name)
	}
	return names
}

// present leaves out the topics that the plan does not need.
func present(topics ...*topic) (present []*topic) {
	for _, t := range topics {
		if t != nil {
			present = append(present, t)
		}
	}
	return present
}

func (r *Run) prepare(ctx context.Context) error {
	p := r.plan
	compacted := map[string]string{
		"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "2000", "segment.ms": "2000",
	}
	for _, wanted := range []struct {
		topic      **topic
		name       string
		needed     bool
		partitions int32
		settings   map[string]string
	}{
		{&r.plain, plainTopic, true, p.Partitions, nil},
		{&r.ledger, "ledger", true, p.Partitions, nil},
		{&r.table, "table", p.Compaction, p.Partitions, compacted},
		{&r.copies, "copies", p.Pipeline || p.OlderPipeline, p.Partitions, nil},
		{&r.trimmed, "trimmed", p.Admin, 1, nil},
		{&r.idle, "idle", p.Zombies, 1, nil},
	} {
		if !wanted.needed {
			continue
		}
		err := r.retry(ctx, func(ctx context.Context) (err error) {
			*wanted.topic, err = r.createTopic(ctx, r.control, wanted.name, wanted.partitions, wanted.settings)
			return err
		})
		if err != nil {
			return fmt.Errorf("creating topic %s: %w", wanted.name, err)
		}
		r.topics = append(r.topics, *wanted.topic)
	}
	if p.Compaction {
		r.log.SetPolicy(r.table.label, history.Compacted)
	}
	if p.ShareGroup {
		return r.retry(ctx, r.configureShareGroup)
	}
	return nil
}

// createTopic returns the topic of that name, which it makes if there is none.
func (r *Run) createTopic(ctx context.Context, c *kgo.Client, name string, partitions int32, extra map[string]string) (*topic, error) {
	settings, replicas := map[string]string{}, r.plan.replicasOf(name)
	if !r.plan.OnDefaults {
		settings["min.insync.replicas"] = strconv.Itoa(r.plan.MinISR)
	} else if replicas == r.plan.Replicas {
		replicas = -1
	}
	maps.Copy(settings, r.plan.TopicSettings)
	maps.Copy(settings, extra)
	configs := map[string]*string{}
	for name, value := range settings {
		configs[name] = &value
	}
	if _, err := adminOf(c).CreateTopic(ctx, partitions, replicas, configs, name); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return nil, err
	}
	described, err := describe(ctx, c, name)
	if err != nil {
		return nil, err
	}
	t := &topic{name: name, label: name, id: described[0].TopicID}
	t.partitions.Store(partitions)
	return t, nil
}

func adminOf(c *kgo.Client) *kadm.Client {
	admin := kadm.NewClient(c)
	admin.SetTimeoutMillis(adminTimeoutMs)
	return admin
}

// describe asks any broker about some topics, or else all. The answer may be stale.
func describe(ctx context.Context, c *kgo.Client, topics ...string) ([]kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, err
		}
	}
	return resp.Topics, nil
}

// describePartition fails unless the partition has a leader.
func describePartition(ctx context.Context, c *kgo.Client, topic string, number int32) (p kmsg.MetadataResponseTopicPartition, err error) {
	described, err := describe(ctx, c, topic)
	if err != nil {
		return p, err
	}
	for _, p := range described[0].Partitions {
		if p.Partition == number && p.Leader >= 0 {
			return p, nil
		}
	}
	return p, kerr.LeaderNotAvailable
}

// configure sets pairs of name and value, through a broker or a client. An empty value
// goes back to the default.
func configure(ctx context.Context, to kmsg.Requestor, kind kmsg.ConfigResourceType, name string, pairs ...string) error {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for i := 0; i < len(pairs); i += 2 {
		change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: pairs[i], Value: &pairs[i+1]}
		if pairs[i+1] == "" {
			change.Op, change.Value = kmsg.IncrementalAlterConfigOpDelete, nil
		}
		resource.Configs = append(resource.Configs, change)
	}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = append(req.Resources, resource)
	resp, err := req.RequestWith(ctx, to)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Resources[0].ErrorCode)
}
