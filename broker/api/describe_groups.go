package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func init() { register(spec{0, 6, listRequestBytes}, describeGroups) }

func describeGroups(ctx context.Context, c *caller, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	response := c.Groups.DescribeGroups(ctx, c.groupClient(), request)
	for i := range response.Groups {
		if described := &response.Groups[i]; request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			described.AuthorizedOperations = groupOperations
		}
	}
	return response
}
