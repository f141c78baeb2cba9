package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 0, listRequestBytes}, listReassignments) }

func listReassignments(ctx context.Context, c *caller, request *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	response, err := forwardUnless[*kmsg.ListPartitionReassignmentsResponse](ctx, c, request, c.checkCluster(opDescribe))
	if err != nil {
		response = kmsg.NewPtrListPartitionReassignmentsResponse()
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
		for _, topic := range request.Topics {
			refused := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				refused.Partitions = append(refused.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: index})
			}
			response.Topics = append(response.Topics, refused)
		}
	}
	return response
}
