package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/replica/control/controller"
)

const userType = "User"

// checkTokenAccess keeps a token from being used to get or prolong a token.
func checkTokenAccess(c *call) error {
	if c.principal.ByToken || c.session.security.SASL == nil && c.principal.User == auth.Anonymous {
		return kerr.DelegationTokenRequestNotAllowed
	}
	return nil
}

// decideToken has the controller fill in response, unless the request is refused.
func decideToken(ctx context.Context, c *call, request kmsg.Request, response kmsg.Response, refusal error) error {
	envelope := controller.OnBehalfOf(c.principal.User, request)
	wrapped, err := forwardUnless[*kmsg.EnvelopeResponse](ctx, c, envelope, refusal)
	if err == nil {
		err = kerr.ErrorForCode(wrapped.ErrorCode)
	}
	if err != nil {
		return err
	}
	response.SetVersion(request.GetVersion())
	return response.ReadFrom(wrapped.ResponseData)
}
