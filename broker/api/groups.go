package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group"
)

// The group coordinator answers these APIs whole, at every version.
func init() {
	registerGroupAPI(spec{0, 9, bulkRequestBytes}, (*group.Service).JoinGroup)
	registerGroupAPI(spec{0, 5, bulkRequestBytes}, (*group.Service).SyncGroup)
	registerGroupAPI(spec{0, 4, smallRequestBytes}, (*group.Service).Heartbeat)
	registerGroupAPI(spec{0, 5, listRequestBytes}, (*group.Service).LeaveGroup)
	registerGroupAPI(spec{1, 10, bulkRequestBytes}, (*group.Service).OffsetCommit)
	registerGroupAPI(spec{1, 10, bulkRequestBytes}, (*group.Service).OffsetFetch)
	registerGroupAPI(spec{0, 0, listRequestBytes}, (*group.Service).OffsetDelete)
	registerGroupAPI(spec{0, 5, smallRequestBytes}, (*group.Service).ListGroups)
	registerGroupAPI(spec{0, 3, listRequestBytes}, (*group.Service).DeleteGroups)
}

func registerGroupAPI[Request kmsg.Request, Response kmsg.Response](s spec, method func(*group.Service, context.Context, group.Client, Request) Response) {
	register(s, func(ctx context.Context, c *caller, request Request) Response {
		return method(c.Groups, ctx, c.groupClient(), request)
	})
}

// groupClient writes the host as Kafka's tools show it, after a slash.
func (c *caller) groupClient() group.Client {
	return group.Client{ID: c.clientID, Host: "/" + hostOf(c.peer.Remote)}
}
