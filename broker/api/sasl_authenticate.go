package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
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
		login:    continuesLogin,
	})
}

func saslAuthenticate(
	ctx context.Context, c *call, request *kmsg.SASLAuthenticateRequest, reply *protocol.Reply,
) (server.Finish, error) {
	response := &kmsg.SASLAuthenticateResponse{Version: request.Version, SASLAuthBytes: []byte{}}
	login := &c.session.login
	if login.pending == nil {
		response.ErrorCode, response.ErrorMessage = kerr.IllegalSaslState.Code, new("no login is under way")
		return nil, reply.Encode(c.header.CorrelationID, response)
	}
	answer, lifetime, err := login.step(ctx, c.view.Image, request.SASLAuthBytes)
	if err != nil {
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		response.ErrorMessage = new("Authentication failed: " + errors.Unwrap(err).Error())
		return nil, answerAndClose(c, reply, response, err)
	}
	response.SASLAuthBytes, response.SessionLifetimeMillis = answer, lifetime.Milliseconds()
	return nil, reply.Encode(c.header.CorrelationID, response)
}
