package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
)

// SaslHandshake chooses the mechanism of a login (KIP-43). See auth.Authenticator for the whole exchange.
//
//	v0  the mechanism's messages follow in bare frames
//	v1  they follow in SaslAuthenticate requests (KIP-152)
func init() {
	registerEncoding(saslHandshake, spec{
		versions: versions{0, 1},
		maxBytes: auth.MaxLoginBytes,
		login:    auth.StartsLogin,
	})
}

func saslHandshake(
	_ context.Context, c *call, request *kmsg.SASLHandshakeRequest, reply *protocol.Reply,
) (server.Finish, error) {
	response, failure := c.session.login.Handshake(request)
	return nil, answerLogin(c, reply, response, failure)
}

// answerLogin sends a response, and after a failure then closes the connection.
func answerLogin(c *call, reply *protocol.Reply, response kmsg.Response, failure error) error {
	if err := reply.Encode(c.header.CorrelationID, response); err != nil || failure == nil {
		return err
	}
	return server.AfterReply(failure)
}

// answerBareLogin follows a version 0 handshake. It has no way to report a failure but to close the connection.
func answerBareLogin(ctx context.Context, c *call, message []byte, reply *protocol.Reply) error {
	answer, err := c.session.login.Step(ctx, c.view.Image, &c.session.identity, message)
	if err != nil {
		return err
	}
	return reply.EncodeBare(answer)
}
