package suite

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The functions here build the usual form of a request, with the fields of every version filled in.

// The special timestamps of ListOffsets.
const (
	Latest       int64 = -1
	Earliest     int64 = -2
	MaxTimestamp int64 = -3
)

const (
	requestTimeoutMs = 30_000
	fetchMaxBytes    = 8 << 20
)

// Metadata asks for the named topics, or for none, and does not allow auto-creation.
func Metadata(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

// CreateTopic creates one topic. A config is "name=value", or "name" for a null value.
func CreateTopic(name string, partitions int32, replicas int16, configs ...string) *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, config := range configs {
		name, value := splitConfig(config)
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	return &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: requestTimeoutMs}
}

func splitConfig(config string) (name string, value *string) {
	if name, value, ok := strings.Cut(config, "="); ok {
		return name, &value
	}
	return config, nil
}

// DeleteTopics deletes topics by name.
func DeleteTopics(names ...string) *kmsg.DeleteTopicsRequest {
	req := &kmsg.DeleteTopicsRequest{TopicNames: names, TimeoutMillis: requestTimeoutMs}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return req
}

// CreatePartitions grows a topic to count partitions, with the replicas of each new one if given.
func CreatePartitions(name string, count int32, assignments ...[]int32) *kmsg.CreatePartitionsRequest {
	topic := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: count}
	for _, replicas := range assignments {
		topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{topic}, TimeoutMillis: requestTimeoutMs}
}

// Produce writes encoded records to one partition with acks=all.
func Produce(topic Topic, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic.Name, TopicID: topic.ID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

// Fetch reads one partition without waiting and without a session.
func Fetch(topic Topic, partition int32, offset int64) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.MaxBytes, req.SessionEpoch = -1, fetchMaxBytes, -1
	req.Topics = []kmsg.FetchRequestTopic{{
		Topic: topic.Name, TopicID: topic.ID,
		Partitions: []kmsg.FetchRequestTopicPartition{FetchPartition(partition, offset)},
	}}
	return req
}

// FetchPartition is a further partition for a Fetch request.
func FetchPartition(partition int32, offset int64) kmsg.FetchRequestTopicPartition {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, fetchMaxBytes
	return p
}

// ListOffsets looks up one timestamp in one partition.
func ListOffsets(topic Topic, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.Timestamp = partition, timestamp
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p},
	}}}
}

// OffsetForLeaderEpoch asks where an epoch ends in one partition.
func OffsetForLeaderEpoch(topic Topic, partition, currentEpoch, epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic:      topic.Name,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: currentEpoch, LeaderEpoch: epoch}},
	}}}
}

// DescribeConfigs asks for the named configs of a resource, or for all.
func DescribeConfigs(kind kmsg.ConfigResourceType, resource string, names ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kind, ResourceName: resource, ConfigNames: names,
	}}}
}

// AlterConfigs replaces the configs of a resource. They are written as for CreateTopic.
func AlterConfigs(kind kmsg.ConfigResourceType, resource string, configs ...string) *kmsg.AlterConfigsRequest {
	r := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: resource}
	for _, config := range configs {
		name, value := splitConfig(config)
		r.Configs = append(r.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{r}}
}

// IncrementalAlterConfigs applies one operation to each config. They are written as for CreateTopic.
func IncrementalAlterConfigs(kind kmsg.ConfigResourceType, resource string, op kmsg.IncrementalAlterConfigOp, configs ...string) *kmsg.IncrementalAlterConfigsRequest {
	r := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: resource}
	for _, config := range configs {
		name, value := splitConfig(config)
		r.Configs = append(r.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: op, Value: value})
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{r}}
}
