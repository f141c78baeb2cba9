package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// AlterClientQuotas has the controller set or remove quotas (KIP-546).
//
//	v1  flexible
func init() {
	register(alterClientQuotas, spec{versions: versions{0, 1}, maxBytes: listRequestBytes})
}

func alterClientQuotas(
	ctx context.Context, c *call, request *kmsg.AlterClientQuotasRequest,
) *kmsg.AlterClientQuotasResponse {
	denied := c.principal.checkCluster(opAlterConfigs)
	response, err := forwardUnless[*kmsg.AlterClientQuotasResponse](ctx, c, request, denied)
	if err == nil {
		return response
	}
	response = kmsg.NewPtrAlterClientQuotasResponse()
	for _, entry := range request.Entries {
		refusal := kmsg.AlterClientQuotasResponseEntry{
			ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		}
		for _, part := range entry.Entity {
			refusal.Entity = append(refusal.Entity, kmsg.AlterClientQuotasResponseEntryEntity(part))
		}
		response.Entries = append(response.Entries, refusal)
	}
	return response
}
