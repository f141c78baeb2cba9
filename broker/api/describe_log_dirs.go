package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/protocol"
)

// DescribeLogDirs lists this broker's log directories and the size of each replica in them (KIP-113).
// A replica that is moving is listed twice: where it is, and as a future replica where it goes.
//
//	v1  answers before throttling
//	v2  flexible
//	v3  an error for the whole response (KIP-784)
//	v4  each volume's total and usable bytes (KIP-827)
//	v5  whether a directory is cordoned (KIP-1066)
func init() {
	register(describeLogDirs, spec{
		versions:     versions{0, 5},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
		faults: fault.API{FitRefusal: func(refusal kmsg.Response) {
			if r := refusal.(*kmsg.DescribeLogDirsResponse); r.Version < describeLogDirsTopLevelErrorVersion {
				r.Dirs = append(r.Dirs, kmsg.DescribeLogDirsResponseDir{ErrorCode: r.ErrorCode})
			}
		}},
	})
}

const describeLogDirsTopLevelErrorVersion = 3

func describeLogDirs(_ context.Context, c *call, request *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	if err := c.principal.checkCluster(opDescribe); err != nil {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: protocol.Code(err)}
	}
	wanted := map[protocol.TopicPartition]bool{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			wanted[protocol.TopicPartition{Topic: topic.Topic, Partition: partition}] = true
		}
	}
	response := kmsg.NewPtrDescribeLogDirsResponse()
	refusals := c.broker.Replicas.DirRefusals()
	for i, info := range c.broker.Replicas.DescribeDirs() {
		dir := kmsg.NewDescribeLogDirsResponseDir()
		dir.Dir, dir.ErrorCode = info.Path, protocol.Code(info.Err)
		dir.TotalBytes, dir.UsableBytes, dir.IsCordoned = info.TotalBytes, info.UsableBytes, info.IsCordoned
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
				IsFuture: partition.IsFuture, OffsetLag: partition.OffsetLag,
			})
		}
		response.Dirs = append(response.Dirs, dir)
	}
	return response
}
