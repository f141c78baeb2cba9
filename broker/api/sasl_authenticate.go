package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
)

// SaslAuthenticate carries one message of a login, and can say why the login failed (KIP-152).
//
//	v1  returns how long the login lasts (KIP-368)
//	v2  flexible
func init() {
	registerEncoding(saslAuthenticate, spec{
		versions: versions{0, 2},
		maxBytes: auth.MaxLoginBytes,
		login:    auth.ContinuesLogin,
	})
}

func saslAuthenticate(
	ctx context.Context, c *call, request *kmsg.SASLAuthenticateRequest, reply *protocol.Reply,
) (server.Finish, error) {
	response, failure := c.session.login.Authenticate(ctx, c.view.Image, &c.session.identity, request)
	return nil, answerLogin(c, reply, response, failure)
}
