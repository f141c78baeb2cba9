package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DeleteAcls has the controller remove the ACLs that match filters (KIP-140).
//
//	v0  no pattern type; kmsg supplies literal
//	v1  prefixed patterns (KIP-290); answers before throttling
//	v2  flexible
//	v3  users as resources (KIP-373)
func init() {
	register(deleteACLs, spec{versions: versions{0, 3}, maxBytes: listRequestBytes})
}

func deleteACLs(ctx context.Context, c *call, request *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	denied := c.principal.checkACLAccess(opAlter)
	response, err := forwardUnless[*kmsg.DeleteACLsResponse](ctx, c, request, denied)
	if err != nil {
		response = kmsg.NewPtrDeleteACLsResponse()
		for range request.Filters {
			response.Results = append(response.Results, kmsg.DeleteACLsResponseResult{
				ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
			})
		}
	}
	return response
}
