package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/share"
)

// shareStateHandler makes the handler of an API that only brokers send, to the share coordinator.
func shareStateHandler[Request kmsg.Request, Response kmsg.Response](
	method func(*share.Service, context.Context, Request) Response,
) func(context.Context, *call, Request) Response {
	return func(ctx context.Context, c *call, request Request) Response {
		if err := c.principal.checkCluster(opClusterAction); err != nil {
			return method(share.Refusing(err), ctx, request)
		}
		return method(c.broker.ShareStates, ctx, request)
	}
}
