package api

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
)

// SaslHandshake chooses the mechanism of a login (KIP-43). See login.go for the whole exchange.
//
//	v0  the mechanism's messages follow in bare frames
//	v1  they follow in SaslAuthenticate requests (KIP-152)
func init() {
	registerEncoding(saslHandshake, spec{
		versions: versions{0, 1},
		maxBytes: auth.MaxLoginBytes,
		login:    startsLogin,
	})
}

const saslHandshakeAuthenticateVersion = 1

func saslHandshake(
	_ context.Context, c *call, request *kmsg.SASLHandshakeRequest, reply *protocol.Reply,
) (server.Finish, error) {
	response := &kmsg.SASLHandshakeResponse{Version: request.Version}
	login, isBare := &c.session.login, request.Version < saslHandshakeAuthenticateVersion
	if login.security.SASL == nil || login.isComplete() && isBare {
		response.ErrorCode = kerr.IllegalSaslState.Code
		return nil, reply.Encode(c.header.CorrelationID, response)
	}
	response.SupportedMechanisms = login.security.SASL.Mechanisms
	if !login.begin(request.Mechanism, isBare) {
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		reason := fmt.Errorf("the SASL mechanism %.40q is not enabled", request.Mechanism)
		return nil, answerAndClose(c, reply, response, reason)
	}
	return nil, reply.Encode(c.header.CorrelationID, response)
}
