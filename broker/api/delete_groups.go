package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DeleteGroups removes groups that have no members, with their offsets (KIP-229).
//
//	v1  answers before throttling
//	v2  flexible
//	v3  an error message for each group
func init() {
	register(deleteGroups, spec{versions: versions{0, 3}, maxBytes: listRequestBytes})
}

func deleteGroups(ctx context.Context, c *call, request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	refuse := func(id string, err error) kmsg.DeleteGroupsResponseGroup {
		return kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: protocol.Code(err)}
	}
	refused := allowedGroups(&c.principal, opDelete, &request.Groups, refuse)
	response := c.broker.Groups.DeleteGroups(ctx, groupClient(c), request)
	response.Groups = append(response.Groups, refused...)
	return response
}
