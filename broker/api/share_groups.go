package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// shareVersion 1 is share groups without the dead-letter queue.
const shareVersion = 1

// The group coordinator answers for a share group's members and offsets.
func init() {
	registerFeature("share.version", shareVersion)
	register(spec{1, 1, listRequestBytes}, shareGroupHeartbeat)
	register(spec{1, 1, listRequestBytes}, shareGroupDescribe)
	register(spec{0, 1, listRequestBytes}, describeShareOffsets)
	register(spec{0, 0, listRequestBytes}, alterShareOffsets)
	register(spec{0, 0, listRequestBytes}, deleteShareOffsets)
}

func shareGroupHeartbeat(ctx context.Context, c *caller, request *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	if err := c.checkGroup(opRead, request.GroupID); err != nil {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: protocol.Code(err)}
	}
	return c.Groups.ShareGroupHeartbeat(ctx, c.groupClient(), request)
}

func shareGroupDescribe(ctx context.Context, c *caller, request *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	refused := allowedGroups(c, opDescribe, &request.GroupIDs, func(id string, err error) kmsg.ShareGroupDescribeResponseGroup {
		return kmsg.ShareGroupDescribeResponseGroup{GroupID: id, ErrorCode: protocol.Code(err)}
	})
	response := c.Groups.ShareGroupDescribe(ctx, c.groupClient(), request)
	response.Groups = append(refused, response.Groups...)
	for i := range response.Groups {
		g := &response.Groups[i]
		g.AuthorizedOperations = c.groupOperations(g.GroupID, request.IncludeAuthorizedOperations, g.ErrorCode)
	}
	return response
}

func describeShareOffsets(ctx context.Context, c *caller, request *kmsg.DescribeShareGroupOffsetsRequest) *kmsg.DescribeShareGroupOffsetsResponse {
	var refused []kmsg.DescribeShareGroupOffsetsResponseGroup
	request.Groups = keepAllowed(request.Groups, func(g kmsg.DescribeShareGroupOffsetsRequestGroup, err error) {
		refused = append(refused, kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: g.GroupID, ErrorCode: protocol.Code(err)})
	}, func(g kmsg.DescribeShareGroupOffsetsRequestGroup) error { return c.checkGroup(opDescribe, g.GroupID) })
	response := c.Groups.DescribeShareGroupOffsets(ctx, c.groupClient(), request)
	response.Groups = append(response.Groups, refused...)
	return response
}

func alterShareOffsets(ctx context.Context, c *caller, request *kmsg.AlterShareGroupOffsetsRequest) *kmsg.AlterShareGroupOffsetsResponse {
	if err := c.checkGroup(opRead, request.GroupID); err != nil {
		return &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
	}
	return c.Groups.AlterShareGroupOffsets(ctx, c.groupClient(), request)
}

func deleteShareOffsets(ctx context.Context, c *caller, request *kmsg.DeleteShareGroupOffsetsRequest) *kmsg.DeleteShareGroupOffsetsResponse {
	if err := c.checkGroup(opDelete, request.GroupID); err != nil {
		return &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
	}
	return c.Groups.DeleteShareGroupOffsets(ctx, c.groupClient(), request)
}
