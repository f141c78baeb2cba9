package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/protocol"
)

// The classic group protocol. Handlers of group APIs authorize the group. The
// coordinator authorizes topics, through the Client, and answers at every version.
func init() {
	register(spec{0, 9, listRequestBytes}, joinGroup)
	register(spec{0, 5, listRequestBytes}, syncGroup)
	register(spec{0, 4, smallRequestBytes}, heartbeat)
	register(spec{0, 5, listRequestBytes}, leaveGroup)
}

// groupClient writes the host as Kafka's tools show it, after a slash.
func (c *caller) groupClient() group.Client {
	client := group.Client{ID: c.clientID, Host: "/" + c.identity.Host}
	if c.Authorizer != nil {
		// The coordinator may keep these beyond the request, so they use a copy.
		frozen := &caller{Backend: c.Backend, identity: c.identity}
		client.MayRead, client.MayDescribe = frozen.mayReadTopic, frozen.mayDescribeTopic
	}
	return client
}

func joinGroup(ctx context.Context, c *caller, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	if err := c.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.JoinGroupResponse{ErrorCode: protocol.Code(err), Generation: -1}
	}
	return c.Groups.JoinGroup(ctx, c.groupClient(), request)
}

func syncGroup(ctx context.Context, c *caller, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	if err := c.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: protocol.Code(err)}
	}
	return c.Groups.SyncGroup(ctx, c.groupClient(), request)
}

func heartbeat(ctx context.Context, c *caller, request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	if err := c.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.HeartbeatResponse{ErrorCode: protocol.Code(err)}
	}
	return c.Groups.Heartbeat(ctx, c.groupClient(), request)
}

func leaveGroup(ctx context.Context, c *caller, request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if err := c.checkGroup(opRead, request.Group); err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: protocol.Code(err)}
	}
	return c.Groups.LeaveGroup(ctx, c.groupClient(), request)
}
