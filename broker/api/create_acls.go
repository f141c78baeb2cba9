package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// CreateAcls has the controller add ACLs (KIP-140).
//
//	v0  no pattern type; kmsg supplies literal
//	v1  prefixed patterns (KIP-290); answers before throttling
//	v2  flexible
//	v3  users as resources (KIP-373)
func init() {
	register(createACLs, spec{versions: versions{0, 3}, maxBytes: listRequestBytes})
}

func createACLs(ctx context.Context, c *call, request *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	denied := c.principal.checkACLAccess(opAlter)
	response, err := forwardUnless[*kmsg.CreateACLsResponse](ctx, c, request, denied)
	if err != nil {
		response = kmsg.NewPtrCreateACLsResponse()
		for range request.Creations {
			response.Results = append(response.Results, kmsg.CreateACLsResponseResult{
				ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
			})
		}
	}
	return response
}
