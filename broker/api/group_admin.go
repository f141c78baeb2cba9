package api

import (
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func init() {
	register(spec{0, 6, listRequestBytes}, describeGroups)
	register(spec{0, 5, smallRequestBytes}, listGroups)
	register(spec{0, 3, listRequestBytes}, deleteGroups)
}

// allowedGroups filters a request's group ids in place, and makes a result for
// each of the others.
func allowedGroups[Result any](c *caller, op kmsg.ACLOperation, ids *[]string, refuse func(id string, err error) Result) (refused []Result) {
	*ids = keepAllowed(*ids,
		func(id string, err error) { refused = append(refused, refuse(id, err)) },
		func(id string) error { return c.checkGroup(op, id) })
	return refused
}

// groupOperations fills the authorized-operations field of a described group.
func (c *caller) groupOperations(id string, isWanted bool, errorCode int16) int32 {
	if !isWanted || errorCode != 0 {
		return math.MinInt32
	}
	return c.operationsOn(kmsg.ACLResourceTypeGroup, id)
}

func describeGroups(ctx context.Context, c *caller, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	refused := allowedGroups(c, opDescribe, &request.Groups, func(id string, err error) kmsg.DescribeGroupsResponseGroup {
		return kmsg.DescribeGroupsResponseGroup{Group: id, ErrorCode: protocol.Code(err)}
	})
	response := c.Groups.DescribeGroups(ctx, c.groupClient(), request)
	response.Groups = append(refused, response.Groups...)
	for i := range response.Groups {
		g := &response.Groups[i]
		g.AuthorizedOperations = c.groupOperations(g.Group, request.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return response
}

func listGroups(ctx context.Context, c *caller, request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	response := c.Groups.ListGroups(ctx, c.groupClient(), request)
	if !c.mayOnCluster(opDescribe) {
		response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !c.may(opDescribe, kmsg.ACLResourceTypeGroup, g.Group)
		})
	}
	return response
}

func deleteGroups(ctx context.Context, c *caller, request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	refused := allowedGroups(c, opDelete, &request.Groups, func(id string, err error) kmsg.DeleteGroupsResponseGroup {
		return kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: protocol.Code(err)}
	})
	response := c.Groups.DeleteGroups(ctx, c.groupClient(), request)
	response.Groups = append(response.Groups, refused...)
	return response
}
