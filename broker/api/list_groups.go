package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ListGroups lists the groups of every type that this broker coordinates.
//
//	v1  throttle time
//	v2  answers before throttling
//	v3  flexible
//	v4  states, and a filter by state (KIP-518)
//	v5  types, and a filter by type (KIP-848)
func init() {
	register(listGroups, spec{
		versions:     versions{0, 5},
		maxBytes:     smallRequestBytes,
		hasLongReply: always,
	})
}

func listGroups(ctx context.Context, c *call, request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	response := c.broker.Groups.ListGroups(ctx, groupClient(c), request)
	if !c.principal.mayOnCluster(opDescribe) {
		response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !c.principal.may(opDescribe, kmsg.ACLResourceTypeGroup, g.Group)
		})
	}
	return response
}
