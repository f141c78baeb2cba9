package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// ListPartitionReassignments asks the controller which moves of replicas are under way (KIP-455).
func init() {
	register(listPartitionReassignments, spec{
		versions:     versions{0, 0},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
	})
}

func listPartitionReassignments(
	ctx context.Context, c *call, request *kmsg.ListPartitionReassignmentsRequest,
) *kmsg.ListPartitionReassignmentsResponse {
	denied := c.principal.checkCluster(opDescribe)
	response, err := forwardUnless[*kmsg.ListPartitionReassignmentsResponse](ctx, c, request, denied)
	if err != nil {
		response = kmsg.NewPtrListPartitionReassignmentsResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
		for _, topic := range request.Topics {
			refused := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				refused.Partitions = append(refused.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: index,
				})
			}
			response.Topics = append(response.Topics, refused)
		}
	}
	return response
}
