package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group"
)

// The consumer protocol of KIP-848. A heartbeat of v1 may subscribe by pattern,
// and must bring its own member id.
func init() {
	registerGroupAPI(spec{0, 1, listRequestBytes}, (*group.Service).ConsumerGroupHeartbeat)
	register(spec{0, 1, listRequestBytes}, consumerGroupDescribe)
	registerFeature("group.version", 1)
}

func consumerGroupDescribe(ctx context.Context, c *caller, request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	response := c.Groups.ConsumerGroupDescribe(ctx, c.groupClient(), request)
	for i := range response.Groups {
		if described := &response.Groups[i]; request.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			described.AuthorizedOperations = groupOperations
		}
	}
	return response
}
