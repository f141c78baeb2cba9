package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/protocol"
)

// AlterPartitionReassignments has the controller start or cancel moves of replicas (KIP-455).
//
//	v1  can forbid a change in the number of replicas (KIP-860)
func init() {
	register(alterPartitionReassignments, spec{
		versions: versions{0, 1},
		maxBytes: listRequestBytes,
		faults:   fault.API{KafkaName: "AlterPartitionReassignments"},
	})
}

func alterPartitionReassignments(
	ctx context.Context, c *call, request *kmsg.AlterPartitionAssignmentsRequest,
) *kmsg.AlterPartitionAssignmentsResponse {
	denied := c.principal.checkCluster(opAlter)
	response, err := forwardUnless[*kmsg.AlterPartitionAssignmentsResponse](ctx, c, request, denied)
	if err != nil {
		return refuseReassignments(request, err)
	}
	return response
}

func refuseReassignments(
	request *kmsg.AlterPartitionAssignmentsRequest, err error,
) *kmsg.AlterPartitionAssignmentsResponse {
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
