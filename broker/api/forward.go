package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	// controllerTimeout bounds the wait for a controller when a request names no
	// timeout. It is also the longest that a request may ask for.
	controllerTimeout = 60 * time.Second
	// minControllerTimeout keeps a very short timeout, by which old clients mean
	// "do not wait for replicas", from abandoning a request that is under way.
	minControllerTimeout = 5 * time.Second
)

// forward has the controller decide a request. On return, c.view shows the result.
func forward[Response kmsg.Response](ctx context.Context, c *call, request kmsg.Request) (Response, error) {
	timeout := controllerTimeout
	if timed, ok := request.(kmsg.TimeoutRequest); ok {
		timeout = min(max(millis(timed.Timeout()), minControllerTimeout), controllerTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := callController(ctx, c, request)
	c.refreshView()
	if err != nil {
		var none Response
		return none, err
	}
	return response.(Response), nil
}

// callController names the client to the controller if the request counts toward its controller_mutation_rate.
func callController(ctx context.Context, c *call, request kmsg.Request) (kmsg.Response, error) {
	isMutation, isStrict := controller.IsMutation(request)
	rate, _ := c.view.Image.ClientRate(metadata.Mutations, c.principal.User, c.clientID)
	if !isMutation || rate == 0 || c.session.quota.isExempt || isFromNode(c) {
		return c.broker.Controller(ctx, request)
	}
	wrapped, err := c.broker.Controller(ctx, controller.ChargedTo(c.principal.User, c.clientID, request))
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	if err := response.ReadFrom(wrapped.(*kmsg.EnvelopeResponse).ResponseData); err != nil {
		return nil, err
	}
	if !isStrict { // nothing else would hold such a client back
		throttleMillis, _ := response.(kmsg.ThrottleResponse).Throttle()
		c.session.quota.pause = min(millis(throttleMillis), auth.MaxThrottle)
	}
	return response, nil
}

// forwardUnless is forward for a request that may already have been refused.
func forwardUnless[Response kmsg.Response](
	ctx context.Context, c *call, request kmsg.Request, refusal error,
) (response Response, err error) {
	if refusal != nil {
		return response, refusal
	}
	return forward[Response](ctx, c, request)
}
