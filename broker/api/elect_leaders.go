package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// ElectLeaders has the controller move leadership to each partition's preferred replica (KIP-183).
//
//	v1  unclean elections too; an error for the whole response (KIP-460)
//	v2  flexible
func init() {
	register(electLeaders, spec{versions: versions{0, 2}, maxBytes: listRequestBytes})
}

func electLeaders(ctx context.Context, c *call, request *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	denied := c.principal.checkCluster(opAlter)
	response, err := forwardUnless[*kmsg.ElectLeadersResponse](ctx, c, request, denied)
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
