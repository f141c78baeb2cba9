package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group"
)

// shareVersion 1 is share groups without the dead-letter queue.
const shareVersion = 1

// The group coordinator answers for a share group's members and offsets.
func init() {
	registerFeature("share.version", shareVersion)
	registerGroupAPI(spec{1, 1, listRequestBytes}, (*group.Service).ShareGroupHeartbeat)
	register(spec{1, 1, listRequestBytes}, shareGroupDescribe)
	registerGroupAPI(spec{0, 1, listRequestBytes}, (*group.Service).DescribeShareGroupOffsets)
	registerGroupAPI(spec{0, 0, listRequestBytes}, (*group.Service).AlterShareGroupOffsets)
	registerGroupAPI(spec{0, 0, listRequestBytes}, (*group.Service).DeleteShareGroupOffsets)
}

func shareGroupDescribe(ctx context.Context, c *caller, request *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	response := c.Groups.ShareGroupDescribe(ctx, c.groupClient(), request)
	for i := range response.Groups {
		if described := &response.Groups[i]; request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			described.AuthorizedOperations = groupOperations
		}
	}
	return response
}
