package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 1, listRequestBytes}, alterReassignments) }

func alterReassignments(ctx context.Context, c *caller, request *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	response, err := forwardUnless[*kmsg.AlterPartitionAssignmentsResponse](ctx, c, request, c.checkCluster(opAlter))
	if err != nil {
		return refuseReassignments(request, err)
	}
	return response
}

func refuseReassignments(request *kmsg.AlterPartitionAssignmentsRequest, err error) *kmsg.AlterPartitionAssignmentsResponse {
	response := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
	for _, topic := range request.Topics {
		results := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			results.Partitions = append(results.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: partition.Partition, ErrorCode: response.ErrorCode, ErrorMessage: response.ErrorMessage,
			})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}
