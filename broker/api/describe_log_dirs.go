package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Replicas do not move between directories, so none is a future replica, none
// lags behind its high watermark, and no directory is cordoned.
func init() { register(spec{0, 5, listRequestBytes}, describeLogDirs) }

func describeLogDirs(_ context.Context, c *caller, request *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	if err := c.checkCluster(opDescribe); err != nil {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: protocol.Code(err)}
	}
	wanted := map[protocol.TopicPartition]bool{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			wanted[protocol.TopicPartition{Topic: topic.Topic, Partition: partition}] = true
		}
	}
	response := kmsg.NewPtrDescribeLogDirsResponse()
	refusals := c.Store.Refusals()
	for i, info := range c.Store.Describe() {
		dir := kmsg.NewDescribeLogDirsResponseDir()
		dir.Dir, dir.ErrorCode = info.Path, protocol.Code(info.Err)
		dir.TotalBytes, dir.UsableBytes = info.TotalBytes, info.UsableBytes
		if refusals[i] != nil {
			dir.UnknownTags.Set(protocol.TagDirRefusesWrites, []byte(refusals[i].Error()))
		}
		for _, partition := range info.Partitions {
			if request.Topics != nil && !wanted[partition.TopicPartition] {
				continue
			}
			if n := len(dir.Topics); n == 0 || dir.Topics[n-1].Topic != partition.Topic {
				dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: partition.Topic})
			}
			topic := &dir.Topics[len(dir.Topics)-1]
			topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{
				Partition: partition.Partition, Size: partition.Bytes,
			})
		}
		response.Dirs = append(response.Dirs, dir)
	}
	return response
}
