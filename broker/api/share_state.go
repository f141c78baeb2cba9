package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/share"
)

// Only brokers send these, to the share coordinator.
func init() {
	registerShareStateAPI(spec{0, 0, listRequestBytes}, (*share.Service).Initialize)
	registerShareStateAPI(spec{0, 0, listRequestBytes}, (*share.Service).Read)
	registerShareStateAPI(spec{0, 1, listRequestBytes}, (*share.Service).Write)
	registerShareStateAPI(spec{0, 0, listRequestBytes}, (*share.Service).Delete)
	registerShareStateAPI(spec{0, 1, listRequestBytes}, (*share.Service).Summarize)
}

func registerShareStateAPI[Request kmsg.Request, Response kmsg.Response](s spec, method func(*share.Service, context.Context, Request) Response) {
	register(s, func(ctx context.Context, c *caller, request Request) Response {
		if err := c.checkCluster(opClusterAction); err != nil {
			return method(share.Refusing(err), ctx, request)
		}
		return method(c.ShareStates, ctx, request)
	})
}
