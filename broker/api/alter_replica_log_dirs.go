package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// AlterReplicaLogDirs moves this broker's replicas to other log directories (KIP-113). It answers once each
// move has begun, and DescribeLogDirs shows how far it is. Naming a replica's own directory cancels its move.
//
//	v1  answers before throttling
//	v2  flexible
func init() {
	register(alterReplicaLogDirs, spec{versions: versions{1, 2}, maxBytes: listRequestBytes})
}

func alterReplicaLogDirs(
	_ context.Context, c *call, request *kmsg.AlterReplicaLogDirsRequest,
) *kmsg.AlterReplicaLogDirsResponse {
	refusal := c.principal.checkCluster(opAlter)
	response := kmsg.NewPtrAlterReplicaLogDirsResponse()
	places := map[string]int{} // in response.Topics
	names, paths := wantedDirs(request)
	for _, name := range names {
		err := refusal
		if err == nil {
			err = c.broker.Replicas.MoveReplica(name, paths[name])
		}
		if _, isListed := places[name.Topic]; !isListed {
			places[name.Topic] = len(response.Topics)
			response.Topics = append(response.Topics, kmsg.AlterReplicaLogDirsResponseTopic{Topic: name.Topic})
		}
		topic := &response.Topics[places[name.Topic]]
		topic.Partitions = append(topic.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{
			Partition: name.Partition, ErrorCode: protocol.Code(err),
		})
	}
	return response
}

// wantedDirs lists each partition once. Of several directories for one, the last counts.
func wantedDirs(
	request *kmsg.AlterReplicaLogDirsRequest,
) (names []protocol.TopicPartition, paths map[protocol.TopicPartition]string) {
	paths = map[protocol.TopicPartition]string{}
	for _, dir := range request.Dirs {
		for _, topic := range dir.Topics {
			for _, partition := range topic.Partitions {
				name := protocol.TopicPartition{Topic: topic.Topic, Partition: partition}
				if _, isListed := paths[name]; !isListed {
					names = append(names, name)
				}
				paths[name] = dir.Dir
			}
		}
	}
	return names, paths
}
