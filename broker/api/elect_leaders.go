package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() { register(spec{0, 2, listRequestBytes}, electLeaders) }

func electLeaders(ctx context.Context, c *caller, request *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	response, err := forwardUnless[*kmsg.ElectLeadersResponse](ctx, c, request, c.checkCluster(opAlter))
	if err != nil {
		return refuseElections(request, err)
	}
	return response
}

// refuseElections repeats the error on each partition, since version 0 has no other place for it.
func refuseElections(request *kmsg.ElectLeadersRequest, err error) *kmsg.ElectLeadersResponse {
	response := kmsg.NewPtrElectLeadersResponse()
	code, message := protocol.Code(err), protocol.Message(err)
	response.ErrorCode = code
	for _, topic := range request.Topics {
		results := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			results.Partitions = append(results.Partitions,
				kmsg.ElectLeadersResponseTopicPartition{Partition: partition, ErrorCode: code, ErrorMessage: message})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}
